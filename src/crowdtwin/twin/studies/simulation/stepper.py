"""Step a crowd through the phases of a simulation, and interpolate its positions at any time."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.sim.behaviours.automaton import Automaton
from crowdtwin.sim.behaviours.groups import form_groups
from crowdtwin.sim.behaviours.minds import agent_states
from crowdtwin.sim.crowd import LEFT, WALKING, Crowd
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.studies.simulation.people import PeopleTable

# The numbers below are chosen, not fitted.
_ROUNDING = 1e-6  # of a step
_NEVER = 2**62  # a step
_MAX_STRIDE = 2.0  # m in one step: more is a ride to another storey


class Positions(NamedTuple):
    """Those present at one moment, by their index among the walkers, in plane coordinates."""

    who: NDArray[np.intp]
    x: Numbers
    y: Numbers


class Phase(NamedTuple):
    """What moves the crowd from some moment on."""

    start: float  # s
    mover: Callable[[], Simulator | Automaton]  # built only if the walk gets so far
    is_alarm: bool = False


class CrowdStepper:
    def __init__(
        self,
        simulator: Simulator,
        walkers: PeopleTable,
        *,
        seed: int = 0,
        threads: int = 1,
        phases: Sequence[Phase] = (),
    ) -> None:
        """`phases` ascend. Walkers with delays or ties need a simulator with a state machine."""
        self._mover: Simulator | Automaton = simulator
        self._walkers = walkers
        self._threads = threads
        self._phases = deque(phases)
        self._step = simulator.settings.step
        self._alarm = min((phase.start for phase in phases if phase.is_alarm), default=math.inf)
        self.time_to_clear: float | None = None  # s from the alarm until the site was first empty
        self.crowd = Crowd.of(len(walkers.ids), simulator.settings, seed=seed)
        slots = self.crowd.people[0]
        slots["x"] = walkers.x
        slots["y"] = walkers.y
        slots["goal"] = walkers.goal
        slots["status"] = WALKING
        slots["appears"] = np.ceil(walkers.appear / self._step - _ROUNDING).clip(0, np.iinfo(np.int32).max)
        slots["free_speed"] = np.where(np.isnan(walkers.speed), slots["free_speed"], walkers.speed)
        for name, given in (("delay", walkers.delay), ("journey", walkers.journey)):
            if given is not None:
                agent_states(self.crowd)[name] = given
        if walkers.ties:
            form_groups(self.crowd, walkers.ties)
        self._earlier = self._state()

    @property
    def left(self) -> int:
        """How many have left by their door."""
        return int((self.crowd.people["status"] == LEFT).sum())

    def at(self, seconds: float) -> Positions:
        """Moments must ascend. One between two steps is interpolated, so asking never changes the walk."""
        step = math.floor(seconds / self._step + _ROUNDING)
        if self.crowd.step <= step:
            self._advance_to(step)
            self._earlier = self._state()
        inside, places = self._earlier
        if (share := seconds / self._step - step) > _ROUNDING:
            self._advance_to(step + 1)
            stride = self._state()[1] - places
            places = places + share * stride * (np.hypot(*stride) < _MAX_STRIDE)
        who = np.flatnonzero(inside & (self._walkers.appear <= seconds + _ROUNDING * self._step))
        return Positions(who, *places[:, who])

    def _advance_to(self, step: int) -> None:
        interval = self._mover.settings.steps_per_decision
        while self.crowd.step < step:
            stop = min(step, self._enter_phases())
            is_clearing = (
                self.time_to_clear is None and self.crowd.step >= self._alarm / self._step - _ROUNDING
            )
            if is_clearing:
                stop = min(stop, self.crowd.step + 1 + -self.crowd.step % interval)  # just past a decision
            self._mover.advance(self.crowd, stop - self.crowd.step, threads=self._threads)
            if is_clearing and not self.crowd.present().any():
                decided = (self.crowd.step - 1) // interval * interval * self._step
                self.time_to_clear = max(decided - self._alarm, 0)

    def _enter_phases(self) -> int:
        """Enter those that are due. Returns the step at which the next one is."""
        while self._phases:
            if (due := math.ceil(self._phases[0].start / self._step - _ROUNDING)) > self.crowd.step:
                return due
            self._mover = self._phases.popleft().mover()
        return _NEVER

    def _state(self) -> tuple[NDArray[np.bool_], Numbers]:
        slots = self.crowd.people[0]
        return slots["status"] != LEFT, np.array([slots["x"], slots["y"]], float)
