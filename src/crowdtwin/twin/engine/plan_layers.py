"""The layers of a site with a plan, which add people, their forecasters and the fusion of counts."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Mask, Numbers, Points
from crowdtwin.base.state import StateDict, section, sections
from crowdtwin.detectors.evidence import EarlierFrame
from crowdtwin.detectors.findings import SiteFields
from crowdtwin.sim.plan import Door
from crowdtwin.twin.engine.layers import Layers
from crowdtwin.twin.estimation.fusion import OccupancyFusion, sum_wholes
from crowdtwin.twin.estimation.groups import GroupGraph
from crowdtwin.twin.estimation.tracks.layer import AgentLayer
from crowdtwin.twin.estimation.usage.crossings import TrackCrossings
from crowdtwin.twin.estimation.usage.meter import UsageMeter
from crowdtwin.twin.forecast.agents.ensemble import Ensemble
from crowdtwin.twin.forecast.agents.forecaster import AgentForecaster
from crowdtwin.twin.forecast.flow.ensemble import FlowSource
from crowdtwin.twin.forecast.flow.tracked.estimator import FlowModelEstimator
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.site.settings.rules import Quantity
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.site.zone_facts import ZoneFacts
from crowdtwin.twin.state.counts import Increments, Measurement
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.memory import Memory
from crowdtwin.twin.state.people import People
from crowdtwin.twin.state.plan_view import PlanView
from crowdtwin.twin.state.situation import Situation


class LayersWithPlan(Layers):
    def __init__(
        self, site: Site, memory: Memory, health: HealthMonitor, *, learns_routes: bool, keeps_usage: bool
    ) -> None:
        assert site.space
        super().__init__(site, memory, health)
        self._learns_routes = learns_routes
        # The flow model's estimator also counts the tracks that pass each door.
        self._follows_flows = learns_routes or any(
            rule.watch is Quantity.FLOW for rule in site.settings.rules
        )
        self._follows_flows |= keeps_usage and any(site.space.plan.of(Door))
        self._crossings = (
            TrackCrossings(site.space, [door.id for door in site.doors]) if keeps_usage else None
        )
        self._agents = AgentLayer(site.space, memory.section("agents"), health)
        self._flow = FlowModelEstimator(site.space, memory.section("flow"))
        self._forecaster = AgentForecaster(site.space, self._flow.origins, memory.section("habits"))
        self._fusion = OccupancyFusion(site.zone_ids, section(memory.section("fusion"), "zones"))
        self._sums = ZoneFacts.of(site).sums
        self._groups = GroupGraph()
        self._all.append(self._agents)
        self._undrawn = {door.id for door in site.doors} - {door.id for door in site.space.plan.of(Door)}

    def observe(self, observation: Measurement) -> None:
        super().observe(observation)
        if isinstance(observation, Increments):
            for increment in observation:
                self._agents.count(increment)

    def inform(self, now: int, situation: Situation) -> None:
        drawn = {door: state for door, state in situation.doors.items() if door not in self._undrawn}
        self.zones.inform(now, situation)
        self._agents.inform(now, replace(situation, doors=drawn))

    def tick(self, now: int, situation: Situation) -> None:
        if self._agents.next_due <= now:
            self._agents.tick(now)
            with self.watching:
                self.views.see_tracks(now, *self._agents.tracks)
            with self.grouping:
                self._groups.follow(self._agents.people(now))
            in_view = self._agents.watched & ~self._agents.failed
            self._fusion.learn(now, self._agents.occupancy(now), self.zones.occupancy(now), in_view=in_view)
            figures, _, overrides = self._fused(now)
            self.zones.follow(now, figures, overrides)
            with self.training:
                if self._learns_routes:
                    self._forecaster.learn(self._agents.people(now), situation)
                if self._follows_flows:
                    self._flow.learn(self._agents.people(now), situation, figures.value, self._agents.failed)
        super().tick(now, situation)

    def people(self, now: int) -> People:
        people = self._agents.people(now)
        return replace(people, group=self._groups.labels(people.key))

    def take_earlier_frames(self) -> tuple[EarlierFrame, ...]:
        return tuple(
            frame._replace(tracked=replace(frame.tracked, group=self._groups.labels(frame.tracked.key)))
            for frame in self._agents.take_earlier_frames()
        )

    def last_seen(self, now: int) -> Points:
        return self._agents.last_seen(now)

    def door_totals(self) -> dict[str, Numbers]:
        return self._flow.door_totals(self._agents.failed)

    def count_tracks(self, now: int, usage: UsageMeter) -> None:
        agents = self._agents
        if self._crossings and self._crossings.is_due(now, agents.in_view):
            totals = self._crossings.totals(agents.people(now), self.door_totals())
            usage.add_track_totals(now, totals, self._crossings.in_view(agents.in_view, agents.sees))

    def checks_off(self) -> dict[str, str]:
        return self._rates.checks_off(self._agents.intervals_by_person)

    def plan_view(self, fields: SiteFields | None) -> PlanView:
        return PlanView(fields=fields, in_view=self._agents.in_view, stays=self._forecaster.stays)

    def occupancy(self, now: int) -> tuple[Figures, NDArray[np.bool_]]:
        return self._fused(now)[:2]

    def ensemble(
        self,
        now: int,
        situation: Situation,
        horizons: tuple[float, ...],
        paths: bool,
        playback: bool,
        reach: float,
    ) -> Ensemble:
        calendar = self.zones.schedule.updated(situation.schedule).calendar
        expected = self._flow.expected_arrivals(now, situation, min(horizons[-1], reach), calendar)
        return self._forecaster.forecast_task(
            self.people(now), expected, situation, horizons, paths, playback=playback, reach=reach
        )

    def flow(self, now: int, situation: Situation, duration: float) -> FlowSource | None:
        figures, tracked = self.occupancy(now)
        if not tracked.any():
            return None
        calendar = self.zones.schedule.updated(situation.schedule).calendar
        return self._flow.estimate(self.people(now), situation, figures.value, duration, calendar)

    def state_dict(self) -> dict[str, StateDict]:
        return super().state_dict() | {
            "agents": self._agents.state_dict(),
            "habits": self._forecaster.state_dict(),
            "flow": self._flow.state_dict(),
            "fusion": sections(zones=self._fusion.state_dict()),
        }

    def _fused(self, now: int) -> tuple[Figures, Mask, Mask]:
        agents = self._agents
        tracked = agents.occupancy(now)
        counted = self.zones.occupancy(now)
        fused, from_tracks, overrides = self._fusion.fuse(
            now, tracked, counted, watched=agents.watched, failed=agents.failed
        )
        fused, overrides = sum_wholes(self._sums, fused, counted, overrides)
        return fused, from_tracks, overrides
