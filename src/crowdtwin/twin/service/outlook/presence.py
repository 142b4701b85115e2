"""Turn the chance of presence into a state that can switch heating, ventilation or lights.

The state has hysteresis and an off delay. It turns on as soon as the chance reaches one threshold, and leaves
that state once the chance has stayed under a lower one, or unknown, for the delay. It is never off while the
chance is unknown.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.ingest.times import MINUTE, TimeForm
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.forecast.presence import SOMEONE, PresenceModel
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.site.zone_facts import enclosing_zones
from crowdtwin.twin.state.rows import BasisName, numbers

# All chosen.
ON_FROM = 0.5
OFF_BELOW = 0.3
OFF_DELAY = 10 * MINUTE


@dataclass(frozen=True, slots=True)
class PresenceRow:
    """Whether anyone is in a zone at any time from `time` until `horizon` seconds later."""

    time: float | str
    horizon: float
    zone: str
    occupied: bool | None
    chance: float | None
    basis: BasisName


@dataclass(frozen=True)
class Presence:
    time: int
    windows: tuple[float, ...]  # s
    chance: Numbers  # [window, zone]; NaN where unknown
    is_on: Mask  # [window, zone]

    def rows(self, ids: tuple[str, ...], zones: Indices, form: TimeForm) -> Iterator[PresenceRow]:
        """Those of `zones`, which index `ids`."""
        time = form(self.time)
        for window, chances, states in zip(self.windows, self.chance, self.is_on, strict=True):
            for zone, chance, is_on in zip(
                zones, numbers(chances[zones]), states[zones].tolist(), strict=True
            ):
                if chance is None and not is_on:
                    yield PresenceRow(time, window, ids[zone], None, None, "unknown")
                else:
                    yield PresenceRow(time, window, ids[zone], is_on, chance, "inferred")


class PresenceSwitch:
    def __init__(self, site: Site) -> None:
        zones = len(site.zones)
        windows = len(site.settings.building_control.windows)
        index = {zone: at for at, zone in enumerate(site.zone_ids)}
        self.wholes = enclosing_zones(site)
        self._counted_by: dict[str, list[int]] = defaultdict(list)  # a zone or door: the zones that it serves
        sides = [(door.id, side) for door in site.doors for side in (door.into, door.from_zone) if side]
        for place, zone in (*zip(index, index, strict=True), *sides):
            self._counted_by[place] += [index[zone], *self.wholes.get(index[zone], ())]
        self._last_used = np.full(zones, -np.inf)
        self._on_until = np.full((windows, zones), -np.inf)

    def update(self, snapshot: Snapshot, model: PresenceModel) -> Presence:
        """Call it often."""
        now = snapshot.time
        counts = snapshot.occupancy.value.copy()
        # With one of its counters at fault a zone may still have a count, but cannot be called empty.
        doubted = [zone for fault in snapshot.faults for zone in self._counted_by.get(fault.sensor, ())]
        counts[doubted] = np.where(counts[doubted] >= SOMEONE, counts[doubted], np.nan)
        self._last_used[counts >= SOMEONE] = now
        chance, is_known = model.chance(now, counts, self._last_used, snapshot.forecast)
        # A lower bound is enough to turn it on, as for a booked room whose sensor is silent.
        is_likely = chance >= ON_FROM
        self._on_until[is_likely | ((now < self._on_until) & (chance >= OFF_BELOW))] = now + OFF_DELAY
        return Presence(
            now, model.windows, np.where(is_known | is_likely, chance, np.nan), now < self._on_until
        )
