"""Try measures for one zone in the flow model, and price them.

With n(t) a zone's count and c its limit, let

    L(c) = OVER · ∫ max(n(t) - c, 0) dt + PEAK · max(n - c, 0)

A fluid has no counting noise, so the zone is aimed at c - √c, and its *load* is ¼ L(c - √c) + ¾ L(c).
A trial's *cost*, in person-seconds, adds up:

- the load of one overload of the zone, and a charge if it is not averted. Others get their own advice;
- the *harm*: twice the load that the measures add to other zones, or to this one at other times;
- the *disruption*: the added time until people leave the site, a share of the added time in queues, and a
  charge for the staff and for each person turned away. So a wait at a gate costs little if the same train is
  caught, and a headway if it is missed.

Trials are of the median case. Errors of the forecast are met by advising again as they show.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crowdtwin.base.arrays import Mask, Numbers
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.forecast.flow.controls import Control, DoorControl
from crowdtwin.twin.forecast.flow.ensemble import FlowSource
from crowdtwin.twin.forecast.flow.measures import measure_controls
from crowdtwin.twin.forecast.flow.model import FlowModel, Trajectory
from crowdtwin.twin.forecast.zones.loading import CountedFlowSource
from crowdtwin.twin.site.settings.levers import MeasureKind
from crowdtwin.twin.state.measures import ControlMeasure, lifted, with_measures

Measures = tuple[ControlMeasure[int], ...]

# All chosen.
_STEPS = 120  # of the look-ahead
_OVER = 60.0  # s of delay that are as bad as a second for which one person too many is in a zone
_PEAK = 1800.0  # s of delay, for each person too many at the peak
_BREACH = 3600.0  # s of delay, for passing the limit at all
_NEAR = 0.25  # the weight of the aim in a load
_HARM = 2.0
_NEGLIGIBLE = 30.0  # person-seconds over a limit
_RESPITE = 120.0  # s under the limit that end an overload
_TURNED_AWAY = 600.0  # s of delay that are as bad as being sent away
_LEFT_OVER = 300.0  # s of delay, for each more person who is still on the way when the look-ahead ends
_INSTRUCTION = 300.0  # s of delay, for each setting and each time that staff must be told
_QUEUEING = 0.25  # s of delay that are as bad as a second in a queue in place of a wait elsewhere
_STANDSTILL = 1.25  # a queue that does not move feels longer by this factor


@dataclass(frozen=True, kw_only=True)
class LeverTrial:
    """Measures and their effects. All but `peak` are in person-seconds."""

    measures: Measures
    run: Trajectory
    counts: Numbers  # [time, zone]
    peak: float  # of the zone in question, in the overload that is aimed at
    is_enough: bool  # that is within its limit
    load: float
    harms: Numbers  # [zone]
    is_safe: bool  # it takes no zone over its limit, or further over
    delay: float  # in queues, beyond that without the measures
    disruption: float

    @cached_property
    def danger(self) -> float:
        return self.load + float(self.harms.sum())

    @property
    def cost(self) -> float:
        return self.danger + self.disruption + _BREACH * (not self.is_enough)

    @property
    def peaks(self) -> Numbers:
        return np.asarray(self.counts.max(axis=0))


class Trials:
    """One frozen state of the site, and the zone to protect.

    Args:
        source: the flow model's estimate at `now`, whose controls include those of `in_force`.
        counts: [zone] now. Those whom the model leaves out are taken to stay.
        in_force: the measures that have been taken.
        advised: the places at which that was on this zone's advice. A trial's measures replace those.
        limits: [zone] people; NaN where there is none.
        duration: s to look ahead.
        service_times: s that one desk takes for a person, by service point.
        skips_first: aim at the highest of the later overloads, as the first cannot be helped.
    """

    def __init__(
        self,
        source: FlowSource | CountedFlowSource,
        *,
        now: int,
        counts: Numbers,
        in_force: Measures,
        advised: tuple[str, ...],
        zone: int,
        limits: Numbers,
        duration: float,
        service_times: Mapping[str, float],
        skips_first: bool = False,
    ) -> None:
        self.now = now
        self.zone = zone
        self.in_force = in_force
        self.duration = duration
        has_limit = source.modelled_zones & ~np.isnan(limits)
        self.limits = np.where(has_limit, limits, np.inf)
        self._aims = np.where(has_limit, limits - np.sqrt(limits), np.inf)
        self._service_times = service_times
        taken = set(map(_without_rate, measure_controls(in_force, now, service_times)))
        self._doors = [control for control in source.controls if _without_rate(control) not in taken]
        self.others = in_force
        for place in advised:
            self.others = lifted(self.others, place, now)
        self.controls = [*self._doors, *measure_controls(self.others, now, service_times)]
        self._model = FlowModel(source.network, source.present, source.demand, duration, duration / _STEPS)
        self._without = self._model.run(self.controls)
        self._staying = np.nan_to_num(counts - self._without.zones[0]).clip(min=0)
        usual = self._without.zones[:, zone] + self._staying[zone]
        first, *later = self._overloads(usual)
        self.has_worse_to_come = any(usual[steps].max() > usual[first].max() for steps in later)
        self.is_aimed_at = (
            max(later, key=lambda steps: usual[steps].max()) if skips_first else first
        )  # [time]
        own = tuple(one for one in in_force if one.at in advised and one.end > now)
        present = self._run(own) if own else self._without
        # Measures in force may protect other zones too, or have done harm that cannot now be undone.
        cases = [run.zones + self._staying for run in (self._without, present)]
        self._usual_load = np.min([self._loads(case)[:-1] for case in cases], axis=0)
        self._allowed = np.max([self._excess(case, self.limits)[0][:-1] for case in cases], axis=0)
        self.baseline = self._priced((), self._without)
        self.present = self._priced(own, present)
        self._tried = {(): self.baseline, own: self.present}

    @property
    def runs(self) -> int:
        """Of the flow model, so far."""
        return len(self._tried)

    def of(self, measures: Measures) -> LeverTrial:
        if measures not in self._tried:
            self._tried[measures] = self._priced(measures, self._run(measures))
        return self._tried[measures]

    def worst_spell(self, trial: LeverTrial) -> tuple[float, float]:
        """Seconds to the start and to the peak of the spell that adds most to a trial's danger."""
        is_own = trial.load >= trial.harms.max()
        zone = self.zone if is_own else int(trial.harms.argmax())
        over = trial.counts[:, zone] - self._aims[zone]
        if zone == self.zone:
            over[self.is_aimed_at != is_own] = 0
        peak = int(over.argmax())
        start = np.flatnonzero(over[:peak] <= 0).max(initial=0)
        return float(trial.run.times[start]), float(trial.run.times[peak])

    def _run(self, measures: Measures) -> Trajectory:
        in_force = with_measures(self.others, measures, self.now)
        return self._model.run([*self._doors, *measure_controls(in_force, self.now, self._service_times)])

    def _priced(self, measures: Measures, run: Trajectory) -> LeverTrial:
        without = self._without
        counts = run.zones + self._staying
        loads = self._loads(counts)
        delay = run.delay - without.delay
        turned_away = run.turned_away - without.turned_away
        on_the_way = run.people - without.people
        peak = float(counts[self.is_aimed_at, self.zone].max())
        holds = any(one.kind == MeasureKind.HOLD for one in measures)
        return LeverTrial(
            measures=measures,
            run=replace(run, turned_away=turned_away),
            counts=counts,
            peak=peak,
            is_enough=bool(peak <= self.limits[self.zone]),
            load=float(loads[-1]),
            harms=_HARM * (loads[:-1] - self._usual_load).clip(min=0),
            is_safe=bool((self._excess(counts, self.limits)[0][:-1] <= self._allowed + _NEGLIGIBLE).all()),
            delay=delay,
            disruption=max(float(np.trapezoid(on_the_way, run.times) + _LEFT_OVER * on_the_way[-1]), 0)
            + _QUEUEING * max(delay, 0) * (_STANDSTILL if holds else 1)
            + _TURNED_AWAY * turned_away
            + sum(one.end - max(one.start, self.now) for one in measures) / SECOND
            + _INSTRUCTION * (len(measures) + len({(one.start, one.end) for one in measures})),
        )

    def _loads(self, counts: Numbers) -> Numbers:
        excess, peaks = np.tensordot(
            (_NEAR, 1 - _NEAR), [self._excess(counts, level) for level in (self._aims, self.limits)], 1
        )
        return np.asarray(_OVER * excess + _PEAK * peaks)

    def _excess(self, counts: Numbers, levels: Numbers) -> tuple[Numbers, Numbers]:
        """[zone, then the overload aimed at]: person-seconds over `levels`, and the most people."""
        over = (counts - levels).clip(min=0)
        over = np.column_stack([over, over[:, self.zone]])
        over[self.is_aimed_at, self.zone] = 0
        over[~self.is_aimed_at, -1] = 0
        return over.sum(axis=0) * self._model.times[1], over.max(axis=0)

    def _overloads(self, counts: Numbers) -> list[Mask]:
        """[time] for each: from the end of the one before, to half a respite after its own. At least one."""
        over = np.flatnonzero(counts > self.limits[self.zone])
        respite = _RESPITE / self._model.times[1]
        last = over[np.diff(over, append=np.inf) > respite]
        ends = (last + 1 + respite / 2).astype(int) if len(last) else [len(counts)]
        which = np.searchsorted(ends, np.arange(len(counts)), side="right")
        return [which == index for index in range(len(ends))]


def _without_rate(control: Control) -> Control:
    """A counted site gives its own rate to a door that a measure has shut."""
    return replace(control, rate=0) if isinstance(control, DoorControl) else control
