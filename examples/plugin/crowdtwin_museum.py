"""A detector, a sensor format and a behaviour. `pyproject.toml` beside this file has their entry points."""

import numpy as np
import shapely

import crowdtwin as ct


class RecordCrowd(ct.Detector):
    """Raises an alert while a zone holds its most people ever, or nearly, once that is at least `least`."""

    def __init__(self, context, memory, least: float = 50):
        super().__init__(context, memory)
        self.least = least
        self.records = dict(zip(memory.get("zones", ()), memory.get("records", ()), strict=True))

    def assess(self, evidence):
        findings = []
        for zone, count in zip(evidence.zones.ids, evidence.zones.count, strict=True):
            if count >= max(self.least, 0.9 * self.records.get(zone, 0)):  # an unknown count is NaN
                self.records[zone] = max(count, self.records.get(zone, 0))
                finding = ct.Finding(
                    key=zone,
                    kind=ct.Kind.RULE,
                    severity=ct.Severity.WARNING,
                    message="The crowd {place} is about the largest yet: send another attendant.",
                    zone=zone,
                    people=round(count),
                )
                findings.append(finding)
        return ct.Assessment(findings=tuple(findings))

    def state_dict(self):
        return {"zones": np.array(list(self.records), str), "records": np.array(list(self.records.values()))}


class Clicker:
    """Reads an attendant's head count, sent as `ROOM;PEOPLE`."""

    POSITIONS = None

    @staticmethod
    def read(payload):
        room, _, people = payload.body.decode().strip().partition(";")
        if not people.isdecimal():
            raise ValueError("it is not ROOM;PEOPLE")
        yield ct.Level(zone=room, count=int(people))


class Stroll(ct.PluginBehaviour):
    """People in one zone walk at a share of their speed."""

    def __init__(self, context, zone: str, pace: float = 0.5):
        super().__init__(context)
        self.area = {one.id: one.shape for one in context.plan.features if one.kind == "zone"}[zone]
        self.pace = pace

    def adjust_motion(self, crowd):
        x, y, _ = self.context.plane.to_plan(crowd.people["x"], crowd.people["y"])
        crowd.people["desired_speed"][shapely.contains_xy(self.area, x, y)] *= self.pace
