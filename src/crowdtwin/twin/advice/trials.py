"""Try measures for one zone in the flow model, and score them.

With n_z(t) a zone's count and c_z its limit, its *excess* is  ∫ max(n_z - MARGIN·c_z, 0) dt,  in person-
minutes. Measures aim at the zone's first overload: a later one gets its own advice in time. *Harm* is the
excess that they add to other zones, or to this one after that overload. *Disruption*, in person-seconds, is
the added time in queues, plus a charge for each person turned away and for the staff's time.

Measures are designed for one case of what is not known: the member of the ensemble whose peak without them is
the fourth highest of ten. Their figures are those of the median case, as a forecast's are.

The flow model has no queues at service points. Extra desks take  min(added rate · t, queue)  people out of
the zones that hold the service point, and the queue is the one that the agents forecast.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Mask, Numbers
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.forecast.flow.ensemble import FlowSource, draw_members
from crowdtwin.twin.forecast.flow.measures import measure_controls
from crowdtwin.twin.forecast.flow.model import FlowModel, Member, Trajectory
from crowdtwin.twin.forecast.zones.loading import CountedFlowSource
from crowdtwin.twin.site.settings.levers import MeasureKind
from crowdtwin.twin.state.measures import ControlMeasure, with_measures

Measures = tuple[ControlMeasure[int], ...]

# All chosen.
MARGIN = 0.97  # of a limit: a fluid has no counting noise
_MEMBERS = 10
_DESIGN_RANK = 6  # of the members, by peak, from 0
_HARMED_MEMBERS = 2  # at most, for measures to count as safe
NEGLIGIBLE = 0.5  # person-minutes
_RESPITE = 120.0  # s under the limit that end an overload
_TURNED_AWAY = 600.0  # s of queueing that are as bad as being sent away
_STANDSTILL = 1.25  # a queue that does not move feels longer by this factor


class ServiceQueue(NamedTuple):
    zones: Mask  # that hold the service point
    people: float  # in line
    desks: int  # staffed now
    service_time: float  # s


@dataclass(frozen=True, kw_only=True)
class LeverTrial:
    """New measures, on top of those in force, in one case."""

    measures: Measures
    run: Trajectory
    counts: Numbers  # [time, zone]
    peak: float  # of the zone in question, up to the end of its overload
    excess: float  # likewise
    harm: float
    harm_elsewhere: float  # in other zones alone
    delay: float  # person-seconds, beyond those without the measures

    @property
    def is_safe(self) -> bool:
        return self.harm <= NEGLIGIBLE

    @cached_property
    def peaks(self) -> Numbers:
        return np.asarray(self.counts.max(axis=0))

    @property
    def disruption(self) -> float:
        staffing = sum(one.end - one.start for one in self.measures) / SECOND
        holds = any(one.kind == MeasureKind.HOLD for one in self.measures)
        felt = self.delay * (_STANDSTILL if holds else 1)
        return felt + _TURNED_AWAY * self.run.turned_away + staffing


class Trials:
    """One frozen state of the site, and the zone to protect.

    Args:
        source: the flow model's estimate at `now`, whose controls include those of `in_force`.
        counts: [zone] now. Those whom the model leaves out are taken to stay.
        in_force: the measures that have been taken.
        limits: [zone] people; NaN where there is none.
        duration: s to look ahead.
        queues: by service point.
    """

    def __init__(
        self,
        source: FlowSource | CountedFlowSource,
        *,
        now: int,
        counts: Numbers,
        in_force: Measures,
        zone: int,
        limits: Numbers,
        duration: float,
        queues: Mapping[str, ServiceQueue],
    ) -> None:
        self.now = now
        self.zone = zone
        self.in_force = in_force
        self.duration = duration
        self.limits = np.where(source.modelled_zones & ~np.isnan(limits), limits, np.inf)
        taken = list(measure_controls(in_force, now))
        self.doors = [control for control in source.controls if control not in taken]
        self._queues = queues
        self._model = FlowModel(source.network, source.present, source.demand, duration)
        self._members: list[Member | None] = [*draw_members(len(source.demand.entries), _MEMBERS), None]
        self._baselines = [self._run(in_force, member) for member in self._members]
        self._staying = np.nan_to_num(counts - self._baselines[-1].zones[0]).clip(min=0)
        by_peak = np.argsort([run.zones[:, zone].max() for run in self._baselines[:_MEMBERS]])
        self._design = int(by_peak[_DESIGN_RANK])
        self._steps = self._overload_end(self._baselines[self._design].zones[:, zone] + self._staying[zone])
        self._baseline_excess = [self._excess(run.zones + self._staying) for run in self._baselines]
        self.baseline = self.designed(())
        self.peak_step = int(self.baseline.counts[: self._steps, zone].argmax())

    def is_enough(self, trial: LeverTrial) -> bool:
        """Whether the zone stays within its limit."""
        return bool(trial.peak <= self.limits[self.zone])

    def designed(self, measures: Measures, in_force: Measures | None = None) -> LeverTrial:
        """In the design case. `in_force` stands in for the measures that have been taken."""
        return self._trial(measures, self._design, self.in_force if in_force is None else in_force)

    def expected(self, measures: Measures) -> LeverTrial:
        """In the median case."""
        return self._trial(measures, _MEMBERS, self.in_force)

    def is_safe_throughout(self, measures: Measures) -> bool:
        """Whether they harm no other zone in the median case, and in hardly any member."""
        harmed = [
            self._trial(measures, case, self.in_force).harm_elsewhere > NEGLIGIBLE
            for case in range(_MEMBERS + 1)
        ]
        return not harmed[-1] and sum(harmed) <= _HARMED_MEMBERS

    def _trial(self, measures: Measures, case: int, in_force: Measures) -> LeverTrial:
        run = baseline = self._baselines[case]
        if measures or in_force is not self.in_force:
            run = self._run(with_measures(in_force, measures, self.now), self._members[case])
        counts = run.zones + self._staying
        delay = run.delay - baseline.delay
        for measure in measures:
            if measure.kind == MeasureKind.DESKS:
                served = self._served_sooner(measure)
                counts = (counts - np.outer(served, self._queues[measure.at].zones)).clip(min=0)
                delay -= float(np.trapezoid(served, run.times))
        excess = self._excess(counts)
        added = (excess - self._baseline_excess[case])[:-1]
        return LeverTrial(
            measures=measures,
            run=replace(run, turned_away=run.turned_away - baseline.turned_away),
            counts=counts,
            peak=float(counts[: self._steps, self.zone].max()),
            excess=float(excess[-1]),
            harm=float(added.clip(min=0).sum()),
            harm_elsewhere=float(np.delete(added, self.zone).clip(min=0).sum()),
            delay=delay,
        )

    def _run(self, measures: Sequence[ControlMeasure[int]], member: Member | None) -> Trajectory:
        return self._model.run([*self.doors, *measure_controls(measures, self.now)], member)

    def _excess(self, counts: Numbers) -> Numbers:
        """[zone], without this zone's first overload, which comes last."""
        over = (counts - MARGIN * self.limits).clip(min=0) * self._model.times[1] / 60
        first = over[: self._steps, self.zone].sum()
        over[: self._steps, self.zone] = 0
        return np.append(over.sum(axis=0), first)

    def _overload_end(self, counts: Numbers) -> int:
        """The number of steps until the first overload is over, and half a respite more."""
        over = np.flatnonzero(counts > self.limits[self.zone])
        respite = _RESPITE / self._model.times[1]
        last = over[np.diff(over, append=np.inf) > respite]
        return int(last[0] + respite / 2) if len(last) else len(counts)

    def _served_sooner(self, measure: ControlMeasure[int]) -> Numbers:
        """[time]"""
        queue = self._queues[measure.at]
        start, end = ((time - self.now) / SECOND for time in (measure.start, measure.end))
        added = max((measure.desks or 0) - queue.desks, 0) / queue.service_time
        return np.asarray((added * (self._model.times.clip(start, end) - start)).clip(max=queue.people))
