"""Learn from the people as they move, and prepare ensemble forecasts."""

import numpy as np

from crowdtwin.base.state import StateDict, section, sections
from crowdtwin.ingest.times import MINUTE, NEVER, SECOND
from crowdtwin.twin.forecast.agents.arrivals import arrival_streams, timetable_of
from crowdtwin.twin.forecast.agents.ensemble import MAX_HORIZON, Ensemble
from crowdtwin.twin.forecast.agents.fragments import fragments_of, samples_from
from crowdtwin.twin.forecast.agents.histories import CurrentCrowd
from crowdtwin.twin.forecast.agents.library import TrailLibrary
from crowdtwin.twin.forecast.agents.predictor import OnlineTrainer
from crowdtwin.twin.forecast.agents.samples import NONE
from crowdtwin.twin.forecast.agents.site_model import SiteModel
from crowdtwin.twin.forecast.agents.trails import TrailRecorder
from crowdtwin.twin.forecast.flow.tracked.inflow import ExpectedArrivals
from crowdtwin.twin.forecast.flow.tracked.origins import Origins
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.people import People
from crowdtwin.twin.state.plan_view import DwellTimes
from crowdtwin.twin.state.situation import Mode, Situation

# All chosen.
_LARGE_CROWD = 2000  # people, of whom only a sample is recorded
_LARGE_CROWD_INTERVAL = 350_000  # µs between its updates: still two for each sample of a trail
_INTERVAL_PER_PERSON = 7  # µs, where that is longer: one for each sample at 100,000 people
_FOCUS_FOR = MINUTE  # that the predictor trains on one part of a large crowd


class AgentForecaster:
    """Holds the routes that are learned from tracks. `memory` is empty, or what `state_dict` gave."""

    def __init__(self, space: Space, origins: Origins, memory: StateDict) -> None:
        self._space = space
        self._site_model = SiteModel(space, origins)
        stored = samples_from(section(memory, "trails"), space.layout, origins)
        self._library = TrailLibrary(space.layout, origins, stored)
        self._trails = TrailRecorder(space.layout, origins, self._library)
        self._trainer = OnlineTrainer(space.simulator.world.routes.walls, section(memory, "clues"))
        self._learned_at = -NEVER
        self._alarm_since = NEVER
        self._focus = 0j
        self._focus_period = -1

    def learn(self, people: People, situation: Situation) -> None:
        """Called with each frame of tracks, whether or not anything is forecast."""
        interval = _interval_for(people)
        if 0 <= people.time - self._learned_at < interval:
            return
        self._learned_at = people.time
        is_usual = situation.mode != Mode.EVACUATION
        self._alarm_since = NEVER if is_usual else min(self._alarm_since, people.time)
        self._trails.update(people, recording=is_usual, interval=interval / SECOND)
        if is_usual and self._trainer.is_due(people.time):
            self._trainer.train(self._library.neighbours, self._current(self._in_focus(people)))

    @property
    def stays(self) -> DwellTimes:
        histories = self._trails.histories
        return DwellTimes(histories.key, histories.anchors[:, 0])

    def forecast_task(
        self,
        people: People,
        expected: ExpectedArrivals,
        situation: Situation,
        horizons: tuple[float, ...],
        paths: bool,
        *,
        playback: bool = False,
        reach: float = MAX_HORIZON,
    ) -> Ensemble:
        """A task that forecasts `horizons`, which ascend, in s. Those beyond `reach` s are UNKNOWN.

        With `paths` it also predicts each person's path. With `playback` it records frames of its run.
        """
        origins = self._site_model.origins
        streams = arrival_streams(expected, origins, situation)
        if self._library.is_enclosed:  # a track that begins inside is of someone who was there already
            streams = [stream for stream in streams if stream.door != NONE]
        return Ensemble(
            site_model=self._site_model,
            neighbours=self._library.neighbours,
            current=self._current(people),
            streams=streams,
            timetable=timetable_of(expected, origins, situation),
            usual_rate=expected.usual_rate,
            predictor=self._trainer.predictor() if paths else None,
            situation=situation,
            horizons=horizons,
            is_low_detail=self._space.settings.forecast.is_low_detail(people.presence.sum()),
            alarm_for=max(people.time - self._alarm_since, 0) / SECOND,
            wants_playback=playback,
            reach=reach,
        )

    def state_dict(self) -> StateDict:
        return sections(
            trails=fragments_of(self._library.samples(), self._library.first_new, self._space.layout),
            clues=self._trainer.state_dict(),
        )

    def _in_focus(self, people: People) -> People:
        """Of a large crowd, those nearest to a place that changes now and then."""
        if len(people.key) <= _LARGE_CROWD:
            return people
        if (period := people.time // _FOCUS_FOR) != self._focus_period:
            row = np.random.default_rng(abs(period)).integers(len(people.key))
            self._focus = complex(people.x[row], people.y[row])
            self._focus_period = period
        squared = (people.x - self._focus.real) ** 2 + (people.y - self._focus.imag) ** 2
        return people.take(np.sort(squared.argpartition(_LARGE_CROWD)[:_LARGE_CROWD]))

    def _current(self, people: People) -> CurrentCrowd:
        everyone = np.ones(len(people.key), bool)
        histories, before = self._trails.histories.after(people, everyone, _interval_for(people) / SECOND)
        motion = histories.samples(np.arange(len(before)), histories.latest)
        motion["trail"] = self._trails.of(before)
        return CurrentCrowd(people=people, histories=histories, motion=motion)


def _interval_for(people: People) -> int:
    """The least µs between two updates of the trails."""
    count = len(people.key)
    return max(_LARGE_CROWD_INTERVAL, _INTERVAL_PER_PERSON * count) if count > _LARGE_CROWD else 0
