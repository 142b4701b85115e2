"""Search the levers, their strength and their timing.

Each lever is tried at a few strengths, from the earliest start to the end of the look-ahead. If that helps,
bisection finds the latest start and then the earliest end that keep the benefit. Where a door's queue would
do harm by coming all at once, a second and higher rate follows until it has gone. If the best lever is not
enough by itself, or does harm, it is combined with each of the others. Of the trials that harm no other zone
and come close to the least excess, the least disruptive come first.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice

import numpy as np

from crowdtwin.ingest.times import MINUTE, SECOND, microseconds
from crowdtwin.twin.advice.trials import NEGLIGIBLE, LeverTrial, Measures, Trials
from crowdtwin.twin.advice.ways import Ways
from crowdtwin.twin.site.schema import SiteFile
from crowdtwin.twin.site.settings.levers import Lever, MeasureKind
from crowdtwin.twin.state.measures import Intervention, lifted

# All chosen.
_METERED = (0.75, 0.5, 0.25)  # shares of the usual flow
_RELEASES = (1.6, 1.3, 1.1, 0.9, 0.7)
_DIVERTED = (0.25, 0.5, 0.75, 1.0)  # shares of the most
_DEFAULT_PLACES = 5  # groups of doors that are assumed to be levers
_MAX_LEVERS = 12  # that are timed for one zone: those that help most
_LEAST_RELIEF = 0.25  # of the excess, for a lever to count as helping
_CLOSE = 1.05
_NEARLY = 0.05  # of the excess without measures, by which an option may fall short of the best
_LOYALTY = 0.7  # factor on the disruption of what was advised before

Setting = tuple[Intervention, ...]
Score = Callable[[LeverTrial], float]


class LeverSearch:
    """For the zone of `trials`. `staffed` has the desks of each service point now."""

    def __init__(self, trials: Trials, ways: Ways, settings: SiteFile, staffed: Mapping[str, int]) -> None:
        self._trials = trials
        self._ways = ways
        self._never = settings.never
        self._staffed = staffed
        self._levers = list(self._default_levers() if settings.levers is None else settings.levers)

    def setup(self, measure: Intervention) -> int:
        """µs that a measure takes to put in place."""
        own = (one for one in self._levers if one.kind == measure.kind and measure.at in one.places)
        return microseconds(min((one.setup for one in own), default=Lever.setup))

    def retried(self, measures: Measures) -> LeverTrial | None:
        """Measures that were advised before, started as soon as they now can be. None if it is too late."""
        now = self._trials.now
        moved = tuple(replace(one, start=max(one.start, now + self.setup(one))) for one in measures)
        if any(one.start >= one.end for one in moved) or not self._is_allowed(moved):
            return None
        return self._trials.designed(moved)

    def best(self, earlier: Sequence[LeverTrial]) -> Iterator[LeverTrial]:
        """One trial for each lever worth offering, least disruptive first. `earlier` ones are preferred."""
        trials = self._trials
        found = list(self._timed_levers(trials.baseline, lambda trial: trial.excess))
        first = min(
            found, key=lambda one: (not trials.is_enough(one) and one.excess, one.disruption), default=None
        )
        if first and not (first.is_safe and trials.is_enough(first)):
            # A second lever that is never lifted only puts the harm off beyond the look-ahead.
            horizon = trials.now + microseconds(trials.duration)
            combined = self._timed_levers(first, lambda trial: trial.excess + trial.harm)
            found += [one for one in combined if one.measures[-1].end < horizon]
        most = (1 - _LEAST_RELIEF) * trials.baseline.excess
        helpful = [one for one in (*earlier, *found) if one.is_safe and one.excess <= most]
        kept = [one.measures for one in earlier]
        helpful.sort(key=lambda one: one.disruption * (_LOYALTY if one.measures in kept else 1))
        offered: list[set[str]] = []
        while helpful:
            good = [one for one in helpful if trials.is_enough(one)]
            if not good:
                least = min(one.excess for one in helpful) + _NEARLY * trials.baseline.excess
                good = [one for one in helpful if one.excess <= least]
            trial = good[0]
            helpful = [one for one in helpful if one is not trial]
            places = {one.at for one in trial.measures}
            if places not in offered and trials.is_safe_throughout(trial.measures):
                offered.append(places)
                helpful = good[1:]
                yield trial

    def earliest_lift(self, places: set[str], end: int) -> int:
        """The first time, from now to `end`, at which lifting the measures at `places` does no harm."""
        trials = self._trials

        def is_harmless(time: int) -> bool:
            in_force = trials.in_force
            for place in places:
                in_force = lifted(in_force, place, time)
            trial = trials.designed((), in_force)
            return trial.is_safe and trial.excess <= _close_to(trials.baseline.excess)

        times = [trials.now, *self._minutes(trials.now + MINUTE // 2, end)]
        return [*times, end][bisect_left(times, True, key=is_harmless)]

    def _timed_levers(self, base: LeverTrial, score: Score) -> Iterator[LeverTrial]:
        """`base` with each other lever that lowers its score."""
        used = {one.at for one in base.measures}
        screened = []
        for lever in self._levers:
            settings = [] if used & set(lever.places) else self._settings(lever)
            allowed = [one for one in settings if self._is_allowed((*base.measures, *one))]
            if allowed and (span := self._span(lever)):
                strongest = score(self._with(base, allowed[-1], *span))
                screened.append((strongest, lever, allowed, span))
        screened.sort(key=lambda one: one[0])
        most = (1 - _LEAST_RELIEF) * score(base)
        for strongest, lever, allowed, span in screened[:_MAX_LEVERS]:
            for setting in allowed if strongest <= most else ():
                goal = score(self._with(base, setting, *span))
                if goal <= min(most, strongest + score(base) / 2):
                    yield from self._timed(base, lever, setting, span, score, _close_to(goal))

    def _timed(
        self,
        base: LeverTrial,
        lever: Lever,
        setting: Setting,
        span: tuple[int, int],
        score: Score,
        goal: float,
    ) -> Iterator[LeverTrial]:
        """The shortest use of a setting that meets the goal; and if that does harm, safer ones."""
        trial = cache(lambda start, end: self._with(base, setting, start, end))
        earliest, latest = span
        starts = [earliest, *self._minutes(earliest + MINUTE // 4, latest - MINUTE + 1)]
        start = starts[bisect_left(starts, True, lo=1, key=lambda at: score(trial(at, latest)) > goal) - 1]
        end = self._first(start, latest, lambda at: score(trial(start, at)) <= goal)
        yield (shortest := trial(start, end))
        if shortest.is_safe:
            return
        for release in self._releases(lever) if end < latest else ():
            eased = cache(partial(self._with, shortest, release, end))
            if _rate(release) > _rate(setting) and eased(latest).is_safe:
                yield eased(self._first(end, latest, lambda at, eased=eased: eased(at).is_safe))
                return
        ends = self._minutes(start + MINUTE, end)
        if safe := bisect_left(ends, True, key=lambda at: not trial(start, at).is_safe):
            yield trial(start, ends[safe - 1])

    def _first(self, start: int, latest: int, is_met: Callable[..., bool]) -> int:
        """The earliest end of something that begins at `start`, by which a condition is met."""
        ends = self._minutes(start + MINUTE, latest)
        return [*ends, latest][bisect_left(ends, True, key=is_met)]

    def _releases(self, lever: Lever) -> list[Setting]:
        """Rates at which a held or metered door lets its queue through, if staff can meter that door."""
        if lever.kind not in (MeasureKind.METER, MeasureKind.HOLD):
            return []
        way = MeasureKind.METER, lever.places, lever.direction
        meters = (one for one in self._levers if (one.kind, one.places, one.direction) == way)
        return [rate for one in meters for rate in self._metered(one, _RELEASES) if self._is_allowed(rate)]

    def _with(self, base: LeverTrial, setting: Setting, start: int, end: int) -> LeverTrial:
        return self._trials.designed((*base.measures, *(one.during(start, end) for one in setting)))

    def _span(self, lever: Lever) -> tuple[int, int] | None:
        """The widest use of a lever. One that cannot be kept up for long is placed just before the peak."""
        trials = self._trials
        start = trials.now + microseconds(lever.setup)
        end = (trials.now + microseconds(trials.duration)) // MINUTE * MINUTE + MINUTE
        if lever.longest is not None:
            peak = trials.now + microseconds(trials.baseline.run.times[trials.peak_step])
            start = max(start, (peak - microseconds(lever.longest)) // MINUTE * MINUTE)
            end = min(end, start + microseconds(lever.longest))
        return (start, end) if end - start >= MINUTE else None

    def _minutes(self, start: int, end: int) -> list[int]:
        """Round times of day from `start` and before `end`: minutes, or fives in a long look-ahead."""
        step = MINUTE if self._trials.duration * SECOND <= 30 * MINUTE else 5 * MINUTE
        return list(range(-(-start // step) * step, end, step))

    def _settings(self, lever: Lever) -> list[Setting]:
        """From the weakest to the strongest."""
        places = lever.places
        plain = [Intervention(kind=lever.kind, at=place, direction=lever.direction) for place in places]
        match lever.kind:
            case MeasureKind.METER:
                return self._metered(lever, _METERED)
            case MeasureKind.DIVERT:
                shares = (round(part * (lever.share or 1), 2) for part in _DIVERTED)
                return [tuple(replace(one, share=share, to=lever.to) for one in plain) for share in shares]
            case MeasureKind.DESKS:
                fewest = max(self._staffed[place] for place in places) + 1
                counts = np.unique(np.linspace(fewest, lever.desks or 0, 3).round().astype(int)).tolist()
                more = counts if fewest <= (lever.desks or 0) else []
                return [tuple(replace(one, desks=desks) for one in plain) for desks in more]
        return [tuple(plain)]

    def _metered(self, lever: Lever, shares: Sequence[float]) -> list[Setting]:
        """At the lever's rates, or else at `shares` of the flow. Its doors share them as they do the flow."""
        ways = [Intervention(kind=lever.kind, at=place, direction=lever.direction) for place in lever.places]
        flows = np.array([self._per_minute(way) for way in ways]) + 1e-9
        rates = sorted(lever.rates, reverse=True) or [share * flows.sum() for share in shares]
        splits = (np.maximum(rate * flows / flows.sum(), 1).tolist() for rate in rates)
        rounded = (
            tuple(round(rate) if lever.rates else _round_rate(rate) for rate in split) for split in splits
        )
        return [
            tuple(replace(way, per_minute=rate) for way, rate in zip(ways, split, strict=True))
            for split in dict.fromkeys(rounded)
        ]

    def _per_minute(self, way: Intervention) -> float:
        """The flow through a door without new measures, from now to the zone's peak."""
        run = self._trials.baseline.run
        step = max(self._trials.peak_step, len(run.times) // 5)
        links = self._ways.links_of(way.at, way.direction)
        return float(run.passed[step, links].sum() / run.times[step] * 60)

    def _is_allowed(self, measures: Sequence[Intervention]) -> bool:
        is_forbidden = any(rule.forbids(one.kind, one.at) for rule in self._never for one in measures)
        return not (is_forbidden or self._ways.blocks_a_way_out(measures))

    def _default_levers(self) -> Iterator[Lever]:
        is_used = self._trials.baseline.run.passed[-1] >= 1
        for doors, direction in islice(self._ways.leading_to(self._trials.zone, is_used), _DEFAULT_PLACES):
            for kind in (MeasureKind.METER, MeasureKind.HOLD):
                free = tuple(
                    door for door in doors if not any(one.forbids(kind, door) for one in self._never)
                )
                if free:
                    yield Lever(kind=kind, at=free, direction=direction)


def _rate(setting: Setting) -> float:
    return sum(one.per_minute or 0 for one in setting)


def _close_to(excess: float) -> float:
    """The most that is no worse than `excess`, for all practical purposes."""
    return _CLOSE * excess + NEGLIGIBLE


def _round_rate(per_minute: float) -> int:
    """A rate that staff can keep."""
    return round(per_minute) if per_minute < 10 else 5 * round(per_minute / 5)
