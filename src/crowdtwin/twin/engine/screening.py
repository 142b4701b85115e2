"""Leave out the rows of an observation that do not fit the site."""

from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from crowdtwin.ingest.columns import Faults
from crowdtwin.ingest.errors import quoted, suggest
from crowdtwin.ingest.observations import (
    Decoded,
    DoorCounts,
    Names,
    Observation,
    Rejection,
    TrackFrame,
    ZoneLevels,
)
from crowdtwin.ingest.times import DAY, MINUTE, TimeForm
from crowdtwin.sim.plane import MARGIN, Plane
from crowdtwin.twin.site.site import Site

FURTHEST_AHEAD = 5 * MINUTE  # that a sensor's clock may run
PLACEHOLDER_ID = "-1"  # trackers give it to every detection that they have not confirmed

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
            faults = _unknown("door", observation.doors, tuple(door.id for door in site.doors))
            return _leave_out(site, observation, "door", observation.doors, faults)
        case ZoneLevels():
            faults = _unknown("zone", observation.zones, site.zone_ids)
            return _leave_out(site, observation, "zone", observation.zones, faults)
    return Decoded((observation,))


def _track_faults(plane: Plane, frame: TrackFrame) -> Faults:
    x, y = frame.x - plane.origin_x, frame.y - plane.origin_y
    near = (x >= 0) & (x < plane.storey_width) & (y >= 0) & (y < plane.height)
    cause = f"it is over {MARGIN:g} m off the plan: give metres, from the plan's origin"
    faults = dict.fromkeys(np.flatnonzero(~near).tolist(), cause)
    if frame.storeys is not None:
        faults |= _unknown("storey", frame.storeys, plane.storeys, also={""})
    ids = frame.ids.tolist()
    return faults if len(set(ids)) == len(ids) and PLACEHOLDER_ID not in ids else _shared(ids, faults)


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
    hints = {name: f": {_hint(name, known)}" for name in sorted(strangers)[:_MOST_HINTS]}
    return {
        row: f"the site has no {kind} {quoted(name)}{hints.get(name, '')}"
        for row, name in enumerate(given)
        if name in strangers
    }


_hint = lru_cache(256)(suggest)  # a wrongly named sensor sends the same name all day


def _leave_out(site: Site, observation: Observation, kind: str, names: Names, faults: Faults) -> Decoded:
    if not faults:
        return Decoded((observation,))
    when = _when(site, observation)
    rejections = tuple(
        Rejection(
            source=observation.source, place=f"{kind} {quoted(names[row])} at {when}", cause=faults[row]
        )
        for row in sorted(faults)
    )
    # With every row left out nothing is known, whereas an empty frame would say that nobody is there.
    if len(faults) == len(names):
        return Decoded(rejections=rejections)
    kept: dict[str, Any] = {
        name: np.delete(value, list(faults))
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
