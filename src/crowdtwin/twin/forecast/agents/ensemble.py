"""The forecast job: a Monte Carlo ensemble of simulations of the people present and those to come.

Members differ in each person's reference trajectory, in whether an unseen person is there, in the arrivals,
and in what `uncertainty` draws. A run has budget / (people × steps) members, from 1 (in an evacuation, 3) up
to its limit in `_RUNS`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Indices, Integers, Mask, Points
from crowdtwin.detectors.evidence import ALONE
from crowdtwin.ingest.times import microseconds
from crowdtwin.sim.crowd import ABSENT, LEFT, NO_GOAL, Crowd
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.forecast.agents.arrivals import AHEAD, ArrivalStream
from crowdtwin.twin.forecast.agents.destinations import BoardingTimetable
from crowdtwin.twin.forecast.agents.features import geometric_median
from crowdtwin.twin.forecast.agents.histories import CurrentCrowd
from crowdtwin.twin.forecast.agents.initialisation import EnsembleInitialiser, InitialState
from crowdtwin.twin.forecast.agents.measures import TimedSimulator, doors_under, staffed, streams_under
from crowdtwin.twin.forecast.agents.metrics import CROSSINGS, OCCUPIED_UNTIL, PEAK
from crowdtwin.twin.forecast.agents.neighbour_index import NeighbourIndex, analogs_of
from crowdtwin.twin.forecast.agents.path_following import REFERENCES
from crowdtwin.twin.forecast.agents.predictor import TrajectoryPredictor, separated
from crowdtwin.twin.forecast.agents.reference import analog_probabilities
from crowdtwin.twin.forecast.agents.samples import NONE
from crowdtwin.twin.forecast.agents.site_model import SiteModel
from crowdtwin.twin.forecast.agents.summary import amounts, counts, picked, rising, stacked
from crowdtwin.twin.forecast.agents.uncertainty import MIN_SPREAD_MEMBERS, spread_capacities, spread_reactions
from crowdtwin.twin.forecast.layer_forecast import LayerForecast, Paths, PlaybackFrame
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.measures import ControlMeasure
from crowdtwin.twin.state.people import People
from crowdtwin.twin.state.situation import Mode, Situation

MAX_HORIZON = float(AHEAD[-1])  # s

# All chosen. Horizons up to so many seconds share a run, of at most so many members.
_RUNS = ((20.0, 16), (120.0, 12), (MAX_HORIZON, 8))
_STAY = 40.0  # s that a newcomer is taken to stay, in estimating the cost of a run
_MIN_PEOPLE = 10  # likewise, with the next: it costs something to set a member up
_MIN_STEPS = 50
_IDLE_COST = 0.1  # of a step, for someone who is yet to come or has gone
_MAX_SURGE_BUDGETS = 3  # budgets that scheduled arrivals may take
_FRAME_INTERVAL = 2.0  # s between playback frames: a walk is near enough straight over it
_MAX_INTERVALS = 30  # in a run; a longer run has wider ones


class _Summary(NamedTuple):
    """One run at one horizon."""

    occupancy: Figures
    flows: Figures  # [door or line, in or out]
    waits: Figures
    peak_density: Figures
    time_to_clear: Figures
    positions: Points  # [member, person present now], as x + iy


@dataclass(frozen=True, kw_only=True)
class Ensemble:
    """Call it with a number of threads. It reads only what nobody writes to, so any thread may."""

    site_model: SiteModel
    neighbours: NeighbourIndex
    current: CurrentCrowd
    streams: list[ArrivalStream]
    timetable: BoardingTimetable
    usual_rate: float  # arrivals a second, whatever the situation
    predictor: TrajectoryPredictor | None  # None: no paths are wanted
    situation: Situation
    horizons: tuple[float, ...]
    is_low_detail: bool
    alarm_for: float = 0.0  # s since an evacuation began
    wants_playback: bool = False
    max_members: int = _RUNS[0][1]
    reach: float = MAX_HORIZON  # s, beyond which nothing is simulated

    def __call__(self, threads: int) -> LayerForecast:
        space = self.site_model.space
        rows = len(self.horizons)
        present = self._present()
        playback = _PlaybackRecorder()
        summaries = list(self._summaries(present, playback, threads))
        if not summaries:
            return LayerForecast(occupancy=Figures.unknown(rows, len(space.is_drawn)), paths=self.paths())
        occupancy = stacked([r.occupancy for r in summaries], rows)
        flows = rising(stacked([r.flows for r in summaries], rows))
        waits = stacked([r.waits for r in summaries], rows)
        gates = (*self.site_model.origins.doors, *self.site_model.metrics.ids)
        return LayerForecast(
            occupancy=occupancy.where(space.is_drawn, Figures.unknown(1)),
            flows={id: picked(flows, column) for column, id in enumerate(gates)},
            waits={id: picked(waits, column) for column, id in enumerate(space.services.ids)},
            peak_density=rising(stacked([r.peak_density for r in summaries], rows)),
            time_to_clear=summaries[-1].time_to_clear,
            paths=self.paths(summaries),
            playback=tuple(playback.frames),
        )

    def _present(self) -> InitialState:
        people = self.current.people
        analogs, probabilities = analog_probabilities(*analogs_of(self.neighbours, self.current.motion))
        return InitialState(
            motion=self.current.motion,
            lag=self.current.lag,
            state=np.column_stack(
                [*self.site_model.space.layout.onto_floor(people.x, people.y), people.vx, people.vy]
            ),
            presence=people.presence,
            analogs=analogs,
            probabilities=probabilities,
            leader=_leaders(people),
        )

    @cached_property
    def _blocked(self) -> Mask:
        """The trails that cannot be followed now, or at some time under the measures."""
        phases = ((), *((measure,) for measure in self._measures if measure.restricted))
        blocked = [self.site_model.blocked(self.neighbours.samples, self._during(one)) for one in phases]
        return np.asarray(np.logical_or.reduce(blocked))

    @cached_property
    def _measures(self) -> list[ControlMeasure[int]]:
        now = self.current.people.time
        end = now + microseconds(min(self.horizons[-1], self._reach))
        return [one for one in self.situation.measures if one.end > now and one.start < end]

    def _during(self, measures: Sequence[ControlMeasure[int]]) -> Situation:
        return replace(self.situation, doors=doors_under(self.situation.doors, measures))

    def _simulator(self, measures: Sequence[ControlMeasure[int]]) -> Simulator:
        simulator = self.site_model.simulator(
            self.neighbours.samples,
            self._during(measures),
            self.timetable,
            low_detail=self.is_low_detail and not self._measures,
        )
        return staffed(simulator, self.site_model.space, measures)

    def under(self, measures: tuple[ControlMeasure[int], ...], threads: int) -> LayerForecast:
        """One member's run, with these measures in place of the situation's."""
        return replace(self, situation=replace(self.situation, measures=measures), max_members=1)(threads)

    def _summaries(
        self, present: InitialState, playback: "_PlaybackRecorder", threads: int
    ) -> Iterator[_Summary]:
        site_model = self.site_model
        samples = self.neighbours.samples
        now = self.current.people.time
        simulator = TimedSimulator(self._simulator, self._measures, now)
        world = simulator.at(0).world
        streams = streams_under(
            self.streams, site_model.origins, self.timetable, self.situation.doors, self._measures, now
        )
        initialiser = EnsembleInitialiser(
            samples=samples,
            blocked=self._blocked,
            routes=world.routes,
            timetable=self.timetable,
            entry_points=site_model.entry_points,
            settings=site_model.settings,
            seed=self.current.people.time % (2**31 - 1),
        )
        in_range = [horizon for horizon in self.horizons if horizon <= min(self._reach, MAX_HORIZON)]
        for members, horizons in self._runs(in_range):
            crowd = initialiser.crowd(present, streams, members, horizons[-1])
            spread_capacities(crowd, world)
            if self.situation.mode == Mode.EVACUATION:
                spread_reactions(crowd, site_model.space.settings.behaviours.evacuation, self.alarm_for)
            for horizon in horizons:
                if self.wants_playback and horizons[-1] == in_range[-1]:
                    playback.record(simulator, crowd, until=horizon, of=horizons[-1], threads=threads)
                simulator.advance(
                    crowd, round(horizon / site_model.settings.step) - crowd.step, threads=threads
                )
                yield self._summarise(crowd)

    @property
    def _reach(self) -> float:
        """Only the agents forecast an evacuation, so they follow it for as long as the budget pays for."""
        if self.situation.mode != Mode.EVACUATION:
            return self.reach
        people = MIN_SPREAD_MEMBERS * max(self.current.people.presence.sum(), _MIN_PEOPLE)
        steps = self.site_model.space.settings.forecast.budget / people
        return max(self.reach, float(steps * self.site_model.settings.step))

    def _runs(self, in_range: list[float]) -> Iterator[tuple[int, list[float]]]:
        """Each run's members and horizons. Once a run is down to one member, the longer ones are too."""
        for limit, group in groupby(in_range, lambda h: next(size for end, size in _RUNS if h <= end)):
            horizons = list(group)
            if (members := self._members(horizons[-1], min(limit, self.max_members))) == 1:
                yield members, in_range[in_range.index(horizons[0]) :]
                return
            yield members, horizons

    def _members(self, seconds: float, limit: int) -> int:
        """As many as the budget pays for. Only a huge surge gets fewer than the forecast beside it."""
        coming = sum(np.interp(seconds, AHEAD, stream.arrived) for stream in self.streams) / seconds
        inflow = max(self.usual_rate, coming / _MAX_SURGE_BUDGETS)
        people = max(self.current.people.presence.sum(), inflow * min(_STAY, seconds), _MIN_PEOPLE)
        people += _IDLE_COST * inflow * seconds
        steps = max(seconds / self.site_model.settings.step, _MIN_STEPS)
        fewest = MIN_SPREAD_MEMBERS if self.situation.mode == Mode.EVACUATION else 1
        return int(np.clip(self.site_model.space.settings.forecast.budget // (people * steps), fewest, limit))

    def _summarise(self, crowd: Crowd) -> _Summary:
        people = crowd.people
        states = crowd.states
        site_model = self.site_model
        references = states[REFERENCES]
        here = crowd.present()
        doors = len(site_model.origins.doors)
        entry = np.where(
            (people["status"] != ABSENT) & (references["arrives"] <= crowd.step), references["entry"], NONE
        )
        exit = np.where(people["goal"] == NO_GOAL, references["door"], people["goal"])
        passed = entry, np.where(people["status"] == LEFT, exit, NONE)
        through_doors = np.stack([_by_door(way, doors) for way in passed], axis=2)
        # A member that is not yet clear goes on at its mean rate, or the band would end at the horizon.
        at_that_rate = crowd.step * (
            1 + here.sum(axis=1) / (people["status"] == LEFT).sum(axis=1).clip(min=1)
        )
        cleared = np.where(here.any(axis=1), at_that_rate, states[OCCUPIED_UNTIL]) * site_model.settings.step
        is_cleared = np.array([here.any(axis=1).mean() < 0.5])
        now = people[:, : len(self.current.lag)]
        return _Summary(
            occupancy=counts(site_model.space.zones.count(people["x"], people["y"], here)),
            flows=counts(np.concatenate([through_doors, states[CROSSINGS]], axis=1).astype(float)),
            waits=amounts(site_model.coarse.services.waits(crowd).astype(float)),
            peak_density=amounts(states[PEAK]),
            time_to_clear=amounts(cleared[:, None]).where(is_cleared, Figures.unknown(1)),
            positions=now["x"].astype(float) + 1j * now["y"],
        )

    def paths(self, summaries: Sequence[_Summary] = ()) -> Paths | None:
        """From the learned regression, or from the members when the site is not as it was learned."""
        if self.predictor is None:
            return None
        people = self.current.people
        layout = self.site_model.space.layout
        rows = np.flatnonzero(people.seen)
        is_changed = self.situation.mode == Mode.EVACUATION or self._blocked.any()
        predicted, remains = self.predictor.paths(
            self.neighbours, self.current, rows, np.minimum(self.horizons, MAX_HORIZON)
        )
        for index, summary in enumerate(summaries if is_changed else ()):
            predicted[index:] = [
                geometric_median(points, np.ones(len(points))) for points in summary.positions.T[rows]
            ]
        predicted = separated(predicted, remains)
        x, y, storey = layout.plane.to_plan(*layout.onto_floor(predicted.real.copy(), predicted.imag.copy()))
        return Paths(ids=people.ids[rows], x=x, y=y, storey=storey)


def _leaders(people: People) -> Indices:
    """The row of the first of each person's group who is in sight, or their own."""
    leaders = np.arange(len(people.key))
    rows = np.flatnonzero((people.group != ALONE) & people.seen)
    _, first, group = np.unique(people.group[rows], return_index=True, return_inverse=True)
    leaders[rows] = rows[first][group]
    return leaders


def _by_door(origins: Integers, doors: int) -> Indices:
    """[member, door]: how many of each member's people have that door for their origin or exit."""
    member, slot = np.nonzero((origins >= 0) & (origins < doors))
    bins = np.bincount(member * doors + origins[member, slot], minlength=len(origins) * doors)
    return bins.reshape(len(origins), doors)


class _PlaybackRecorder:
    """Records where the ensemble's people are, every few seconds of a run, for the dashboard to play."""

    def __init__(self) -> None:
        self.frames: list[PlaybackFrame] = []

    def record(
        self, simulator: TimedSimulator, crowd: Crowd, *, until: float, of: float, threads: int
    ) -> None:
        """Advance `crowd` through the frames that are due in the first `until` seconds `of` its run."""
        step = simulator.settings.step
        intervals = int(np.clip(of // _FRAME_INTERVAL, 1, _MAX_INTERVALS))
        for ahead in np.linspace(0, of, intervals + 1)[len(self.frames) :].tolist():
            if ahead > until:
                return
            simulator.advance(crowd, round(ahead / step) - crowd.step, threads=threads)
            self.frames.append(_playback_frame(crowd, ahead))


def _playback_frame(crowd: Crowd, ahead: float) -> PlaybackFrame:
    here = crowd.present()
    x, y, vx, vy = (crowd.people[name][here] for name in ("x", "y", "vx", "vy"))
    sample = int(here[0].sum())
    slot = np.nonzero(here)[1].copy()
    return PlaybackFrame(ahead=ahead, weight=1 / len(here), sample=sample, slot=slot, x=x, y=y, vx=vx, vy=vy)
