"""Search the levers, their strength and their timing, for the least cost that `trials` gives.

A *plan* is a few *phases*, each a rung of a ladder from one round time to another. Each lever that helps is
first used alone, from the latest start that keeps its benefit. Pattern search (Hooke and Jeeves 1961) then
moves strengths and times for as long as the cost falls. While danger is left, a phase is added against the
worst of it: another lever, or a second rate that lets a queue through. A plan that has been offered or taken
is the start of the next search, which so takes few runs.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, product
from math import inf
from typing import NamedTuple

from crowdtwin.ingest.times import MINUTE, SECOND, microseconds
from crowdtwin.twin.advice.levers import Ladder
from crowdtwin.twin.advice.trials import LeverTrial, Measures, Trials
from crowdtwin.twin.advice.ways import Ways
from crowdtwin.twin.site.settings.levers import Lever
from crowdtwin.twin.state.measures import ControlMeasure

# All chosen.
_MAX_RUNS = 400  # of the flow model for one zone, after which no plan is refined
_MAX_LADDERS = 6  # that are timed for one zone: those that help most
_MAX_PHASES = 4
_LEAST_RELIEF = 0.25  # of the load, for a plan to count as helping
_LEAST_GAIN = 30.0  # person-seconds, for a move to count
_SMALL_DANGER = 1800.0  # person-seconds of cost, which are not worth another phase
_CLOSE = 1.05
_SHORTEST = MINUTE // 2  # of a phase
_SEEDS = (0.0, 0.25, 0.5)  # shares of the usual flow with which a door is first tried
_CUTS = (0.0, 0.5)  # likewise, where it is added to a plan
_RELEASES = (1.0, 1.3, 1.8)  # likewise, after an earlier phase


class Phase(NamedTuple):
    ladder: Ladder
    rung: int
    start: int
    end: int

    @property
    def lever(self) -> Lever:
        return self.ladder.rungs[self.rung].lever


Plan = tuple[Phase, ...]  # those of one ladder are together, in order of time


class LeverSearch:
    """For the zone of `trials`."""

    def __init__(self, trials: Trials, ways: Ways, ladders: Sequence[Ladder]) -> None:
        self._trials = trials
        self._ways = ways
        self._ladders = ladders
        self._step = MINUTE if trials.duration * SECOND <= 30 * MINUTE else 5 * MINUTE
        self._horizon = self._shifted(trials.now + microseconds(trials.duration), 1)

    def earliest(self, measure: ControlMeasure[int]) -> int:
        """When a measure could be in place."""
        levers = (rung.lever for one in self._ladders if measure.at in one.places for rung in one.rungs)
        own = {lever for lever in levers if lever.kind == measure.kind}
        return min(map(self._earliest, own), default=self._trials.now + microseconds(Lever.setup))

    def retried(self, measures: Measures) -> LeverTrial | None:
        """Measures that were advised before, started as soon as they now can be. None if it is too late."""
        moved = tuple(replace(one, start=max(one.start, self.earliest(one))) for one in measures)
        if any(one.start >= one.end for one in moved) or self._ways.blocks_a_way_out(moved):
            return None
        return self._trials.of(moved)

    def refined(self, measures: Measures) -> LeverTrial | None:
        """The best plan near to these measures, if it helps."""
        trial = self._trial(self._improved(self._plan_of(measures), self._ladders))
        return trial if trial and self._helps(trial) else None

    def best(self) -> list[LeverTrial]:
        """A plan for each lever that helps. Those that are enough, if any are, and the cheapest first."""
        trials = self._trials
        peak = self._after(trials.worst_spell(trials.baseline)[1])
        most = (1 - _LEAST_RELIEF / 2) * trials.baseline.load
        for end in (peak, self._horizon):  # where people stay on, ending at the peak would only put it off
            widest = {one: self._widest(one, len(one.rungs) - 1, end) for one in self._ladders}
            if any(self._load(plan) < most for plan in widest.values()):
                break
        by_load = sorted(widest, key=lambda one: self._load(widest[one]))
        useful = [one for one in by_load[:_MAX_LADDERS] if self._load(widest[one]) < most]
        seeds = (self._seed(ladder, end) for ladder in useful)
        found = [self._trial(self._improved(seed, by_load)) for seed in sorted(seeds, key=self._cost)]
        helpful = [one for one in found if one and self._helps(one)]
        helpful.sort(key=lambda one: one.cost)
        by_places: dict[frozenset[str], LeverTrial] = {}
        for trial in [one for one in helpful if one.is_enough] or helpful:
            by_places.setdefault(frozenset(one.at for one in trial.measures), trial)
        return list(by_places.values())

    def earliest_lift(self) -> tuple[int, LeverTrial]:
        """The first time at which lifting the measures that were taken adds no danger, and that trial."""
        trials = self._trials
        taken = trials.present.measures

        def until(time: int) -> LeverTrial:
            cut = (replace(one, end=min(one.end, time)) for one in taken)
            return trials.of(tuple(one for one in cut if one.end > max(one.start, trials.now)))

        end = max((one.end for one in taken), default=trials.now)
        most = _CLOSE * trials.present.danger + _SMALL_DANGER
        times = [trials.now, *range(self._shifted(trials.now + _SHORTEST, 1), end, self._step)]
        first = bisect_left(times, True, key=lambda time: until(time).is_safe and until(time).danger <= most)
        time = [*times, end][first]
        return time, until(time)

    def postponed(self, trial: LeverTrial, until: int) -> LeverTrial:
        """The measures that were taken up to a time, and from then on those of `trial`."""
        before = (replace(one, end=min(one.end, until)) for one in self._trials.present.measures)
        after = (replace(one, start=max(one.start, until)) for one in trial.measures)
        return self._trials.of(tuple(one for one in (*before, *after) if one.end > one.start))

    def _helps(self, trial: LeverTrial) -> bool:
        """Whether it is worth its cost, and lowers both the load and what is yet to be added to the peak."""
        trials = self._trials
        baseline = trials.baseline
        floor = max(trials.limits[trials.zone], baseline.counts[trials.is_aimed_at, trials.zone][0])
        relieves = trial.load <= (1 - _LEAST_RELIEF) * baseline.load
        relieves &= trial.peak <= max(floor, floor + (1 - _LEAST_RELIEF) * (baseline.peak - floor)) + 0.5
        return bool(trial.measures and trial.is_safe and relieves and trial.cost < baseline.cost)

    def _widest(self, ladder: Ladder, rung: int, end: int) -> Plan:
        """From as soon as can be until `end`, or for as long before that as the lever can be kept up."""
        lever = ladder.rungs[rung].lever
        start = self._earliest(lever)
        end = max(end, self._shifted(start + _SHORTEST, 1), self._short_staffed_until(ladder))
        if lever.longest is not None:
            start = max(start, end - microseconds(lever.longest))
        return (Phase(ladder, rung, start, end),)

    def _seed(self, ladder: Ladder, end: int) -> Plan:
        """The harm that it does is left to the phases that will be added."""
        plans = (self._latest(ladder, rung, end) for rung in dict.fromkeys(map(ladder.near, _SEEDS)))
        return min(plans, key=lambda plan: t.load + t.disruption if (t := self._trial(plan)) else inf)

    def _latest(self, ladder: Ladder, rung: int, end: int) -> Plan:
        (phase,) = widest = self._widest(ladder, rung, end)
        later = range(self._shifted(phase.start, 1), phase.end, self._step)
        plans = [widest, *((phase._replace(start=start),) for start in later)]
        most = _CLOSE * self._load(widest) + _SMALL_DANGER
        return plans[bisect_left(plans, True, lo=1, key=lambda plan: self._load(plan) > most) - 1]

    def _improved(self, plan: Plan, ladders: Sequence[Ladder]) -> Plan:
        """A plan that does harm is either weakened first, or kept as strong and given more phases."""
        weakened = self._repaired(self._descended(plan), ladders)
        trial = self._trial(weakened)
        if trial and trial.is_safe and trial.is_enough:
            return weakened
        return min(weakened, self._descended(self._repaired(plan, ladders)), key=self._cost)

    def _descended(self, plan: Plan) -> Plan:
        """Repeat each move that lowers the cost, until none does."""
        has_moved = True
        while has_moved:
            has_moved = False
            for index in reversed(range(len(plan))):
                if self._cost(rest := plan[:index] + plan[index + 1 :]) < self._cost(plan) and rest:
                    plan = rest
                    continue
                for move in _MOVES:
                    while self._trials.runs < _MAX_RUNS:
                        moved = self._moved(plan, index, *move)
                        if not self._cost(moved) < self._cost(plan) - _LEAST_GAIN:
                            break
                        plan = moved
                        has_moved = True
        return plan

    def _moved(self, plan: Plan, index: int, rungs: int, start: int, end: int) -> Plan:
        """A phase, moved by so many steps. Those that adjoin it on its ladder go on doing so."""
        old = plan[index]
        rung = min(max(old.rung + rungs, 0), len(old.ladder.rungs) - 1)
        earliest = self._earliest(old.ladder.rungs[rung].lever)
        if old.start <= self._trials.now and self._trials.present.measures:
            start = 0  # a queue would come through a short gap all at once
        new = Phase(
            old.ladder,
            rung,
            max(self._shifted(old.start, start), earliest),
            min(self._shifted(old.end, end), self._horizon),
        )

        def adjusted(other: Phase) -> Phase:
            if other.ladder is old.ladder and other.end == old.start:
                return other._replace(end=new.start)
            if other.ladder is old.ladder and other.start == old.end:
                return other._replace(start=new.end)
            return other

        return tuple(new if at == index else adjusted(other) for at, other in enumerate(plan))

    def _repaired(self, plan: Plan, ladders: Sequence[Ladder]) -> Plan:
        while len(plan) < _MAX_PHASES and self._trials.runs < _MAX_RUNS:
            trial = self._trial(plan)
            if trial is None or (trial.danger < _SMALL_DANGER and trial.is_safe):
                break
            longer = min(self._additions(plan, trial, ladders), key=self._cost, default=plan)
            if self._cost(longer) >= trial.cost:
                break
            longer = self._descended(longer)
            if trial.is_safe and self._cost(longer) > trial.cost / _CLOSE - _SMALL_DANGER:
                break
            plan = longer
        return plan

    def _additions(self, plan: Plan, trial: LeverTrial, ladders: Sequence[Ladder]) -> Iterator[Plan]:
        """The plan with one more phase, which lasts to the peak of the worst spell, or throughout."""
        onset, peak = self._trials.worst_spell(trial)
        end = self._after(peak)
        for ladder in ladders[: 2 * _MAX_LADDERS]:
            own = [index for index, phase in enumerate(plan) if phase.ladder is ladder]
            if own:
                after = own[-1] + 1
                start = plan[after - 1].end
                ends = min(max(end, self._shifted(start, 1)), self._horizon), self._horizon
                for share, until in product(_RELEASES, ends):
                    yield (*plan[:after], Phase(ladder, ladder.near(share), start, until), *plan[after:])
                continue
            for cut in _CUTS:
                (widest,) = self._widest(ladder, ladder.near(cut), end)
                for steps in (-1, -2):
                    start = max(self._shifted(self._after(onset), steps), widest.start)
                    yield (*plan, widest._replace(start=start))

    def _plan_of(self, measures: Measures) -> Plan:
        plan = []
        for ladder in self._ladders:
            own = sorted((one for one in measures if one.at in ladder.places), key=lambda one: one.start)
            for (start, end), together in groupby(own, lambda one: (one.start, one.end)):
                setting = list(together)
                rung = ladder.like(setting) if len(setting) == len(ladder.places) else None
                if rung is not None:
                    start = max(start, self._earliest(ladder.rungs[rung].lever))
                    plan.append(Phase(ladder, rung, start, end))
        return tuple(phase for phase in plan if phase.end > phase.start)

    def _cost(self, plan: Plan) -> float:
        return trial.cost if (trial := self._trial(plan)) else inf

    def _load(self, plan: Plan) -> float:
        return trial.load if (trial := self._trial(plan)) else inf

    def _trial(self, plan: Plan) -> LeverTrial | None:
        """None for a plan that staff cannot keep to, or must not."""
        now = self._trials.now
        merged: list[Phase] = []
        for index, phase in enumerate(plan):
            places = set(phase.ladder.places)
            free_from = max((one.end for one in plan[:index] if places & set(one.ladder.places)), default=now)
            is_brief = phase.end - phase.start < (_SHORTEST if phase.start > now else 1)
            if is_brief or phase.start < free_from or self._is_too_long(plan, phase):
                return None
            is_last = all(one.ladder is not phase.ladder for one in plan[index + 1 :])
            if is_last and phase.end < self._short_staffed_until(phase.ladder):
                return None
            goes_on = merged and merged[-1][:2] == phase[:2] and merged[-1].end == phase.start
            merged.append(phase._replace(start=merged.pop().start) if goes_on else phase)
        measures = [one.during(p.start, p.end) for p in merged for one in p.ladder.rungs[p.rung].setting]
        return None if self._ways.blocks_a_way_out(measures) else self._trials.of(tuple(measures))

    def _short_staffed_until(self, ladder: Ladder) -> int:
        """A measure ends the one that it replaces, so extra desks must last while others are shut."""
        shut = (one.end for one in self._trials.others if one.desks is not None and one.at in ladder.places)
        return min(max(shut, default=0), self._horizon)

    def _is_too_long(self, plan: Plan, phase: Phase) -> bool:
        """Whether its lever is kept up for longer than it may be, with the time that it has been already."""
        lever = phase.lever
        if lever.longest is None:
            return False
        spans = [(one.start, one.end) for one in plan if one.lever is lever]
        past = (one for one in self._trials.others if (one.kind, one.at) == (lever.kind, lever.places[0]))
        since = phase.start
        for start, end in sorted([*spans, *((one.start, one.end) for one in past)], reverse=True):
            if start < since <= end + _SHORTEST:
                since = start
        return phase.end - since > microseconds(lever.longest)

    def _earliest(self, lever: Lever) -> int:
        """Staff who are at a place already need no time to set up."""
        trials = self._trials
        staffed = (max(one.start, trials.now) for one in trials.present.measures if one.at in lever.places)
        return min((trials.now + microseconds(lever.setup), *staffed))

    def _after(self, seconds: float) -> int:
        """The first round time from so many seconds ahead."""
        return min(self._shifted(self._trials.now + microseconds(seconds) - 1, 1), self._horizon)

    def _shifted(self, time: int, steps: int) -> int:
        """So many round times of day later: minutes, or fives in a long look-ahead."""
        if steps > 0:
            return (time // self._step + steps) * self._step
        return (-(-time // self._step) + steps) * self._step if steps else time


# Steps of a phase's rung, start and end. A stronger measure can start later.
_MOVES = [
    (sign * rung, sign * start, sign * end)
    for rung, start, end in ((0, 0, 1), (0, 1, 0), (1, 0, 0), (2, 1, 0), (0, 1, 1))
    for sign in (-1, 1)
]
