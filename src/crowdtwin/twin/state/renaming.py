"""Carry a memory over to a site whose zones or doors have new names.

It holds for every section that stores ids in one of these forms, which a test checks for all of them:

- under a key or JSON field that ends in `zone`, `zones`, `door`, `doors` or `door_ids`;
- in an array `ids` or `ways`, of zones or of the series `zone <id>`, `in <door>` and `out <door>`;
- in the key of a finding or of a schedule entry's attendance, or in the `cause` of a sensor's fault.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdtwin.twin.state.memory import Memory
from crowdtwin.twin.state.rewrite import rewritten

# The keys of findings. One that ends in a comma goes on with a sensor's source and line, or a rule.
_ZONE_FINDINGS = ("capacity {}", "surge-{}", "sensor (None, {!r},", "rule ('zone', {!r},")
_DOOR_FINDINGS = ("surge-{}", "sensor gain {}", "sensor ({!r}, None,", "rule ('door', {!r},")


@dataclass(frozen=True)
class Renaming:
    """New ids by old ones. Doors include all else that can be opened and closed."""

    zones: Mapping[str, str] = field(default_factory=dict)
    doors: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, zones: Mapping[str, str], doors: Mapping[str, str]) -> "Renaming":
        """Whatever had one of the new names before, and has been deleted, gives that name up."""
        return cls(_making_way(zones), _making_way(doors))

    def __bool__(self) -> bool:
        return bool(self.zones or self.doors)

    def inverse(self) -> "Renaming":
        return Renaming(*({new: old for old, new in ids.items()} for ids in (self.zones, self.doors)))

    def zone(self, name: str) -> str:
        return self.zones.get(name, name)

    def door(self, name: str) -> str:
        return self.doors.get(name, name)

    def in_memory(self, memory: Memory, zone_ids: Collection[str]) -> Memory:
        """The memory under the new names. `zone_ids` are the zones that it has."""

        def in_array(key: str, array: NDArray[Any]) -> NDArray[Any]:
            if array.dtype.kind != "U":
                return array
            names = array.ravel().tolist()
            rename: Callable[[str], str]
            if key.endswith((".ids", ".ways")):
                rename = self.zone if set(names) <= set(zone_ids) else self._series
            else:
                rename = self._attendance if key.endswith("attendance.keys") else self._under(key)
            return np.array([*map(rename, names)], str).reshape(array.shape)

        return rewritten(memory, in_array, self.in_json)

    def in_json(self, key: str, value: Any) -> Any:
        """Decoded JSON that stands under `key`, with the new names."""
        if isinstance(value, dict):
            rename = self._under(key) if key.endswith(("zones", "doors")) else self._finding
            return {rename(name): self.in_json(name, item) for name, item in value.items()}
        if isinstance(value, list):
            return [self.in_json(key, item) for item in value]
        return self._under(key)(value) if isinstance(value, str) else value

    def _under(self, key: str) -> Callable[[str], str]:
        if key.endswith(("zone", "zones")):
            return self.zone
        if key == "cause":
            return self._sensor_fault
        return self.door if key.endswith(("door", "doors", "door_ids")) else str

    def _sensor_fault(self, cause: str) -> str:
        for form, ids in (("The counter in {} ", self.zones), ("The counter at {} ", self.doors)):
            for old, new in ids.items():
                if cause.startswith(form.format(old)):
                    return form.format(new) + cause.removeprefix(form.format(old))
        return cause

    def _series(self, name: str) -> str:
        kind, _, place = name.partition(" ")
        if kind == "zone":
            return f"zone {self.zone(place)}"
        return f"{kind} {self.door(place)}" if kind in ("in", "out") else self.door(name)

    def _attendance(self, key: str) -> str:
        zone, door, rest = key.split("\n", 2)
        return f"{self.zone(zone)}\n{self.door(door)}\n{rest}"

    def _finding(self, key: str) -> str:
        if not key.startswith(("capacity ", "surge-", "sensor ", "rule ")):
            return key
        for forms, ids in ((_ZONE_FINDINGS, self.zones), (_DOOR_FINDINGS, self.doors)):
            for form, (old, new) in product(forms, ids.items()):
                start = form.format(old)
                if key == start or (form.endswith(",") and key.startswith(start)):
                    return form.format(new) + key.removeprefix(start)
        return key


def _making_way(ids: Mapping[str, str]) -> dict[str, str]:
    changed = {old: new for old, new in ids.items() if old != new}
    return {new: f"{new} (deleted)" for new in changed.values()} | changed
