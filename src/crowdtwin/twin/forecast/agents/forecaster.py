"""Learn from the people as they move, and prepare ensemble forecasts."""

from zoneinfo import ZoneInfo

import numpy as np

from crowdtwin.base.state import StateDict, section, sections
from crowdtwin.ingest.times import NEVER
from crowdtwin.twin.forecast.agents.arrivals import Arrivals
from crowdtwin.twin.forecast.agents.ensemble import Ensemble
from crowdtwin.twin.forecast.agents.fragments import fragments_of, samples_from
from crowdtwin.twin.forecast.agents.guess import Tutor
from crowdtwin.twin.forecast.agents.library import Library
from crowdtwin.twin.forecast.agents.places import Places
from crowdtwin.twin.forecast.agents.scene import Scene
from crowdtwin.twin.forecast.agents.stage import Stage
from crowdtwin.twin.forecast.agents.trails import Trails
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.people import People
from crowdtwin.twin.state.plan_view import DwellTimes
from crowdtwin.twin.state.situation import Mode, Situation

_THRONG = 2000  # people, of whom only a sample is recorded
_THRONG_INTERVAL = 350_000  # µs between two looks at so many: still two for each sample of a trail


class Forecaster:
    def __init__(self, space: Space, memory: StateDict) -> None:
        self._space, self._places = space, Places(space.layout)
        self._stage = Stage(space, self._places)
        remembered = samples_from(section(memory, "trails"), space.layout, self._places)
        self._library = Library(space.layout, self._places, remembered)
        self._trails = Trails(space.layout, self._places, self._library)
        self._arrivals = Arrivals(
            self._places, ZoneInfo(space.settings.timezone), section(memory, "arrivals")
        )
        self._tutor = Tutor(space.simulator.world.routes.walls, section(memory, "clues"))
        self._learned_at = -NEVER

    def learn(self, people: People, situation: Situation) -> None:
        """Called at each tick of the agent layer, whether or not anything is forecast."""
        if len(people.key) > _THRONG and 0 <= people.time - self._learned_at < _THRONG_INTERVAL:
            return
        self._learned_at = people.time
        is_usual = situation.mode != Mode.EVACUATION
        self._arrivals.learn(people.time, self._trails.follow(people, recording=is_usual), situation)
        if is_usual and self._tutor.is_due(people.time):
            self._tutor.teach(self._library.atlas, self._scene(people))

    @property
    def stays(self) -> DwellTimes:
        histories = self._trails.histories
        return DwellTimes(histories.key, histories.anchors[:, 0])

    def forecast_task(
        self,
        people: People,
        situation: Situation,
        horizons: tuple[float, ...],
        paths: bool,
        *,
        glimpses: bool = False,
    ) -> Ensemble:
        """`horizons` ascend. The outlook is UNKNOWN at those beyond the ensemble's reach."""
        return Ensemble(
            stage=self._stage,
            atlas=self._library.atlas,
            scene=self._scene(people),
            streams=self._arrivals.streams(people.time, situation),
            usual_rates=self._arrivals.usual_rates(people.time),
            guesser=self._tutor.guesser() if paths else None,
            situation=situation,
            horizons=horizons,
            is_low_detail=self._space.settings.forecast.is_low_detail(people.presence.sum()),
            wants_glimpses=glimpses,
        )

    def state_dict(self) -> StateDict:
        return sections(
            trails=fragments_of(self._library.samples(), self._library.first_new, self._space.layout),
            arrivals=self._arrivals.state_dict(),
            clues=self._tutor.state_dict(),
        )

    def _scene(self, people: People) -> Scene:
        histories, before = self._trails.histories.after(people, np.ones(len(people.key), bool))
        moments = histories.samples(np.arange(len(before)), histories.latest)
        moments["trail"] = self._trails.of(before)
        return Scene(people=people, histories=histories, moments=moments)
