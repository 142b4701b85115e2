"""An importer's input hints, and the draft site that it builds."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from shapely.geometry.base import BaseGeometry

from crowdtwin.ingest.read_options import ReadOptions
from crowdtwin.sim.plan import GROUND
from crowdtwin.twin.authoring.importers.choices import Role, Unit
from crowdtwin.twin.site.display_names import DISPLAY_NAME, tidied

# The numbers below are chosen, not fitted.
_MAX_ID = 60  # characters, which leaves room for a number


@dataclass(frozen=True, kw_only=True)
class Hints:
    """What the user knows better than the file."""

    name: str | None = None
    timezone: str | None = None
    units: Unit | None = None
    layers: Mapping[str, Role] = field(default_factory=dict)
    read: ReadOptions = field(default_factory=ReadOptions)  # for tables and trajectories

    @property
    def read_options(self) -> ReadOptions:
        """With `units`, which holds for any kind of file."""
        return replace(self.read, units=self.units.value) if self.units else self.read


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
    _written: dict[str, str] = field(default_factory=dict)  # by id
    _uses: Counter[str] = field(default_factory=Counter)

    def add(self, kind: str, shape: BaseGeometry, storey: str = GROUND, /, **properties: Any) -> None:
        given = {key: value for key, value in self.named(properties).items() if value is not None}
        self.features.append(Drawn(kind, shape, storey, given))

    def named(self, entry: Mapping[str, Any]) -> dict[str, Any]:
        """A zone or door with its written name as its display name, where its id had to differ from that."""
        written = self._written.get(entry.get("id", ""))
        return {"id": entry["id"], DISPLAY_NAME: written, **entry} if written else dict(entry)

    def new_id(self, name: str, unnamed: str = "", *, written: str = "") -> str:
        """An id that nothing has yet: the name, numbered if need be, or else `unnamed` and a number.

        `written` is what the file calls the place, if `name` says more than that.
        """
        name = tidied(name)
        stem = name[:_MAX_ID].strip() or unnamed
        while True:
            self._uses[stem] += 1
            candidate = stem if name and self._uses[stem] == 1 else f"{stem}-{self._uses[stem]}"
            if candidate not in self._taken:
                self._taken.add(candidate)
                if (shown := tidied(written) or name) != candidate:
                    self._written[candidate] = shown
                return candidate

    def has(self, name: str) -> bool:
        return name in self._taken

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
