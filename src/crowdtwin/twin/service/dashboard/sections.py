"""The feed's JSON sections. Times are in seconds, and places in plan coordinates."""

from heapq import nsmallest
from itertools import islice

import numpy as np

from crowdtwin.detectors.findings import Kind
from crowdtwin.ingest.times import SECOND, TimeForm
from crowdtwin.twin.alerts.actions import Mute
from crowdtwin.twin.alerts.events import written
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.sensors.ledger import SourceHealth
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.advice import written_measure

_SECONDS = TimeForm()
# Chosen values.
_FLOWS_AHEAD = 3600.0  # s, or the nearest horizon
_ENDED_SHOWN = 8
_SOURCES_SHOWN = 300  # those in trouble first
_CAUSES_SHOWN = 5  # for each source


def outline(site: Site) -> dict[str, object]:
    """What the panels need to know of the site, beside its drawing."""
    sides = {door.id: {"into": door.into, "from": door.from_zone} for door in site.doors}
    return {
        "passages": [{"id": id, "is_door": id in sides, **sides.get(id, {})} for id in site.passage_ids],
        "services": list(site.service_points),
        "parents": {zone.id: zone.within for zone in site.zones if zone.within},
        "reach": max(site.horizons),
        "alert_kinds": list(Kind),
    }


def state(snapshot: Snapshot) -> dict[str, object]:
    return {
        "time": _SECONDS(snapshot.time),
        "mode": snapshot.situation.mode,
        "learning": snapshot.learning,
        "doors": dict(snapshot.situation.doors),
        "measures": [
            written_measure(one, _SECONDS) for one in snapshot.situation.measures if one.end > snapshot.time
        ],
        "zones": list(snapshot.rows(_SECONDS)),
        "alerts": [written(alert, _SECONDS) for alert in snapshot.alerts],
        "ended": [written(alert, _SECONDS) for alert in snapshot.closed_alerts[::-1][:_ENDED_SHOWN]],
        "mutes": [_mute(mute) for mute in snapshot.mutes],
        "sources": [_source(one) for one in nsmallest(_SOURCES_SHOWN, snapshot.sources, key=_trouble_first)],
        "source_count": len(snapshot.sources),
        "reporting": sum(source.is_reporting for source in snapshot.sources),
        "quiet": sum(source.quiet for source in snapshot.sources),
        "checks_off": [
            {"source": source, "notice": notice}
            for source, notice in islice(snapshot.checks_off.items(), _SOURCES_SHOWN)
        ],
        "faults": [fault._asdict() for fault in snapshot.faults],
        "biases": dict(snapshot.biases),
        "passed": dict(snapshot.passed),
    }


def forecast(made: Forecast) -> dict[str, object]:
    """Figures by zone and horizon, and each door's people in and out up to one horizon."""
    figures = made.occupancy
    count, low, high = np.round([figures.value.T, figures.low.T, figures.high.T], 1)
    nearest = int(np.abs(np.subtract(made.horizons, _FLOWS_AHEAD)).argmin())
    return {
        "time": _SECONDS(made.time),
        "horizons": made.horizons,
        "count": count,
        "low": low,
        "high": high,
        "flow_horizon": made.horizons[nearest],
        "flows": {place: flow.value[nearest].round(1) for place, flow in made.flows.items()},
    }


def _mute(mute: Mute) -> dict[str, object]:
    return {
        "zone": mute.zone,
        "kind": mute.kind,
        "alert": mute.alert,
        "by": mute.by,
        "until": mute.received / SECOND + mute.seconds,
    }


def _trouble_first(source: SourceHealth) -> tuple[bool, bool, str]:
    return source.is_reporting or source.quiet, not source.rejected, source.id


def _source(source: SourceHealth) -> dict[str, object]:
    return {
        "id": source.id,
        "last_heard": None if source.last_heard is None else _SECONDS(source.last_heard),
        "interval": source.interval,
        "silent": source.silent,
        "quiet": source.quiet,
        "rejected": source.rejected,
        "rejections": source.recent_rejections[::-1][:_CAUSES_SHOWN],
    }
