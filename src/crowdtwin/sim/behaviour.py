"""The base class of behaviours: passes over the crowd that run once a decision, outside the pair loop."""

from collections.abc import Callable
from typing import Self

from crowdtwin.sim.crowd import Crowd
from crowdtwin.sim.jit import Function
from crowdtwin.sim.world import World


def portable(hook: Function) -> Function:
    """Mark a hook that touches the crowd's arrays only through `crowd.processor`, so a GPU can run it.

    Any other hook works too, but has the crowd copied from the GPU and back at every decision.
    """
    vars(hook)["is_portable"] = True
    return hook


def is_portable(hook: Callable[[Crowd], None]) -> bool:
    return hasattr(hook, "is_portable")


class Behaviour:
    """Override the hooks that apply. Each runs once a decision, on any thread, for some of the members.

    A behaviour is never written to: what it remembers goes in `crowd.states`.
    """

    def in_world(self, world: World) -> Self:
        """This behaviour under other door states. Override it if the behaviour keeps the routes."""
        return self

    def prepare(self, crowd: Crowd) -> None:
        """Add to `crowd.states` whatever is missing, before the members are shared out."""

    @portable
    def choose_goals(self, crowd: Crowd) -> None:
        """Set goals and statuses, before routing."""

    @portable
    def adjust_motion(self, crowd: Crowd) -> None:
        """Change heading, desired speed and relaxation, after routing."""
