"""An importer's input hints, and the draft site that it builds."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from shapely.geometry.base import BaseGeometry

from crowdtwin.ingest.errors import quoted
from crowdtwin.sim.plan import GROUND
from crowdtwin.twin.authoring.importers.choices import Role, Unit

# The numbers below are chosen, not fitted.
_MAX_ID = 60  # characters, which leaves room for a number
_MAX_LISTED = 8


@dataclass(frozen=True, kw_only=True)
class Hints:
    """What the user knows better than the file."""

    name: str | None = None
    timezone: str | None = None
    units: Unit | None = None
    layers: Mapping[str, Role] = field(default_factory=dict)


@dataclass(frozen=True)
class Drawn:
    """A feature of the plan, in metres."""

    kind: str
    shape: BaseGeometry
    storey: str = GROUND
    properties: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class Draft:
    """A site that is not yet written."""

    features: list[Drawn] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)  # keys of the site file
    notes: list[str] = field(default_factory=list)  # what was assumed or left out
    _taken: set[str] = field(default_factory=lambda: {"outside"})
    _uses: Counter[str] = field(default_factory=Counter)

    def add(self, kind: str, shape: BaseGeometry, storey: str = GROUND, /, **properties: Any) -> None:
        given = {key: value for key, value in properties.items() if value is not None}
        self.features.append(Drawn(kind, shape, storey, given))

    def new_id(self, name: str, unnamed: str = "") -> str:
        """An id that nothing has yet: the name, numbered if need be, or else `unnamed` and a number."""
        name = " ".join("".join(c if c.isprintable() else " " for c in name.replace("\ufffd", "?")).split())
        stem = name[:_MAX_ID].strip() or unnamed
        while True:
            self._uses[stem] += 1
            candidate = stem if name and self._uses[stem] == 1 else f"{stem}-{self._uses[stem]}"
            if candidate not in self._taken:
                self._taken.add(candidate)
                return candidate

    def has(self, name: str) -> bool:
        return name in self._taken

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def listed(names: Iterable[object]) -> str:
    """The first few of a user's names, for a note."""
    every = list(dict.fromkeys(names))
    rest = len(every) - _MAX_LISTED
    return ", ".join(map(quoted, every[:_MAX_LISTED])) + (f" and {rest:,} more" if rest > 0 else "")
