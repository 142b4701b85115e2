"""The advice job: for each zone with a capacity alert, find up to three options and put them in words.

An option that has been offered or taken stands until it fails or another is clearly better, so advice does
not change with the noise of the forecast. New ones are also run with the agents, which know the
geometry: an option is dropped if they find another zone over its capacity or a crush that it would cause.
"""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.times import MINUTE, SECOND, microseconds
from crowdtwin.twin.advice import wording
from crowdtwin.twin.advice.levers import ladders
from crowdtwin.twin.advice.search import LeverSearch
from crowdtwin.twin.advice.trials import LeverTrial, Measures, Trials
from crowdtwin.twin.advice.ways import Ways
from crowdtwin.twin.forecast.flow.ensemble import FlowSource
from crowdtwin.twin.forecast.layer_forecast import LayerForecast
from crowdtwin.twin.forecast.what_if import berths
from crowdtwin.twin.forecast.zones.forecast import ZoneForecast
from crowdtwin.twin.forecast.zones.loading import CountedFlowSource
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.site.zone_facts import ZoneFacts
from crowdtwin.twin.state.advice import Advice, AdviceOption
from crowdtwin.twin.state.measures import with_measures
from crowdtwin.twin.state.situation import Situation

# All chosen.
TRACKED_LOOK_AHEAD = 900.0  # s
COUNTED_LOOK_AHEAD = 5400.0
AGENT_HORIZONS = (60.0, 120.0, 180.0, 240.0)  # s
MAX_OPTIONS = 3
_CROWDED = 2.0  # people/m²: the limit of a zone that has no capacity
_CRUSH = 5.0  # people/m²
_AGENT_NOISE = 1.15  # factor by which two runs of the agents differ by chance
_URGENT = 20 * SECOND  # beyond the set-up time, within which a start is "at once"
_NOTICE = 2 * MINUTE  # before staff must begin, from when an option opens an alert
_NOTABLE = 5  # people
_POSTPONED = 0.1  # of the look-ahead
_LOYALTY = 0.75  # of the cost of a plan, which one that replaces it must stay under
_LEAST_GAIN = 1800.0  # person-seconds, by which it must do so


@dataclass(frozen=True)
class ZoneAdvice:
    message: str = ""
    options: tuple[AdviceOption[int], ...] = ()
    lift_at: int | None = None  # for the option that has been taken
    lead: float | None = None  # s to the overload, if one is expected and it is nearly time to act


@dataclass(frozen=True, kw_only=True)
class AdviceResult:
    """Submit it to the engine, which puts it on the zones' alerts."""

    time: int
    situation: Situation  # that it was made for
    zones: Mapping[str, ZoneAdvice]


@dataclass(frozen=True, kw_only=True)
class AdviceJob:
    """A pure function of a frozen copy of the twin. Run it on any thread, and submit its result."""

    time: int
    site: Site
    facts: ZoneFacts
    situation: Situation
    counts: Numbers  # [zone]
    earlier: Mapping[str, Advice[int] | None]  # by each zone to advise on
    tracked: FlowSource | None
    counted: ZoneForecast | None
    agents: Callable[[Measures, int], LayerForecast] | None  # a run at AGENT_HORIZONS, on so many threads

    def run(self, threads: int = 1) -> AdviceResult:
        check = _AgentCheck(self, threads)
        zones = {zone: self._advise(zone, earlier, check) for zone, earlier in self.earlier.items()}
        return AdviceResult(time=self.time, situation=self.situation, zones=zones)

    def _advise(
        self, name: str, earlier: Advice[int] | None, check: "_AgentCheck", *, skips_first: bool = False
    ) -> ZoneAdvice:
        zone = self.facts.ids.index(name)
        is_tracked = self.tracked is not None and self.tracked.modelled_zones[zone]
        source = self.tracked if is_tracked else self._counted_source
        if source is None or not source.modelled_zones[zone] or np.isnan(self.counts[zone]):
            return ZoneAdvice(wording.NO_MODEL)
        taken = earlier.taken if earlier and earlier.taken and earlier.taken.lift_at is not None else None
        services = self.site.service_points
        trials = Trials(
            source,
            now=self.time,
            counts=self.counts,
            in_force=self.situation.measures,
            advised=_places(taken.option.measures) if taken else (),
            zone=zone,
            limits=np.where(np.isnan(self.facts.capacity), _CROWDED * self.facts.area, self.facts.capacity),
            duration=TRACKED_LOOK_AHEAD if is_tracked else COUNTED_LOOK_AHEAD,
            service_times={name: one.service_time for name, one in services.items()},
            skips_first=skips_first,
        )
        if not trials.present.measures and trials.baseline.is_enough:
            return ZoneAdvice(wording.NOT_NEEDED)
        staffed = {name: one.servers for name, one in services.items()}
        staffed |= {
            o.at: o.desks for o in trials.others if o.desks is not None and o.start <= self.time < o.end
        }
        ways = Ways(source.network, trials.controls, berths(self.site, self.situation), self.time)
        search = LeverSearch(trials, ways, ladders(self.site.settings, trials, ways, staffed))
        offer = _Offer(
            self, trials, search, earlier.options if earlier else (), check if is_tracked else None
        )
        if taken and taken.lift_at is not None and trials.present.measures:
            return offer.change(taken.lift_at)
        advice = offer.first()
        if advice.options or skips_first or not trials.has_worse_to_come:
            return advice
        return self._advise(name, earlier, check, skips_first=True)

    @cached_property
    def _counted_source(self) -> CountedFlowSource | None:
        return self.counted.flow_source() if self.counted else None


@dataclass(frozen=True)
class _Offer:
    """What to offer for one zone, given the options that were offered `earlier`."""

    job: AdviceJob
    trials: Trials
    search: LeverSearch
    earlier: Sequence[AdviceOption[int]]
    check: "_AgentCheck | None"

    def first(self) -> ZoneAdvice:
        """While no option is in force."""
        trials = self.trials
        options = self._checked(self._standing()) or self._checked(self.search.best())
        if not options:
            return ZoneAdvice(wording.NOTHING_HELPS)
        over = trials.is_aimed_at & (trials.baseline.counts[:, trials.zone] > trials.limits[trials.zone])
        is_pressing = any(one.start <= self.search.earliest(one) + _NOTICE for one in options[0].measures)
        return ZoneAdvice(
            "", options, lead=trials.baseline.run.times[over][0].item() if is_pressing else None
        )

    def change(self, said: int) -> ZoneAdvice:
        """While one is: when to lift it, which was `said` before, and any plan that is clearly better."""
        now = self.job.time
        lift_at, kept = self.search.earliest_lift()
        if lift_at <= max(said, now) <= lift_at + MINUTE and said > now:
            lift_at = said
        better = next(iter(self._standing()), None) or self.search.refined(self.trials.present.measures)
        if not (kept.is_enough or (better and better.is_enough)):
            better = min(filter(None, (better, *self.search.best())), key=lambda one: one.cost, default=None)
        if better is None or not _is_clearly_better(better, kept):
            return ZoneAdvice(lift_at=lift_at)
        # A change that can wait is left until the forecast is surer of it.
        later = self.search.postponed(better, now + microseconds(self.trials.duration * _POSTPONED))
        can_wait = lift_at > now + _NOTICE and later.is_safe and not _is_clearly_better(better, later)
        return ZoneAdvice("", () if can_wait else self._checked([better]), lift_at)

    @cached_property
    def _retried(self) -> dict[Measures, AdviceOption[int]]:
        trials = ((self.search.retried(option.measures), option) for option in self.earlier)
        return {trial.measures: option for trial, option in trials if trial}

    def _standing(self) -> list[LeverTrial]:
        """The earlier options that still work, led by the first or its refinement. Empty if that fails."""
        trials = self.trials
        if not self.earlier:
            return []
        works = [
            trial
            for trial, option in zip(map(trials.of, self._retried), self._retried.values(), strict=True)
            if trial.is_safe and (trial.is_enough or not option.is_enough)
        ]
        first = works[0] if works and self._retried[works[0].measures] is self.earlier[0] else None
        refined = self.search.refined(self.earlier[0].measures)
        if refined and (first is None or _is_clearly_better(refined, first)):
            if self.earlier[0].is_enough and not refined.is_enough:
                return []
            others = (one for one in works if set(_places(one.measures)) != set(_places(refined.measures)))
            return [refined, *(one for one in others if one is not first)]
        return works if first and refined else []

    def _checked(self, found: Sequence[LeverTrial]) -> tuple[AdviceOption[int], ...]:
        """The agents run an option once, and not again for a change of its rates or times."""
        was_checked = [set(_places(one.measures)) for one in self.earlier if one.checked]
        in_force = set(_places(self.trials.present.measures))
        options = []
        for trial in found[:MAX_OPTIONS]:
            places = set(_places(trial.measures))
            verdict = True if places in was_checked else None
            if self.check and not (verdict or places <= in_force):
                verdict = self.check.passes(self.trials, trial.measures)
            if verdict is not False:
                option = self._worded(trial)
                before = self._retried.get(trial.measures, option)
                options.append(replace(option, id=before.id, checked=bool(verdict)))
        return tuple(options)

    def _worded(self, trial: LeverTrial) -> AdviceOption[int]:
        job = self.job
        trials = self.trials
        zone = job.facts.ids[trials.zone]
        measures = trial.measures
        without = trials.baseline
        peak = round(trial.peak)
        is_enough = trial.is_enough
        delay = round(max(trial.delay, 0) / max(_people_affected(trial, without), 1))
        outcome = f"peak {peak}, not {without.peak:.0f}"
        if not is_enough:
            limit = trials.limits[trials.zone]
            shorter = f"peak {peak} either way, but over {limit:g} for less time"
            outcome = f"{outcome}, but still over {limit:g}" if peak < round(without.peak) else shorter
        effects = [
            f"{job.site.display_names.zone(zone)} {outcome}",
            *self._side_effects(trial, without, trials.limits, trials.zone),
            wording.mean_delay(delay),
        ]
        urgent = [one for one in measures if one.start <= self.search.earliest(one) + _URGENT]
        horizon = job.time + microseconds(trials.baseline.run.times[-2])  # the last step shows no surge
        lifts = _places(trials.present.measures)
        instruction = wording.instruction(measures, urgent, horizon, job.site)
        if lifts:
            instruction = wording.in_place_of(lifts, instruction, job.site.display_names)
        return AdviceOption(
            id=f"{zlib.crc32(repr(measures).encode()):08x}",
            zone=zone,
            text=f"{instruction}: {'; '.join(effects)}.",
            measures=measures,
            lifts=lifts,
            peak=peak,
            peak_without=round(without.peak),
            delay=delay,
            is_enough=is_enough,
        )

    def _side_effects(
        self, trial: LeverTrial, without: LeverTrial, limits: Numbers, protected: int
    ) -> Iterator[str]:
        """Where the people go instead."""
        rise = np.where(np.arange(len(limits)) == protected, 0, trial.peaks - without.peaks)
        if len(fuller := np.flatnonzero(rise >= _NOTABLE)):
            zone = fuller[(trial.peaks / limits + 1e-9 * rise)[fuller].argmax()]
            capacity = self.job.facts.capacity[zone]
            of = "" if np.isnan(capacity) else f" of {capacity:g}"
            name = self.job.site.display_names.zone(self.job.facts.ids[zone])
            yield f"{name} reaches {trial.peaks[zone]:.0f}{of}"
        if (outside := trial.run.outside.max()) >= without.run.outside.max() + _NOTABLE:
            yield f"up to {outside:.0f} wait outside"
        if trial.run.turned_away >= 0.5:
            yield f"{trial.run.turned_away:.0f} are turned away"


def _places(measures: Measures) -> tuple[str, ...]:
    return tuple(dict.fromkeys(one.at for one in measures))


def _is_clearly_better(trial: LeverTrial, than: LeverTrial) -> bool:
    return trial.cost < _LOYALTY * than.cost - _LEAST_GAIN


def _people_affected(trial: LeverTrial, without: LeverTrial) -> float:
    """Those who come to the measures' doors while the queues there are longer."""
    is_longer = trial.run.queued[1:] > without.run.queued[1:] + 0.5
    is_longer &= np.isin(trial.run.network.links.door, [one.at for one in trial.measures])
    is_longer[1:] |= is_longer[:-1].copy()
    return float((np.diff(trial.run.passed, axis=0) * is_longer).sum() + trial.run.queued[-1] @ is_longer[-1])


class _AgentCheck:
    """Runs the agents without new measures once, when that is first needed."""

    def __init__(self, job: AdviceJob, threads: int) -> None:
        self._job = job
        self._threads = threads
        self._without: LayerForecast | None = None

    def passes(self, trials: Trials, measures: Measures) -> bool | None:
        """None if the agents cannot tell yet, as the measures start too late for their run."""
        job = self._job
        if job.agents is None or min(one.start for one in measures) > job.time + AGENT_HORIZONS[-2] * SECOND:
            return None
        without = self._without = self._without or job.agents(job.situation.measures, self._threads)
        changed = job.agents(with_measures(trials.others, measures, job.time), self._threads)
        allowed = np.fmax(job.facts.capacity, _AGENT_NOISE * without.occupancy.value)
        is_harmed = (changed.occupancy.value > allowed) & ~np.isnan(job.facts.capacity)
        if np.delete(is_harmed, trials.zone, axis=1).any():
            return False
        if changed.peak_density and without.peak_density:
            densest = changed.peak_density.value[-1]
            return bool(densest <= max(_CRUSH, _AGENT_NOISE * without.peak_density.value[-1]))
        return True
