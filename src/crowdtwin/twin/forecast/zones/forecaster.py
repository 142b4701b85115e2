"""The zone forecaster: it learns from the zone layer at the end of each slot, and freezes forecasts.

A zone's count is a background, forecast by `similar_days`, plus the people whom the schedule brings
(`visits`). `forecast` adds the two and applies closed doors and the site's mode.
"""

import numpy as np

from crowdtwin.base.state import StateDict, section, sections
from crowdtwin.ingest.times import NEVER, SECOND, microseconds
from crowdtwin.twin.estimation.zones.history import SLOT
from crowdtwin.twin.estimation.zones.layer import ZoneLayer
from crowdtwin.twin.forecast.layer_forecast import ForecastTask, LayerForecast
from crowdtwin.twin.forecast.zones.forecast import ZoneForecast
from crowdtwin.twin.forecast.zones.similar_days import SimilarDayRegression
from crowdtwin.twin.forecast.zones.visits import AttendanceModel, VisitModel
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.situation import Situation


class ZoneForecaster:
    """Its state is stored in the zone layer's section of the memory, beside the layer's own keys."""

    def __init__(self, site: Site, layer: ZoneLayer, memory: StateDict) -> None:
        self._layer = layer
        self._regression = SimilarDayRegression(layer.graph.zones, section(memory, "rhythm"))
        self._attendance = AttendanceModel(site.timezone, section(memory, "attendance"))
        self._visits = VisitModel(layer, self._attendance)
        layer.slot_listeners.append(self._learn)

    def forecast_task(self, now: int, situation: Situation, horizons: tuple[float, ...]) -> ForecastTask:
        """Freeze a forecast for `horizons` (s, ascending). `situation` is the real one, or a what-if's."""
        layer = self._layer
        present = layer.present(now)
        doors = layer.estimator.health.doors
        reporting = doors.heard & (now <= doors.valid_until) & ~doors.failed
        if now == -NEVER or not (present.basis.any() or reporting.any()):
            unknown = LayerForecast(occupancy=Figures.unknown(len(horizons), len(layer.graph.zones)))
            return lambda threads: unknown
        schedule = layer.schedule.updated(situation.schedule)
        open_ways = layer.graph.open_ways(situation.doors)
        reported = np.array([doors.first - doors.period, np.where(doors.period, doors.last, now)], float)
        return ZoneForecast(
            graph=layer.graph,
            history=layer.history.frozen(),
            regression=self._regression.frozen(),
            now=now,
            last_slot=now // SLOT if layer.last_slot is None else layer.last_slot,
            seconds=np.array(horizons),
            present=present,
            visits=self._visits.visits(schedule, now, now + microseconds(horizons[-1]), open_ways),
            holidays=schedule.holidays,
            mode=situation.mode,
            mode_for=(now - layer.mode_since) / SECOND if situation.mode is layer.situation.mode else 0.0,
            open_ways=open_ways,
            stay=layer.estimator.filters.stay,
            traffic=layer.estimator.filters.traffic.copy(),
            reporting=np.repeat(reporting, 2),
            reported=np.repeat(reported, 2, axis=1),
        )

    def state_dict(self) -> StateDict:
        return sections(rhythm=self._regression.state_dict(), attendance=self._attendance.state_dict())

    def adopt(self, past: "ZoneForecaster") -> None:
        """Take what another forecaster of this site has learned, where this one knows less."""
        self._regression.adopt(past._regression)
        self._attendance.adopt(past._attendance)

    def _learn(self, slot: int) -> None:
        self._visits.record_planned(slot)
        self._visits.learn(slot)
        self._regression.train(self._layer.history, slot)
