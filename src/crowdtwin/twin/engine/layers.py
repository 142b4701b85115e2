"""A site's layers as one: every site has zones, cameras add fields, and a plan adds agents."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers, Points
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.evidence import EarlierFrame
from crowdtwin.detectors.findings import SiteFields
from crowdtwin.ingest.observations import VelocityField
from crowdtwin.twin.engine.frame_rates import FrameRates
from crowdtwin.twin.estimation.camera_moves.monitor import CameraMoveMonitor
from crowdtwin.twin.estimation.optical_flow.layer import FieldLayer
from crowdtwin.twin.estimation.usage.meter import UsageMeter
from crowdtwin.twin.estimation.zones.layer import ZoneLayer
from crowdtwin.twin.forecast.flow.ensemble import FlowSource
from crowdtwin.twin.forecast.zones.forecaster import ZoneForecaster
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.counts import Measurement
from crowdtwin.twin.state.failures import Bulkhead
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.layer import Layer
from crowdtwin.twin.state.memory import Memory
from crowdtwin.twin.state.people import People
from crowdtwin.twin.state.plan_view import PlanView
from crowdtwin.twin.state.situation import Situation

if TYPE_CHECKING:
    from crowdtwin.twin.forecast.agents.ensemble import Ensemble


class Layers:
    """The layers of a site without a plan."""

    def __init__(self, site: Site, memory: Memory, health: HealthMonitor) -> None:
        self.zones = ZoneLayer(site, memory.section("zones"), health)
        self.zone_forecaster = ZoneForecaster(site, self.zones, memory.section("zones"))
        self.fields = FieldLayer(site)
        self.views = CameraMoveMonitor(site, memory.section("views"))
        self.watching = Bulkhead("check for moved cameras", site.name)
        self.training = Bulkhead("forecast training", site.name)
        self.grouping = Bulkhead("group detection", site.name)
        self._rates = FrameRates()
        self._all: list[Layer] = [self.zones]

    @property
    def next_due(self) -> int:
        return min(self.fields.next_due, self.views.next_due, *(layer.next_due for layer in self._all))

    def observe(self, observation: Measurement) -> None:
        self._rates.observe(observation)
        self.fields.observe(observation)
        if isinstance(observation, VelocityField):
            with self.watching:
                self.views.see_picture(observation)
        for layer in self._all:
            layer.observe(observation)

    def inform(self, now: int, situation: Situation) -> None:
        for layer in self._all:
            layer.inform(now, situation)

    def tick(self, now: int, situation: Situation) -> None:
        """Tick the layers that are due."""
        if self.fields.next_due <= now:
            self.fields.tick(now)
        if self.zones.next_due <= now:
            self.zones.tick(now)

    def people(self, now: int) -> People | None:
        return None

    def take_earlier_frames(self) -> tuple[EarlierFrame, ...]:
        return ()

    def last_seen(self, now: int) -> Points:
        return np.zeros(0, complex)

    def door_totals(self) -> dict[str, Numbers]:
        """By door, the running totals of the tracks that have passed in and out; NaN while out of sight."""
        return {}

    def count_tracks(self, now: int, usage: UsageMeter) -> None:
        """Tell the meter of the tracks that have passed each door and line."""

    def checks_off(self) -> dict[str, str]:
        """By source, a sentence on the checks that its frame rate is too low for."""
        return self._rates.checks_off({})

    def plan_view(self, fields: SiteFields | None) -> PlanView | None:
        return None

    def occupancy(self, now: int) -> tuple[Figures, NDArray[np.bool_]]:
        """Each zone's count, and whether it comes from the agent layer."""
        counted = self.zones.occupancy(now)
        return counted, np.zeros(counted.value.shape, bool)

    def ensemble(
        self,
        now: int,
        situation: Situation,
        horizons: tuple[float, ...],
        paths: bool,
        playback: bool,
        reach: float,
    ) -> "Ensemble | None":
        return None

    def flow(self, now: int, situation: Situation, duration: float) -> FlowSource | None:
        """What the flow model needs to forecast `duration` s ahead; None where it has nothing to say."""
        return None

    def state_dict(self) -> dict[str, StateDict]:
        """Sections of the memory, by name."""
        return {
            "zones": {**self.zones.state_dict(), **self.zone_forecaster.state_dict()},
            "views": self.views.state_dict(),
        }

    def adopt(self, past: "Layers") -> None:
        """Take what the zones of another run of this site have learned, but nothing of who was there."""
        self.zones.adopt(past.zones)
        self.zone_forecaster.adopt(past.zone_forecaster)
