"""Find a site's zones in a calendar's free text, such as `A101, A102` or `Room A102 [North wing]`."""

import re
from itertools import pairwise

from crowdtwin.twin.site.site import Site

_SEPARATOR = re.compile(r"[,;/|+&:()\[\]\n]| [-–] | (?:and|und|et) ")
_ROOM = re.compile(r"^(?:rooms?|rm\.?|raum|salle|sala) ")
# With letters and digits, like A101 or 2.14b, a word is a room's code even among other words.
_CODE = re.compile(r"(?=.*\d)(?=.*[^\W\d])\S+")


class LocationReader:
    def __init__(self, site: Site) -> None:
        self._site = site
        names = {name: zone for zone, name in site.display_names.zones.items()}
        names |= {zone: zone for zone in site.zone_ids}
        self._zones = {_plain(name): zone for name, zone in names.items()}
        self._capacities = {zone.id: zone.capacity for zone in site.zones}

    def shares(self, location: str) -> dict[str, float]:
        """The zones that a text names, and the share of its people that each takes, by capacity.

        A building or storey that is named with one of its rooms only says where that room is.
        """
        zones = self._named(location)
        around = {whole for zone in zones for whole in self._site.wholes.get(zone, ())}
        rooms = [zone for zone in dict.fromkeys(zones) if zone not in around]
        sizes = [self._capacities[zone] or 0.0 for zone in rooms]
        sizes = sizes if all(sizes) else [1.0] * len(rooms)
        return {zone: size / sum(sizes) for zone, size in zip(rooms, sizes, strict=True)}

    def _named(self, location: str) -> list[str]:
        if whole := self._zones.get(_plain(location)):
            return [whole]
        pieces = [piece for text in _SEPARATOR.split(location.casefold()) if (piece := _plain(text))]
        # A name that several buildings have is written with its building, before or after it.
        pairs = [f"{one} {other}" for pair in pairwise(pieces) for one, other in (pair, pair[::-1])]
        names = [*pairs, *pieces, *(_ROOM.sub("", piece) for piece in pieces)]
        if found := [self._zones[name] for name in names if name in self._zones]:
            pieces = [piece for piece in pieces if piece not in self._zones]
        codes = [word for piece in pieces for word in piece.split() if _CODE.fullmatch(word)]
        return found + [self._zones[code] for code in codes if code in self._zones]


def _plain(name: str) -> str:
    return " ".join(name.casefold().replace(",", " ").split())
