"""The hierarchy of what a person can be doing, and how they move in each state."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, StrEnum

from crowdtwin.sim.settings import check_ranges


class State(StrEnum):
    ROUTINE = "routine"
    WALK = "walk"
    SERVICE = "service"
    QUEUE = "queue"
    SERVED = "served"
    VISIT = "visit"
    WAIT = "wait"
    BROWSE = "browse"
    EMERGENCY = "emergency"
    REACT = "react"
    EVACUATE = "evacuate"


class Activity(IntEnum):
    """The leaves of the hierarchy, as kernels see them. The children of a state are consecutive."""

    WALK, QUEUE, SERVED, WAIT, BROWSE, REACT, EVACUATE = range(7)


_PARENTS = {
    State.WALK: State.ROUTINE,
    State.SERVICE: State.ROUTINE,
    State.QUEUE: State.SERVICE,
    State.SERVED: State.SERVICE,
    State.VISIT: State.ROUTINE,
    State.WAIT: State.VISIT,
    State.BROWSE: State.VISIT,
    State.REACT: State.EMERGENCY,
    State.EVACUATE: State.EMERGENCY,
}


@dataclass(frozen=True, kw_only=True)
class StateSettings:
    """Motion in one state. What is left out is inherited."""

    speed: float | None = None  # share of the person's free speed
    relaxation: float | None = None  # s; the model's unless a state gives one
    attention_angle: float | None = None  # degrees, the whole width of the view

    def __post_init__(self) -> None:
        check_ranges(self, speed=(0.05, 3), relaxation=(0.1, 5), attention_angle=(10, 360))


# Chosen.
_BUILT_IN = {
    State.ROUTINE: StateSettings(speed=1, attention_angle=120),
    State.QUEUE: StateSettings(speed=0.7),
    State.BROWSE: StateSettings(speed=0.6),
    State.EMERGENCY: StateSettings(speed=1, relaxation=0.2, attention_angle=150),
}


def inherited(given: Mapping[State, StateSettings], activity: Activity, name: str) -> float | None:
    """A parameter from the nearest state, going up from `activity`, that has it."""
    state: State | None = State[activity.name]
    while state is not None:
        for source in (given, _BUILT_IN):
            value: float | None = getattr(source.get(state), name, None)
            if value is not None:
                return value
        state = _PARENTS.get(state)
    return None
