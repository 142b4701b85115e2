"""Leave out the rows of an observation that do not fit the site."""

from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from crowdtwin.ingest.columns import Faults
from crowdtwin.ingest.errors import quoted, suggest
from crowdtwin.ingest.observations import (
    Decoded,
    DoorCounts,
    Names,
    Numbers,
    Observation,
    Rejection,
    TrackFrame,
    ZoneLevels,
)
from crowdtwin.ingest.times import DAY, MINUTE, TimeForm
from crowdtwin.sim.plane import MARGIN, Plane
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.tracking.names import codes_of

FURTHEST_AHEAD = 5 * MINUTE  # that a sensor's clock may run
MOST_COUNTED = 1_000_000  # people in a zone, or through a door in one report
PLACEHOLDER_ID = "-1"  # trackers give it to every detection that they have not confirmed

_FULLEST = 50  # times its capacity; more in a zone is an error code such as 65535, or a wrong unit
_ALWAYS_POSSIBLE = 5000  # people in a zone, whose capacity may be a low threshold for an alert
_MOST_NAMED = 20  # rows of one observation; naming 100,000 would hold up the engine for a second
_MOST_HINTS = 5  # unknown names of one observation for which the nearest known one is looked up


def screen(site: Site, observation: Observation) -> Decoded:
    """A pure function, so that a service can tell the sender at once what the engine will leave out."""
    if observation.time > observation.received + FURTHEST_AHEAD:
        cause = (
            f"its time is over {FURTHEST_AHEAD // MINUTE} minutes ahead: set the sensor's clock and timezone"
        )
        return _refuse(site, observation, cause)
    match observation:
        case TrackFrame():
            if site.space is None:
                return _refuse(site, observation, "tracks need a plan: add `plan` to the site file")
            faults = _track_faults(site.space.plane, observation)
            return _leave_out(site, observation, "track", observation.ids, faults)
        case DoorCounts():
            faults = {} if observation.running_total else _too_many(observation.entered + observation.left)
            faults |= _unknown("door", observation.doors, tuple(door.id for door in site.doors))
            return _leave_out(site, observation, "door", observation.doors, faults)
        case ZoneLevels():
            faults = _too_many(observation.counts) | _overfull(site, observation)
            faults |= _unknown("zone", observation.zones, site.zone_ids)
            return _leave_out(site, observation, "zone", observation.zones, faults)
    return Decoded((observation,))


def _too_many(people: Numbers) -> Faults:
    cause = f"it counts over {MOST_COUNTED:,} people: for a counter's totals, set running_total"
    return dict.fromkeys(np.flatnonzero(~(people <= MOST_COUNTED)).tolist(), cause)


def _overfull(site: Site, levels: ZoneLevels) -> Faults:
    large = np.flatnonzero(levels.counts > _ALWAYS_POSSIBLE).tolist()
    most = {zone.id: _FULLEST * zone.capacity for zone in site.zones if zone.capacity} if large else {}
    cause = f"it counts over {_FULLEST} times the zone's capacity: check the sensor"
    return {row: cause for row in large if levels.counts[row] > most.get(levels.zones[row], np.inf)}


def _track_faults(plane: Plane, frame: TrackFrame) -> Faults:
    x, y = frame.x - plane.origin_x, frame.y - plane.origin_y
    near = (x >= 0) & (x < plane.storey_width) & (y >= 0) & (y < plane.height)
    cause = f"it is over {MARGIN:g} m off the plan: give metres, from the plan's origin"
    faults = dict.fromkeys(np.flatnonzero(~near).tolist(), cause)
    if frame.storeys is not None:
        faults |= _unknown("storey", frame.storeys, plane.storeys, also={""})
    codes = np.sort(codes_of(0, frame.ids))  # without an object for each row, as this runs for every frame
    is_any_shared = (codes[1:] == codes[:-1]).any() or (frame.ids == PLACEHOLDER_ID).any()
    return _shared(frame.ids.tolist(), faults) if is_any_shared else faults


def _shared(ids: list[str], faults: Faults) -> Faults:
    """Add the rows whose id does not stand for one person. The first sound row of an id is kept."""
    shared, seen = dict(faults), set()
    for row, name in enumerate(ids):
        if name == PLACEHOLDER_ID:
            shared[row] = "id -1 is a tracker's placeholder for anyone unconfirmed, not one person"
        elif name in seen:
            shared[row] = "its id comes twice in one frame: give each sensor its own `source`"
        elif row not in faults:
            seen.add(name)
    return shared


def _unknown(kind: str, names: Names, known: tuple[str, ...], also: Collection[str] = ()) -> Faults:
    given = names.tolist()
    strangers = set(given).difference(known, also)
    if not strangers:
        return {}
    named = list(islice((name for name in dict.fromkeys(given) if name in strangers), _MOST_NAMED))
    causes = {name: f"the site has no {kind} {quoted(name)}" for name in named}
    causes |= {name: f"{causes[name]}: {_hint(name, known)}" for name in named[:_MOST_HINTS]}
    other = f"the site has no such {kind}"
    return {row: causes.get(name, other) for row, name in enumerate(given) if name in strangers}


_hint = lru_cache(256)(suggest)  # a wrongly named sensor sends the same name all day


def _leave_out(site: Site, observation: Observation, kind: str, names: Names, faults: Faults) -> Decoded:
    if not faults:
        return Decoded((observation,))
    when, rows = _when(site, observation), sorted(faults)
    rejections = tuple(
        Rejection(
            source=observation.source, place=f"{kind} {quoted(names[row])} at {when}", cause=faults[row]
        )
        for row in rows[:_MOST_NAMED]
    )
    if rest := rows[_MOST_NAMED:]:
        cause, *others = {faults[row] for row in rest}
        place, cause = f"{len(rest):,} more rows at {when}", "for several causes" if others else cause
        rejections += (Rejection(source=observation.source, place=place, cause=cause, rows=len(rest)),)
    # With every row left out nothing is known, whereas an empty frame would say that nobody is there.
    if len(faults) == len(names):
        return Decoded(rejections=rejections)
    kept: dict[str, Any] = {
        name: np.delete(value, rows)
        for name, value in vars(observation).items()
        if isinstance(value, np.ndarray)
    }
    return Decoded((replace(observation, **kept),), rejections)


def _refuse(site: Site, observation: Observation, cause: str) -> Decoded:
    place = f"rows at {_when(site, observation)}"
    return Decoded(rejections=(Rejection(source=observation.source, place=place, cause=cause),))


def _when(site: Site, observation: Observation) -> float | str:
    """As a date, unless the source plainly counts seconds from its own start."""
    return TimeForm(site.timezone if observation.time > 365 * DAY else None)(observation.time)
