"""The zone forecaster: it learns from the zone layer at the end of each slot, and freezes forecasts."""

import numpy as np

from crowdtwin.base.arrays import Mask, Numbers
from crowdtwin.base.state import StateDict, section, sections
from crowdtwin.ingest.times import MINUTE, NEVER, SECOND, microseconds
from crowdtwin.twin.estimation.zones.history import SLOT, slot_of
from crowdtwin.twin.estimation.zones.layer import ZoneLayer
from crowdtwin.twin.estimation.zones.schedule import ScheduleIndex
from crowdtwin.twin.forecast.flow.measures import CATCHING_UP, measure_controls, queues_outside
from crowdtwin.twin.forecast.flow.network import OUTSIDE
from crowdtwin.twin.forecast.layer_forecast import ForecastTask, LayerForecast
from crowdtwin.twin.forecast.zones.attendance import AttendanceModel
from crowdtwin.twin.forecast.zones.capacities import CapacityEstimator
from crowdtwin.twin.forecast.zones.flows import FlowRegression
from crowdtwin.twin.forecast.zones.forecast import ZoneForecast
from crowdtwin.twin.forecast.zones.free_flow import FreeFlow
from crowdtwin.twin.forecast.zones.loading import DoorNetwork
from crowdtwin.twin.forecast.zones.present_rate import present_rates
from crowdtwin.twin.forecast.zones.similar_days import SimilarDayRegression
from crowdtwin.twin.forecast.zones.visits import VisitModel
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.situation import VEHICLES, Mode, Situation

# Seconds ahead at which the whole path is worked out, besides the horizons and the slots' ends. Chosen.
_NEAR = 60.0 * np.array([0, 2, 4, 6, 8, 10, 15, 20, 25, 30])
_BEFORE_MEASURE = 10  # minutes whose arrivals are taken to go on behind a held or metered entrance; chosen
_SATURATED = 0.7  # of a meter's rate: if fewer came in over the last two minutes, nobody is waiting. Chosen


class ZoneForecaster:
    """Its state is stored in the zone layer's section of the memory, beside the layer's own keys."""

    def __init__(self, site: Site, layer: ZoneLayer, memory: StateDict) -> None:
        self._layer = layer
        graph = layer.graph
        self._similar_days = SimilarDayRegression(graph.zones, section(memory, "rhythm"))
        self._flows = FlowRegression(graph.ways, len(graph.zones), section(memory, "flows"))
        self._attendance = AttendanceModel(site.timezone, section(memory, "attendance"))
        self._capacities = CapacityEstimator(site, layer, section(memory, "capacity"))
        self._visits = VisitModel(layer, self._attendance, np.array([z.capacity for z in site.zones], float))
        self._no_escape = np.array([door.escape is False for door in site.doors], bool)
        layer.slot_listeners.append(self._learn)

    def forecast_task(self, now: int, situation: Situation, horizons: tuple[float, ...]) -> ForecastTask:
        """As `freeze`, but with unknown counts in place of None."""
        unknown = LayerForecast(occupancy=Figures.unknown(len(horizons), len(self._layer.graph.zones)))
        return self.freeze(now, situation, horizons) or (lambda threads: unknown)

    def freeze(self, now: int, situation: Situation, horizons: tuple[float, ...]) -> ZoneForecast | None:
        """A forecast for `horizons` (s, ascending); None while nothing is known.

        `situation` is the real one, or a what-if's.
        """
        layer = self._layer
        graph = layer.graph
        present = layer.present(now)
        health = layer.estimator.health.doors
        reporting = health.heard & (now <= health.valid_until) & ~health.failed
        if now == -NEVER or not (present.basis.any() or reporting.any()):
            return None
        schedule = layer.schedule.updated(situation.schedule)
        seconds = _path_times(now, horizons)
        doors = DoorNetwork(
            graph=graph,
            is_enclosed=graph.has_doors & ~layer.tracked_zones(now),
            is_open=graph.open_ways(situation.doors),
            is_berth=self._berths(schedule),
            traffic=layer.estimator.filters.traffic.copy(),
        )
        levels = layer.estimator.level_at
        since = np.append(levels, np.repeat(health.first - health.period, 2))
        until = np.append(levels, np.repeat(np.where(health.period, health.last, now), 2))
        is_closed = situation.mode is Mode.CLOSED
        free_flow = FreeFlow(
            graph=graph,
            history=layer.history.frozen(slot_of(now)),
            recent=layer.recent.frozen(),
            similar_days=self._similar_days.frozen(),
            flow_regression=self._flows.frozen(),
            calendar=schedule.calendar,
            visits=None
            if is_closed
            else self._visits.visits(schedule, now, now + microseconds(horizons[-1])),
            mode=situation.mode,
            now=now,
            last_slot=now // SLOT if layer.last_slot is None else layer.last_slot,
            seconds=seconds,
            is_horizon=np.isin(seconds, horizons),
            present=present,
            is_enclosed=doors.is_enclosed,
            is_in_use=doors.is_in_use,
            reporting=np.repeat(reporting, 2),
            since=since.astype(float),
            until=until.astype(float),
        )
        return ZoneForecast(
            free_flow=free_flow,
            doors=doors,
            capacities=self._capacities.capacities,
            measures=(
                *measure_controls(
                    situation.measures, now, {}, is_evacuation=situation.mode is Mode.EVACUATION
                ),
                *queues_outside(situation, now, self._held_arrivals(now, situation, doors)),
            ),
            mode_for=(now - layer.mode_since) / SECOND if situation.mode is layer.situation.mode else 0.0,
        )

    def state_dict(self) -> StateDict:
        return sections(
            rhythm=self._similar_days.state_dict(),
            flows=self._flows.state_dict(),
            attendance=self._attendance.state_dict(),
            capacity=self._capacities.state_dict(),
        )

    def adopt(self, past: "ZoneForecaster") -> None:
        """Take what another forecaster of this site has learned, where this one knows less."""
        self._similar_days.adopt(past._similar_days)
        self._flows.adopt(past._flows)
        self._attendance.adopt(past._attendance)
        self._capacities.adopt(past._capacities)

    def _held_arrivals(self, now: int, situation: Situation, doors: DoorNetwork) -> dict[str, float]:
        """By held or metered entrance with a queue, the people a second who came before it was."""
        if not situation.measures:
            return {}
        graph = doors.graph
        entrances = {
            graph.doors[door]: door for door in np.flatnonzero(doors.source[::2] == OUTSIDE).tolist()
        }
        began: dict[str, int] = {}
        ended: dict[str, int] = {}
        allowed: dict[str, float] = {}
        for one in sorted(situation.measures, key=lambda one: one.start):
            if one.at in entrances and "in" in one.restricted and one.start < now:
                if one.start >= ended.get(one.at, -NEVER) + CATCHING_UP:
                    began[one.at] = one.start
                ended[one.at] = one.end
                allowed[one.at] = (one.per_minute or 0) * SECOND / MINUTE
        arrivals = {}
        for door, start in began.items():
            rows = np.full(2, len(graph.zones) + 2 * entrances[door])
            counted = self._layer.recent.before(rows, np.array([start, now - MINUTE // 2], float))
            before, lately = present_rates(counted, np.array([_BEFORE_MEASURE, 2]))
            if before > 0 and not lately < _SATURATED * allowed[door]:
                arrivals[door] = float(before)
        return arrivals

    def _berths(self, schedule: ScheduleIndex) -> Mask:
        """[way]: vehicles call at its door, or the site file says that it is no way out."""
        called_at = {entry.door for entry in schedule.events if entry.kind.casefold() in VEHICLES}
        is_called_at = np.array([door in called_at for door in self._layer.graph.doors], bool)
        return np.repeat(self._no_escape | is_called_at, 2)

    def _learn(self, slot: int) -> None:
        self._visits.record_planned(slot)
        self._visits.learn(slot)
        self._capacities.learn(slot)
        self._similar_days.train(self._layer.history, slot)
        self._flows.train(self._layer.history, slot)


def _path_times(now: int, horizons: tuple[float, ...]) -> Numbers:
    """Seconds from 0 to the last horizon. A time next to a horizon is left out, as rounding would show."""
    slot_ends = np.arange(-now % SLOT, microseconds(horizons[-1]), SLOT) / SECOND
    between = np.append(_NEAR, slot_ends[slot_ends > _NEAR[-1] + 60])
    is_apart = np.abs(between[:, None] - horizons).min(axis=1) >= 30
    return np.union1d(between[is_apart & (between < horizons[-1])], (0, *horizons))
