"""Crowd control measures in a simulation: states of doors, barriers, and the staffing of desks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.behaviour import Behaviour
from crowdtwin.sim.behaviours.barriers import barrier_at
from crowdtwin.sim.behaviours.services import Services
from crowdtwin.sim.crowd import Crowd
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.plan import Door, Lift, Link
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.forecast.cancellation import check_cancelled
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
