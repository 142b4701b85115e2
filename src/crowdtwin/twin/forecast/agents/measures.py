"""Crowd control measures in a simulation: states of doors, barriers, desks, and arrivals."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.behaviour import Behaviour
from crowdtwin.sim.behaviours.barriers import barrier_at
from crowdtwin.sim.behaviours.services import Services
from crowdtwin.sim.crowd import Crowd
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.plan import Door, Lift, Link
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.forecast.agents.arrivals import AHEAD, ArrivalStream
from crowdtwin.twin.forecast.agents.destinations import BoardingTimetable
from crowdtwin.twin.forecast.agents.samples import NONE
from crowdtwin.twin.forecast.cancellation import check_cancelled
from crowdtwin.twin.forecast.flow.tracked.origins import Origins
from crowdtwin.twin.site.settings.levers import MeasureKind
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.measures import ControlMeasure

_LONGEST_STRETCH = 30.0  # s that are simulated between two looks at whether the job is cancelled; chosen
_PASSAGES = {(state.lets_in, state.lets_out): state for state in Passage}


def doors_under(doors: Mapping[str, Passage], measures: Iterable[ControlMeasure[int]]) -> dict[str, Passage]:
    """The doors' states while the measures are in force. A metered door stays open."""
    states = dict(doors)
    for measure in measures:
        if measure.kind in (MeasureKind.HOLD, MeasureKind.OPEN, MeasureKind.ONE_WAY):
            state = states.get(measure.at, Passage.OPEN) if measure.kind == MeasureKind.HOLD else Passage.OPEN
            lets_in = state.lets_in and "in" not in measure.restricted
            states[measure.at] = _PASSAGES[lets_in, state.lets_out and "out" not in measure.restricted]
    return states


def staffed(simulator: Simulator, space: Space, measures: Sequence[ControlMeasure[int]]) -> Simulator:
    """The simulator with a barrier at each metered door, and its service points staffed as `measures` say."""
    rates = {
        (measure.at, direction == "in"): (measure.per_minute or 0) / 60
        for measure in measures
        if measure.kind == MeasureKind.METER
        for direction in measure.restricted
    }
    desks = {measure.at: measure for measure in measures if measure.kind == MeasureKind.DESKS}
    if not (rates or desks):
        return simulator
    ways = {way.id: way for way in space.plan.features if isinstance(way, Door | Link | Lift)}
    barriers = (
        barrier_at(space.layout, ways[door], inward=inward, rate=rate)
        for (door, inward), rate in rates.items()
        if door in ways
    )
    own = (_with_desks(behaviour, desks) for behaviour in simulator.behaviours)
    return Simulator(simulator.world, simulator.settings, (*own, *filter(None, barriers)))


def _with_desks(behaviour: Behaviour, measures: Mapping[str, ControlMeasure[int]]) -> Behaviour:
    """The drawn desks serve as fast together as those staffed would. With none, they wait for the end."""
    if not isinstance(behaviour, Services):
        return behaviour
    table = behaviour.table.desks.copy()
    for desk, service in zip(table, behaviour.ids, strict=True):
        if (measure := measures.get(service)) and measure.desks:
            desk["service_time"] *= (desk["end_server"] - desk["first_server"]) / measure.desks
        elif measure:
            desk["service_time"] = (measure.end - measure.start) / SECOND
            desk["spread"] = 0
    return replace(behaviour, table=behaviour.table._replace(desks=table))


def streams_under(
    streams: Sequence[ArrivalStream],
    origins: Origins,
    timetable: BoardingTimetable,
    doors: Mapping[str, Passage],
    measures: Sequence[ControlMeasure[int]],
    now: int,
) -> list[ArrivalStream]:
    """The arrivals as they come in. Some are diverted or go round a held door, and others wait outside."""
    streams = list(streams)
    is_timetabled = np.append(timetable.is_timetabled, False)[origins.door_of]
    rates: dict[int, Numbers] = {}  # by door, [step of AHEAD]: people a second
    for measure in (one for one in measures if one.at in origins.doors):
        door = origins.doors.index(measure.at)
        is_active = np.diff((now + AHEAD * SECOND).clip(measure.start, measure.end)) > 0
        if measure.kind == MeasureKind.DIVERT:
            to = origins.doors.index(measure.to) if measure.to in origins.doors else NONE
            streams = _diverted(streams, door, to, is_active.astype(float) * (measure.share or 0))
        elif "in" in measure.restricted:
            together = (one for one in measures if one.start <= measure.start < one.end)
            ways_in = origins.ways_in(doors_under(doors, together), is_timetabled)[origins.door_of == door]
            if len(ways_in) and ways_in[0] != NONE and (to := int(origins.door_of[ways_in[0]])) != door:
                streams = _diverted(streams, door, to, is_active.astype(float))
            free = np.full(len(is_active), origins.capacity[origins.door_of == door].sum())
            rates.setdefault(door, free)[is_active] = (measure.per_minute or 0) / 60
    for door, rate in rates.items():
        wanted = sum((one.arrived for one in streams if one.door == door), np.zeros(len(AHEAD)))
        limit = np.append(0, (rate * np.diff(AHEAD)).cumsum())
        let_in = limit + np.minimum.accumulate(wanted - limit)
        streams = [
            replace(one, arrived=np.interp(let_in, wanted, one.arrived), spread=0.0)
            if one.door == door
            else one
            for one in streams
        ]
    return streams


def _diverted(streams: Sequence[ArrivalStream], door: int, to: int, shares: Numbers) -> list[ArrivalStream]:
    """`shares` [step of AHEAD] of a door's arrivals come in by another, or with NONE not at all."""
    result = [one for one in streams if one.door != door]
    for stream in (one for one in streams if one.door == door):
        moved = np.append(0, (np.diff(stream.arrived) * shares).cumsum())
        result.append(replace(stream, arrived=np.maximum.accumulate(stream.arrived - moved)))
        if to != NONE:
            result.append(replace(stream, seed=stream.seed ^ 2**20, door=to, is_diverted=True, arrived=moved))
    return result


class TimedSimulator:
    """Advances a crowd whose step 0 is at `now`, under the measures that are in force at each step.

    `build` gives the simulator for some measures.
    """

    def __init__(
        self,
        build: Callable[[tuple[ControlMeasure[int], ...]], Simulator],
        measures: Sequence[ControlMeasure[int]],
        now: int,
    ) -> None:
        self._build = cache(build)
        self.settings = self._build(()).settings
        step = self.settings.step * SECOND
        self._spans = [
            (one, round((one.start - now) / step), round((one.end - now) / step)) for one in measures
        ]

    def at(self, step: int) -> Simulator:
        return self._build(tuple(one for one, start, end in self._spans if start <= step < end))

    def advance(self, crowd: Crowd, steps: int, *, threads: int = 1) -> None:
        last = crowd.step + steps
        changes = [step for _, *span in self._spans for step in span]
        stretch = round(_LONGEST_STRETCH / self.settings.step)
        while True:
            check_cancelled()
            stop = min(last, crowd.step + stretch, *(step for step in changes if step > crowd.step))
            self.at(crowd.step).advance(crowd, stop - crowd.step, threads=threads)
            if stop == last:
                return
