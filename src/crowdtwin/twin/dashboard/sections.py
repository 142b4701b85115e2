"""What the page is told of a snapshot. Times are in seconds, and places in plan coordinates."""

import numpy as np

from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.alerts.events import written
from crowdtwin.twin.engine.forecast import Forecast
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.engine.sources import SourceHealth
from crowdtwin.twin.engine.telling import passage_ids
from crowdtwin.twin.site.site import Site

_SECONDS = TimeForm()
_ENDED_SHOWN = 8
_CAUSES_SHOWN = 5  # for each source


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


def _source(source: SourceHealth) -> dict[str, object]:
    return {
        "id": source.id,
        "last_heard": None if source.last_heard is None else _SECONDS(source.last_heard),
        "silent": source.silent,
        "rejected": source.rejected,
        "rejections": source.recent_rejections[::-1][:_CAUSES_SHOWN],
    }
