"""Sensors that are silent, stuck or at odds with their neighbours. All that fail make one alert."""

from crowdtwin.detectors.detector import Detector
from crowdtwin.detectors.evidence import Evidence
from crowdtwin.detectors.findings import Assessment, Finding, Kind, Severity

_NAMED = 8  # sensors in one message


class Sensor(Detector):
    name = "sensor"

    def assess(self, evidence: Evidence) -> Assessment:
        if not evidence.faults:
            return Assessment()
        causes = dict(sorted(evidence.faults))
        if len(causes) == 1:
            (message,) = causes.values()
        else:
            more = f" and {len(causes) - _NAMED} more" if len(causes) > _NAMED else ""
            names = ", ".join(list(causes)[:_NAMED]) + more
            message = (
                f"{len(causes)} sensors have failed ({names}): check the network and power that they share."
            )
        finding = Finding(key=self.name, kind=Kind.SENSOR, severity=Severity.WARNING, message=message)
        return Assessment(findings=(finding,))
