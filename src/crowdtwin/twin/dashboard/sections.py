"""What the page is told of a snapshot. Times are in seconds, and places in plan coordinates."""

import struct

import numpy as np

from crowdtwin.ingest.times import SECOND, TimeForm
from crowdtwin.sim.plane import Plane
from crowdtwin.twin.alerts.events import written
from crowdtwin.twin.engine.forecast import Forecast
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.engine.sources import SourceHealth
from crowdtwin.twin.engine.telling import passage_ids
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.people import People

_SECONDS = TimeForm()
_ENDED_SHOWN = 8
_CAUSES_SHOWN = 5  # for each source

_PEOPLE_HEADER = struct.Struct("<4d")  # time; the x and y of a stored zero; metres to a stored unit
_PERSON = np.dtype(
    [
        ("key", "<u4"),
        ("x", "<u2"),
        ("y", "<u2"),
        ("vx", "i1"),
        ("vy", "i1"),
        ("storey", "u1"),
        ("presence", "u1"),
    ]
)
_SPEED_UNIT = 0.1  # m/s
_FARTHEST = np.iinfo(np.uint16).max
_SEEN = 255  # as `presence`; below it, the chance that someone out of sight is there, in 254ths


def outline(site: Site) -> dict[str, object]:
    """What the panels need to know of the site, beside its drawing."""
    sides = {door.id: {"into": door.into, "from": door.from_zone} for door in site.doors}
    return {"passages": [{"id": id, "is_door": id in sides, **sides.get(id, {})} for id in passage_ids(site)]}


def state(snapshot: Snapshot) -> dict[str, object]:
    return {
        "time": _SECONDS(snapshot.time),
        "mode": snapshot.situation.mode,
        "learning": snapshot.learning,
        "doors": dict(snapshot.situation.doors),
        "zones": list(snapshot.rows(_SECONDS)),
        "alerts": [written(alert, _SECONDS) for alert in snapshot.alerts],
        "ended": [written(alert, _SECONDS) for alert in snapshot.closed_alerts[::-1][:_ENDED_SHOWN]],
        "sources": [_source(source) for source in snapshot.sources],
    }


def forecast(made: Forecast) -> dict[str, object]:
    """Figures by zone and horizon."""
    figures = made.occupancy
    count, low, high = np.round([figures.value.T, figures.low.T, figures.high.T], 1)
    return {"time": _SECONDS(made.time), "horizons": made.horizons, "count": count, "low": low, "high": high}


def people(present: People, plane: Plane) -> bytes:
    """Twelve bytes a person, in ascending order of key. No source's id for them is sent."""
    unit = max(plane.storey_width, plane.height) / _FARTHEST
    x, y, storey = plane.to_plan(present.x, present.y)
    rows = np.zeros(len(present.key), _PERSON)
    rows["key"], rows["storey"] = present.key, storey
    rows["x"], rows["y"] = (
        (np.array([x - plane.origin_x, y - plane.origin_y]) / unit).round().clip(0, _FARTHEST)
    )
    rows["vx"], rows["vy"] = (np.array([present.vx, present.vy]) / _SPEED_UNIT).round().clip(-127, 127)
    rows["presence"] = np.where(present.seen, _SEEN, present.presence.clip(0, 1) * (_SEEN - 1))
    return _PEOPLE_HEADER.pack(present.time / SECOND, plane.origin_x, plane.origin_y, unit) + rows.tobytes()


def _source(source: SourceHealth) -> dict[str, object]:
    return {
        "id": source.id,
        "last_heard": None if source.last_heard is None else _SECONDS(source.last_heard),
        "silent": source.silent,
        "rejected": source.rejected,
        "rejections": source.recent_rejections[::-1][:_CAUSES_SHOWN],
    }
