"""The advice job: for each zone with a capacity alert, find up to three options and put them in words.

Options that were offered last time stand for as long as they still keep the zone within its capacity, so
advice does not change with the noise of the forecast. New ones are also run with the agents, which know the
geometry: an option is dropped if they find another zone over its capacity or a crush that it would cause.
"""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.times import MINUTE, SECOND, microseconds
from crowdtwin.twin.advice import wording
from crowdtwin.twin.advice.search import LeverSearch
from crowdtwin.twin.advice.trials import LeverTrial, Measures, ServiceQueue, Trials
from crowdtwin.twin.advice.ways import Ways
from crowdtwin.twin.forecast.flow.ensemble import FlowSource
from crowdtwin.twin.forecast.flow.measures import measure_controls
from crowdtwin.twin.forecast.layer_forecast import LayerForecast
from crowdtwin.twin.forecast.result import Forecast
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
    queues: Mapping[str, ServiceQueue]

    def run(self, threads: int = 1) -> AdviceResult:
        check = _AgentCheck(self, threads)
        zones = {zone: self._advise(zone, earlier, check) for zone, earlier in self.earlier.items()}
        return AdviceResult(time=self.time, situation=self.situation, zones=zones)

    def _advise(self, name: str, earlier: Advice[int] | None, check: "_AgentCheck") -> ZoneAdvice:
        zone = self.facts.ids.index(name)
        is_tracked = self.tracked is not None and self.tracked.modelled_zones[zone]
        source = self.tracked if is_tracked else self._counted_source
        if source is None or not source.modelled_zones[zone] or np.isnan(self.counts[zone]):
            return ZoneAdvice(wording.NO_MODEL)
        in_force = self.situation.measures
        trials = Trials(
            source,
            now=self.time,
            counts=self.counts,
            in_force=in_force,
            zone=zone,
            limits=np.where(np.isnan(self.facts.capacity), _CROWDED * self.facts.area, self.facts.capacity),
            duration=TRACKED_LOOK_AHEAD if is_tracked else COUNTED_LOOK_AHEAD,
            queues=self.queues,
        )
        controls = [*trials.doors, *measure_controls(in_force, self.time)]
        ways = Ways(source.network, controls, berths(self.site, self.situation))
        staffed = {service: queue.desks for service, queue in self.queues.items()}
        search = LeverSearch(trials, ways, self.site.settings, staffed)
        lift_at = self._lift_time(search, earlier)
        if trials.is_enough(trials.baseline):
            return ZoneAdvice("" if lift_at else wording.NOT_NEEDED, (), lift_at)
        found = self._options(
            trials, search, earlier.options if earlier else (), check if is_tracked else None
        )
        options = tuple(islice(found, MAX_OPTIONS))
        expected = trials.expected(())
        over = expected.run.times[expected.counts[:, zone] > trials.limits[zone]]
        measures = options[0].measures if options else ()
        is_pressing = any(one.start <= self.time + search.setup(one) + _NOTICE for one in measures)
        lead = float(over[0]) if len(over) and is_pressing else None
        return ZoneAdvice("" if options or lift_at else wording.NOTHING_HELPS, options, lift_at, lead)

    @cached_property
    def _counted_source(self) -> CountedFlowSource | None:
        return self.counted.flow_source() if self.counted else None

    def _lift_time(self, search: LeverSearch, earlier: Advice[int] | None) -> int | None:
        if earlier is None or earlier.taken is None or (said := earlier.taken.lift_at) is None:
            return None
        places = {one.at for one in earlier.taken.option.measures}
        end = max((one.end for one in self.situation.measures if one.at in places), default=self.time)
        safe = search.earliest_lift(places, end)
        return said if safe <= max(said, self.time) <= safe + MINUTE else safe

    def _options(
        self,
        trials: Trials,
        search: LeverSearch,
        earlier: Sequence[AdviceOption[int]],
        check: "_AgentCheck | None",
    ) -> Iterator[AdviceOption[int]]:
        retried = [(trial, option) for option in earlier if (trial := search.retried(option.measures))]
        known = {trial.measures: option for trial, option in retried}
        zone = trials.zone
        standing = [one for one, _ in retried if one.is_safe and trials.is_enough(one)]
        is_steady = bool(standing) and known[standing[0].measures] is earlier[0]
        best = standing if is_steady else search.best([trial for trial, _ in retried])
        for trial in islice(best, MAX_OPTIONS + 1):
            before = known.get(trial.measures)
            verdict = True if before and before.checked else check and check.passes(trial.measures, zone)
            if verdict is not False:
                option = self._worded(trials, search, trials.expected(trial.measures))
                yield replace(option, id=before.id if before else option.id, checked=bool(verdict))

    def _worded(self, trials: Trials, search: LeverSearch, trial: LeverTrial) -> AdviceOption[int]:
        facts = self.facts
        zone = trials.zone
        measures = trial.measures
        without = trials.expected(())
        peak = round(trial.peak)
        is_enough = trials.is_enough(trial)
        delay = round(max(trial.delay, 0) / max(_people_affected(trial, without), 1))
        effects = [
            f"{facts.ids[zone]} peak {peak}, not {without.peak:.0f}"
            + ("" if is_enough else f", but still over {facts.capacity[zone]:g}"),
            *self._side_effects(trial, without, trials.limits, zone),
            wording.mean_delay(delay),
        ]
        urgent = [one for one in measures if one.start <= self.time + search.setup(one) + _URGENT]
        horizon = self.time + microseconds(trials.duration)
        instruction = wording.instruction(measures, urgent, horizon, self.site.timezone)
        return AdviceOption(
            id=f"{zlib.crc32(repr(measures).encode()):08x}",
            zone=facts.ids[zone],
            text=f"{instruction}: {'; '.join(effects)}.",
            measures=measures,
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
            capacity = self.facts.capacity[zone]
            of = "" if np.isnan(capacity) else f" of {capacity:g}"
            yield f"{self.facts.ids[zone]} reaches {trial.peaks[zone]:.0f}{of}"
        if (outside := trial.run.outside.max()) >= without.run.outside.max() + _NOTABLE:
            yield f"up to {outside:.0f} wait outside"
        if trial.run.turned_away >= 0.5:
            yield f"{trial.run.turned_away:.0f} are turned away"


def service_queues(
    site: Site, situation: Situation, forecast: Forecast | None, now: int
) -> dict[str, ServiceQueue]:
    """Each service point's queue, from the longest wait that is forecast there."""
    desks = {
        one.at: one.desks
        for one in situation.measures
        if one.desks is not None and one.start <= now < one.end
    }
    queues = {}
    for name, service in site.service_points.items():
        space = site.require_space()
        place = space.layout.shape_of(service).centroid
        waits = forecast.waits[name].value if forecast and name in forecast.waits else np.zeros(1)
        staffed = desks.get(name, service.servers)
        people = float(np.nan_to_num(waits).max()) * staffed / service.service_time
        queues[name] = ServiceQueue(
            space.zones.contain(place.x, place.y), people, staffed, service.service_time
        )
    return queues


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

    def passes(self, measures: Measures, zone: int) -> bool | None:
        """None if the agents cannot tell yet, as the measures start too late for their run."""
        job = self._job
        if job.agents is None or min(one.start for one in measures) > job.time + AGENT_HORIZONS[-2] * SECOND:
            return None
        in_force = job.situation.measures
        without = self._without = self._without or job.agents(in_force, self._threads)
        changed = job.agents(with_measures(in_force, measures, job.time), self._threads)
        allowed = np.fmax(job.facts.capacity, _AGENT_NOISE * without.occupancy.value)
        is_harmed = (changed.occupancy.value > allowed) & ~np.isnan(job.facts.capacity)
        if np.delete(is_harmed, zone, axis=1).any():
            return False
        if changed.peak_density and without.peak_density:
            densest = changed.peak_density.value[-1]
            return bool(densest <= max(_CRUSH, _AGENT_NOISE * without.peak_density.value[-1]))
        return True
