"""What people read in place of ids. Topics, tags, keys and files keep the ids."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from crowdtwin.ingest.columns import MAX_NAME_LENGTH

DISPLAY_NAME = "display_name"  # the key in the site file, and the property in the plan
STOREY = "storey"  # stands for the kind of a floor, whose display name is its storey's


@dataclass(frozen=True)
class DisplayNames:
    """Each method gives the id itself where there is no display name."""

    site: str = ""
    zones: Mapping[str, str] = field(default_factory=dict)  # rooms, and the storeys and buildings round them
    doors: Mapping[str, str] = field(default_factory=dict)  # also lines, stairs and all else that is drawn
    storeys: Mapping[str, str] = field(default_factory=dict)  # of the plan

    def zone(self, zone: str) -> str:
        return self.zones.get(zone, zone)

    def door(self, door: str) -> str:
        return self.doors.get(door, door)

    def storey(self, storey: str) -> str:
        return self.storeys.get(storey, storey)


def told_apart(
    names: Mapping[str, str], wholes: Mapping[str, tuple[str, ...]], zones: Mapping[str, str]
) -> dict[str, str]:
    """Names by id, of which no two are the same, so that an alert cannot send staff to the wrong "Foyer".

    A name that several share gets the names of the zones round it, from the nearest, or else its id.

    Args:
        names: of zones or of doors, by id.
        wholes: the zones round each of them, from the nearest.
        zones: the names of those zones.
    """
    unique = dict(names)
    for depth in range(max(map(len, wholes.values()), default=0)):
        for place in _sharing(unique):
            if depth < len(wholes.get(place, ())):
                unique[place] += f", {zones[wholes[place][depth]]}"
    return unique | {
        place: place if names[place] in place else f"{names[place]} ({place})" for place in _sharing(unique)
    }


def tidied(name: str) -> str:
    """A name from a drawing or a sheet, on one line and no longer than an id may be."""
    printable = "".join(
        c if c.isprintable() or c in "\u200c\u200d" else " " for c in name.replace("\ufffd", "?")
    )
    return " ".join(printable.split())[:MAX_NAME_LENGTH].strip()


def _sharing(names: Mapping[str, str]) -> list[str]:
    uses = Counter(names.values())
    return [place for place, name in names.items() if uses[name] > 1]
