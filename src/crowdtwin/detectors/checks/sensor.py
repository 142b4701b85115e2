"""Sensors that are silent, stuck or at odds with their neighbours. Each is a finding of its own."""

from crowdtwin.detectors.detector import Detector
from crowdtwin.detectors.evidence import Evidence
from crowdtwin.detectors.findings import Assessment, Finding, Kind, Severity


class SensorFaultDetector(Detector):
    name = "sensor"

    def assess(self, evidence: Evidence) -> Assessment:
        findings = (
            Finding(
                key=f"{self.name} {fault.key or fault.sensor}",
                kind=Kind.SENSOR,
                severity=Severity.WARNING,
                message=fault.cause,
                zone=fault.zone,
            )
            for fault in evidence.faults
        )
        return Assessment(findings=tuple(findings))
