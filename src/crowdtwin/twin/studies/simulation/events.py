"""What happens during a simulation: doors that open and close, and an alarm."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

from crowdtwin.ingest.errors import InputError, quoted, suggest
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.studies.simulation.stepper import Phase

_CHANGE = re.compile(r"(\d{1,9}(?:\.\d+)?):(.+)=([^=]+)")


@dataclass(frozen=True, kw_only=True)
class DoorChange:
    time: float  # s since the run began
    door: str  # or a link
    state: Passage

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `30:east=closed`. Raises InputError."""
        if not (match := _CHANGE.fullmatch(text)):
            raise InputError(
                f"door is {quoted(text)}: give seconds, a door and a state, as in 30:east=closed"
            )
        time, door, state = match.groups()
        return cls(time=float(time), door=door, state=passage_named(state))


def passage_named(state: str) -> Passage:
    """Raises InputError."""
    if state not in (states := [passage.value for passage in Passage]):
        raise InputError(f"a door cannot be {quoted(state)}: {suggest(state, states)}")
    return Passage(state)


def plan_phases(
    space: Space, simulator: Simulator, changes: Sequence[DoorChange], alarm: float | None, *, quick: bool
) -> list[Phase]:
    """A phase from each moment at which something happens. Raises InputError."""
    known = [*simulator.world.door_goals, *simulator.world.link_ids]
    for change in changes:
        if change.door not in known:
            raise InputError(
                f"the plan has no door or link {quoted(change.door)}: {suggest(change.door, known)}"
            )
    changes = sorted(changes, key=lambda change: change.time)
    phases = []
    for start in sorted({change.time for change in changes} | (set() if alarm is None else {alarm})):
        doors = {change.door: change.state for change in changes if change.time <= start}
        if alarm is not None and start >= alarm:
            phases.append(Phase(start, partial(space.evacuation, doors, quick=quick), is_alarm=True))
        else:
            phases.append(Phase(start, partial(simulator.with_doors, doors)))
    return phases
