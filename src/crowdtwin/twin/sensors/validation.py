"""Leave out the rows of an observation that do not fit the site."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache, lru_cache
from itertools import islice
from typing import Any

import numpy as np

from crowdtwin.base.arrays import Names
from crowdtwin.ingest.columns import Faults
from crowdtwin.ingest.errors import quoted, suggest
from crowdtwin.ingest.observations import DoorCounts, Observation, Rejection, TrackFrame, ZoneLevels, rows_in
from crowdtwin.ingest.times import DAY, TimeForm
from crowdtwin.sim.plane import MARGIN, Plane
from crowdtwin.twin.sensors.clocks import LARGEST_ZONE_OFFSET
from crowdtwin.twin.sensors.id_codes import Codes, codes_of
from crowdtwin.twin.site.site import Site

MAX_COUNTED = 1_000_000  # people in a zone, or through a door in one report
PLACEHOLDER_ID = "-1"  # trackers give it to every detection that they have not confirmed

# All chosen.
_MAX_LOAD = 50  # times its capacity; more in a zone is an error code such as 65535, or a wrong unit
_ALWAYS_POSSIBLE = 5000  # people in a zone, whose capacity may be a low threshold for an alert
_MAX_NAMED = 20  # rows of one observation; naming 100,000 would hold up the engine for a second
_MAX_HINTS = 5  # unknown names of one observation for which the nearest known one is looked up

_OFF_PLAN = f"it is over {MARGIN:g} m off the plan: give metres, from the plan's origin"
_NEGATIVE = "it counts fewer than nobody, or is no number"
_TOO_MANY = f"it counts over {MAX_COUNTED:,} people"


class Validator:
    """It keeps no state, so any thread may use it."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._doors = dict.fromkeys(door.id for door in site.doors)
        self._capacities = {zone.id: zone.capacity for zone in site.zones}

    def valid_part(self, observation: Observation, rejections: list[Rejection]) -> Observation | None:
        """The observation without the rows that do not fit, which are added to `rejections`."""
        site = self._site
        if observation.time > observation.received + LARGEST_ZONE_OFFSET:
            cause = "its time is over a day ahead: set the sensor's clock"
            _refuse(site, observation, cause, rejections)
            return None
        match observation:
            case TrackFrame(ids=names):
                if site.space is None:
                    _refuse(site, observation, "tracks need a plan: add `plan` to the site file", rejections)
                    return None
                kind = "track"
                faults = _track_faults(site.space.plane, observation)
            case DoorCounts(doors=names, running_total=is_total):
                kind = "door"
                entered = observation.entered.tolist()
                left = observation.left.tolist()
                faults = {}
                if not _are_within(entered + left, MAX_COUNTED):
                    faults = _numbered(
                        count_fault(*pair, is_total=is_total) for pair in zip(entered, left, strict=True)
                    )
                faults |= _unknown(kind, names, self._doors)
            case ZoneLevels(zones=names):
                kind = "zone"
                faults = _numbered(map(self.level_fault, names.tolist(), observation.counts.tolist()))
                faults |= _unknown(kind, names, self._capacities)
            case _:
                return observation
        return _leave_out(site, observation, kind, names, faults, rejections) if faults else observation

    def level_fault(self, zone: str, count: float) -> str | None:
        """Why a zone cannot hold that many people, if it cannot."""
        if 0 <= count <= _ALWAYS_POSSIBLE:
            return None
        if count > MAX_COUNTED:
            return _TOO_MANY
        if (capacity := self._capacities.get(zone)) and count > _MAX_LOAD * capacity:
            return f"it counts over {_MAX_LOAD} times the zone's capacity"
        return None if count >= 0 else _NEGATIVE


def count_fault(entered: float, left: float, *, is_total: bool) -> str | None:
    """Why no door can have given these counts, if none can."""
    if not (0 <= entered < math.inf and 0 <= left < math.inf):
        return _NEGATIVE
    is_too_many = entered + left > MAX_COUNTED and not is_total
    return f"{_TOO_MANY}: for a counter's totals, set running_total" if is_too_many else None


def _are_within(counts: list[float], most: float) -> bool:
    """Whether none is negative or NaN, and their sum is at most `most`."""
    return sum(counts) <= most and min(counts, default=0) >= 0


def _numbered(causes: Iterable[str | None]) -> Faults:
    return {row: cause for row, cause in enumerate(causes) if cause}


def _track_faults(plane: Plane, frame: TrackFrame) -> Faults:
    x, y = frame.x - plane.origin_x, frame.y - plane.origin_y
    near = (x >= 0) & (x < plane.storey_width) & (y >= 0) & (y < plane.height)
    faults = dict.fromkeys((~near).nonzero()[0].tolist(), _OFF_PLAN)
    if frame.storeys is not None:
        faults |= _unknown("storey", frame.storeys, plane.storeys, also={""})
    # Without an object for each row, as this runs for every frame.
    codes = np.concatenate([codes_of(0, frame.ids), _placeholder_code()])
    codes.sort()
    return _shared(frame.ids.tolist(), faults) if np.count_nonzero(codes[1:] == codes[:-1]) else faults


@cache
def _placeholder_code() -> Codes:
    return codes_of(0, np.array([PLACEHOLDER_ID]))


def _shared(ids: list[str], faults: Faults) -> Faults:
    """Add the rows whose id does not stand for one person. The first sound row of an id is kept."""
    shared = dict(faults)
    seen = set()
    for row, name in enumerate(ids):
        if name == PLACEHOLDER_ID:
            shared[row] = "id -1 is a tracker's placeholder for anyone unconfirmed, not one person"
        elif name in seen:
            shared[row] = "its id comes twice in one frame: give each sensor its own `source`"
        elif row not in faults:
            seen.add(name)
    return shared


def _unknown(kind: str, names: Names, known: Collection[str], also: Collection[str] = ()) -> Faults:
    given = names.tolist()
    unknown = set(given).difference(known, also)
    if not unknown:
        return {}
    named = list(islice((name for name in dict.fromkeys(given) if name in unknown), _MAX_NAMED))
    causes = {name: f"the site has no {kind} {quoted(name)}" for name in named}
    causes |= {name: f"{causes[name]}: {_hint(name, tuple(known))}" for name in named[:_MAX_HINTS]}
    other = f"the site has no such {kind}"
    return {row: causes.get(name, other) for row, name in enumerate(given) if name in unknown}


_hint = lru_cache(256)(suggest)  # a wrongly named sensor sends the same name all day


def _leave_out(
    site: Site, observation: Observation, kind: str, names: Names, faults: Faults, rejections: list[Rejection]
) -> Observation | None:
    when = _when(site, observation)
    rows = sorted(faults)
    rejections.extend(
        Rejection(
            source=observation.source, place=f"{kind} {quoted(names[row])} at {when}", cause=faults[row]
        )
        for row in rows[:_MAX_NAMED]
    )
    if rest := rows[_MAX_NAMED:]:
        cause, *others = {faults[row] for row in rest}
        place = f"{len(rest):,} more rows at {when}"
        cause = "for several causes" if others else cause
        rejections.append(Rejection(source=observation.source, place=place, cause=cause, rows=len(rest)))
    # With every row left out nothing is known, whereas an empty frame would say that nobody is there.
    if len(faults) == len(names):
        return None
    kept: dict[str, Any] = {
        name: np.delete(value, rows)
        for name, value in vars(observation).items()
        if isinstance(value, np.ndarray)
    }
    return replace(observation, **kept)


def _refuse(site: Site, observation: Observation, cause: str, rejections: list[Rejection]) -> None:
    place = f"rows at {_when(site, observation)}"
    rejections.append(
        Rejection(source=observation.source, place=place, cause=cause, rows=rows_in(observation))
    )


def _when(site: Site, observation: Observation) -> float | str:
    """As a date, unless the source plainly counts seconds from its own start."""
    return TimeForm(site.timezone if observation.time > 365 * DAY else None)(observation.time)
