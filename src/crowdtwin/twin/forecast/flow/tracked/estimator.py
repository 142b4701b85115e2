"""Learn a tracked site's flow model from its people, and freeze it for a forecast."""

from dataclasses import dataclass, replace
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np

from crowdtwin.base.state import StateDict, section, sections
from crowdtwin.ingest.observations import Numbers
from crowdtwin.ingest.times import DAY, NEVER, SECOND
from crowdtwin.twin.forecast.flow.controls import Control, door_controls
from crowdtwin.twin.forecast.flow.model import FlowModel
from crowdtwin.twin.forecast.flow.network import AGES, NONE, Cohorts, Demand, EntryFlow, Indices, Mask
from crowdtwin.twin.forecast.flow.tracked.calls import Calls
from crowdtwin.twin.forecast.flow.tracked.capacities import Capacities
from crowdtwin.twin.forecast.flow.tracked.destinations import STREET, Alternatives, Destinations
from crowdtwin.twin.forecast.flow.tracked.inflow import Inflow
from crowdtwin.twin.forecast.flow.tracked.regions import Kind, Regions
from crowdtwin.twin.forecast.flow.tracked.turns import TurnIndex, Turns, age_class, estimate_turns
from crowdtwin.twin.forecast.flow.tracked.visits import NO_VISITS, Look, Passages
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.people import People
from crowdtwin.twin.state.situation import Mode, Situation

# All chosen.
_INTERVAL = 1_500_000  # µs between two looks at the people, at the least
_LULL = 30 * SECOND  # without a look, after which
_SUDDEN_CROWD = 3  # people who appear together show that it was the sensors that were off
_LONGEST_LULL = 3 * DAY  # that can be put down to an empty site
_LULL_STEP = 180 * SECOND
_ENOUGH_VISITS = 5.0  # ended, at which an approach counts as half learned
_UNEXPLAINED = 0.01  # likelihood that is left to any destination, whatever someone has done so far


class FlowEstimator:
    def __init__(self, space: Space, memory: StateDict) -> None:
        self._regions = regions = Regions(space)
        self._alternatives = Alternatives(regions)
        entrances = self._alternatives.entrances
        link_of = {key: link for link, key in enumerate(regions.keys)}
        links = np.array([link_of.get(key, NONE) for key in memory.get("capacities.ids", ())], np.intp)
        self._turns = Turns(regions, section(memory, "turns"), links)
        self._capacities = Capacities(regions)
        self._capacities.load_state(section(memory, "capacities"))
        self._entrance_of = np.full(len(regions.door) + 1, NONE)  # [link, then NONE]
        self._entrance_of[entrances] = np.arange(len(entrances))
        remembered = self._entrance_of[links[memory["entrances"]]] if memory else links
        timezone = ZoneInfo(space.settings.timezone)
        self._inflow = Inflow(len(entrances), timezone, section(memory, "inflow"), remembered)
        is_outer = regions.kind == Kind.OUTER_DOOR
        doors, door_of = np.unique(np.array(regions.door, str)[is_outer], return_inverse=True)
        self._doors = tuple(doors.tolist())
        self._door_of = np.full(len(regions.door), NONE)  # [link]: index into `_doors`
        self._door_of[is_outer] = door_of
        self._calls = Calls(self._doors, section(memory, "calls"))
        self._visits = NO_VISITS
        self._looked_at = -NEVER

    def learn(self, people: People, situation: Situation, counts: Numbers, failed: Mask) -> None:
        """Called at each tick of the agent layer. `failed` marks the zones that a failed source saw."""
        now, since = people.time, self._looked_at
        if now - since < _INTERVAL:
            return
        self._looked_at = now
        regions, calls = self._regions, self._calls
        calls.follow(now / SECOND, situation.schedule)
        is_calling = self._by_link(calls.is_calling)
        look = Look(self._visits, people, counts, regions, self._is_idle())
        self._visits = look.visits
        passages = look.passages
        self._capacities.add(now / SECOND, passages.link, passages.was_slow)
        was_off = now - since > _LULL and len(passages.link) >= _SUDDEN_CROWD
        if situation.mode is Mode.EVACUATION or was_off or now - since > _LONGEST_LULL:
            return
        is_blind = (
            np.append(failed @ regions.zones > 0, False)
            if failed.any()
            else np.zeros(regions.count + 1, bool)
        )
        is_seen = ~(is_blind[regions.source] | is_blind[regions.target])
        self._learn_turns(passages, is_seen)
        entrances = self._alternatives.entrances
        if is_calling.any():
            self._learn_calls(now, (now - since) / SECOND, passages)
        calls.count_exits(self._door_of[look.exits])
        if situation.mode is not Mode.CLOSED:
            is_usual = (is_seen & ~is_calling)[entrances]
            if situation.doors and self._is_closed(situation)[entrances].any():
                is_usual &= ~self._is_closed(situation)[entrances]
            while now - since > _LULL:
                until = min(since + _LULL_STEP, now - _LULL)
                self._inflow.add(until, (until - since) / SECOND, np.zeros(len(entrances)), is_usual)
                since = until
            counted = np.bincount(passages.link, minlength=len(regions.door))[entrances].astype(float)
            self._inflow.add(now, (now - since) / SECOND, counted, is_usual)

    def estimate(
        self, people: People, situation: Situation, counts: Numbers, duration: float
    ) -> "FlowEstimate":
        """Freeze what is known for forecasts of up to `duration` s. `counts` [zone] is NaN where unknown."""
        regions, calls = self._regions, self._calls
        now = people.time / SECOND
        under_way = Look(self._visits, people, counts, regions, self._is_idle()).visits
        visits = np.concatenate([under_way.seen, under_way.unseen])
        is_timetabled = calls.is_timetabled
        timetabled = np.flatnonzero(is_timetabled)
        destination_of = np.append(is_timetabled.cumsum() * is_timetabled, STREET)[self._door_of]
        times, arrived, error = self._inflow.forecast(people.time, duration)
        admits = situation.mode not in (Mode.CLOSED, Mode.EVACUATION)
        entries = [
            (np.flatnonzero(self._door_of[self._alternatives.entrances] == door), flow)
            for door, flow in calls.flows(now, duration, situation.schedule)
        ]
        capacity, capacity_error = self._capacities.estimate()
        return FlowEstimate(
            regions=regions,
            index=self._turns.index,
            alternatives=self._alternatives,
            ended=self._turns.ended.copy(),
            destination_of=destination_of,
            capacity=capacity,
            capacity_error=capacity_error,
            is_queued=self._capacities.is_queued | self._is_closed(situation),
            visits=visits,
            ages=(now - visits["since"]).clip(min=0),
            missed=np.array([calls.missed(door, visits["since"], now) for door in timetabled]),
            counts=counts,
            times=times,
            arrived=arrived * admits,
            error=error,
            entries=[(at, replace(flow, people=flow.people * admits)) for at, flow in entries],
            controls=tuple(door_controls(regions.door_states(situation.doors))),
        )

    def state_dict(self) -> StateDict:
        parts = sections(
            turns=self._turns.state_dict(),
            capacities=self._capacities.state_dict(),
            inflow=self._inflow.state_dict(),
            calls=self._calls.state_dict(),
        )
        return {**parts, "entrances": self._alternatives.entrances}

    def _learn_turns(self, passages: Passages, is_seen: Mask) -> None:
        whole = np.flatnonzero((passages.before != NONE) & is_seen[passages.link])
        if len(whole):
            link = passages.link[whole]
            queueing = passages.delay[whole] * self._capacities.is_queued[link]
            self._turns.add(passages.before[whole], link, passages.stay[whole] - queueing)

    def _learn_calls(self, now: int, seconds: float, passages: Passages) -> None:
        door = self._door_of[passages.link]
        inward = self._regions.inward[passages.link]
        at = self._door_of[self._alternatives.entrances]
        usual = np.bincount(at + 1, self._inflow.usual(now) * seconds, len(self._doors) + 1)[1:]
        self._calls.add(now / SECOND, door[inward], door[~inward], passages.stay[~inward], usual)

    def _by_link(self, by_door: Mask) -> Mask:
        marked: Mask = np.append(by_door, False)[self._door_of]
        return marked

    def _is_idle(self) -> Mask:
        """[link]: timetabled doors between their entries."""
        return self._by_link(self._calls.is_timetabled & ~self._calls.is_calling)

    def _is_closed(self, situation: Situation) -> Mask:
        regions = self._regions
        closed = np.zeros(len(regions.door), bool)
        for door, state in situation.doors.items():
            links = regions.links_of.get(door, [])
            closed[links] = np.where(regions.inward[links], not state.lets_in, not state.lets_out)
        return closed


@dataclass(frozen=True, kw_only=True)
class FlowEstimate:
    """Frozen copies of what the estimator knows. The work of making a model of them is left to the job."""

    regions: Regions
    index: TurnIndex
    alternatives: Alternatives
    ended: Numbers
    destination_of: Indices  # [link]
    capacity: Numbers
    capacity_error: Numbers
    is_queued: Mask  # [link], or closed
    visits: np.ndarray
    ages: Numbers  # [visit]
    missed: Numbers  # [timetabled door, visit]: the chance of still waiting for it
    counts: Numbers  # [zone]
    times: Numbers
    arrived: Numbers  # [entrance, time]
    error: Numbers
    entries: list[tuple[Indices, EntryFlow]]  # with the entrances of their door
    controls: tuple[Control, ...]  # the doors as they are

    def model(self, duration: float) -> FlowModel:
        return FlowModel(self.destinations.network, self._cohorts, self._demand, duration)

    @cached_property
    def learned(self) -> float:
        """From 0 to 1: how far the visits under way, and so the site, are like visits that were seen to end."""
        ended = self.index.pooled(self.index.by_approach(self.ended.sum(axis=1)))
        seen = ended[self._approach] if len(self.visits) else ended.max(keepdims=True)
        return float(np.mean(seen / (seen + _ENOUGH_VISITS)))

    @cached_property
    def destinations(self) -> Destinations:
        under_way = np.zeros((len(self.index.way_in), len(AGES)))
        np.add.at(under_way, (self._approach, age_class(self._free_ages)), self.visits["is_whole"])
        return Destinations(
            regions=self.regions,
            index=self.index,
            alternatives=self.alternatives,
            turns=estimate_turns(
                self.regions, self.index, self.ended, under_way, self.destination_of != STREET
            ),
            destination_of=self.destination_of,
            capacity=self.capacity,
            capacity_error=self.capacity_error,
        )

    @cached_property
    def bound_for(self) -> Numbers:
        """[visit, destination]: by the way each person came, their stay so far, and the entries they let go."""
        destinations = self.destinations
        stages = destinations.stage(self._approach[:, None], np.arange(destinations.count))
        age = age_class(self._free_ages)[:, None]
        likelihood = destinations.network.stages.survival[stages, (age - 1).clip(min=0)]
        if len(self.missed):
            likelihood[:, 1:] = np.where(self._held_stage[:, 1:] != NONE, self.missed.T, likelihood[:, 1:])
        chances = destinations.chances[self._approach] * (likelihood + _UNEXPLAINED)
        normalised: Numbers = chances / chances.sum(axis=1, keepdims=True)
        return normalised

    @cached_property
    def _approach(self) -> Indices:
        return self.index.approach_of[self.visits["link"]]

    @cached_property
    def _free_ages(self) -> Numbers:
        """[visit]: the age less the time lost so far, for those who are mostly bound for a queue."""
        taken = self.ended.sum(axis=1)
        queued = self.index.by_approach(taken * self.is_queued[self.index.link])
        is_queueing = queued > self.index.by_approach(taken) / 2
        return (self.ages - self.visits["delay"] * is_queueing[self._approach]).clip(min=0)

    @cached_property
    def _held_stage(self) -> Indices:
        """[visit, destination]: where they would be waiting in their region, or NONE."""
        stages = self.destinations.network.stages
        held = np.full((self.regions.count, self.destinations.count), NONE)
        held[stages.region[stages.is_held], stages.destination[stages.is_held]] = np.flatnonzero(
            stages.is_held
        )
        return held[self.visits["region"]]

    @cached_property
    def _cohorts(self) -> Cohorts:
        """The visits under way, scaled to the zones' counts and gathered by stage and age."""
        destinations, regions = self.destinations, self.regions
        followed = np.bincount(self.visits["region"], minlength=regions.count).astype(float)
        people = regions.fitted(followed, self.counts)
        stage = destinations.stage(self._approach[:, None], np.arange(destinations.count))
        stage = np.where(self._held_stage != NONE, self._held_stage, stage)
        weight = self.bound_for * (people / np.maximum(followed, 1))[self.visits["region"], None]
        ages = np.broadcast_to(self._free_ages[:, None], stage.shape)[weight > 0]
        keys, cohort = np.unique(stage[weight > 0] * len(AGES) + age_class(ages), return_inverse=True)
        sizes = np.bincount(cohort, weight[weight > 0])
        # People whom only counters know of are taken to have appeared there.
        unseen = np.flatnonzero((followed == 0) & (people > 0))
        return Cohorts(
            stage=np.append(keys // len(AGES), self.index.approach_of[regions.appearance[unseen]]),
            age=np.append(np.bincount(cohort, ages * weight[weight > 0]) / sizes, np.zeros(len(unseen))),
            people=np.append(sizes, people[unseen]),
        )

    @cached_property
    def _demand(self) -> Demand:
        destinations = self.destinations
        approaches = self.index.approach_of[self.alternatives.entrances]
        chances = destinations.chances[approaches]
        stages = destinations.entrance_stage(
            np.arange(len(approaches))[:, None], np.arange(destinations.count)
        )
        used = self.index.by_approach(self.ended.sum(axis=1))[approaches] + 1
        entries = []
        for at, flow in self.entries:
            mix = chances[at] * used[at, None] / used[at].sum()
            releases = destinations.held_stages(int(self.destination_of[self.alternatives.entrances[at[0]]]))
            entries.append(
                replace(flow, stages=stages[at].ravel(), people=flow.people * mix.ravel(), releases=releases)
            )
        comes = chances * self.arrived[:, -1:] > 0
        return Demand(
            stages=stages[comes],
            times=self.times,
            arrived=(chances[..., None] * self.arrived[:, None])[comes],
            error=self.error,
            entries=tuple(entries),
        )
