"""The automatic choice: the card gets a crowd once it has matched the CPU's result, and beaten its time.

The choice rests on the crowd's size and the simulator's behaviours. It never rests on the number of steps
or threads, or on a timing made afresh, so that the same input takes the same back end every time.
"""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

from crowdtwin.sim.backends import FEWEST_FOR_CARD, Backend
from crowdtwin.sim.behaviour import is_portable
from crowdtwin.sim.crowd import RIDING, WALKING, Crowd
from crowdtwin.sim.gpu import running
from crowdtwin.sim.gpu.card import name_of_card
from crowdtwin.sim.jit import cache_folder
from crowdtwin.sim.simulator import Simulator, available_threads
from crowdtwin.sim.trials import difference, race, sample_of

_TRIAL_PEOPLE = 900
_LARGEST_RACE = 4**10  # people
_STAY = 60  # s within which people must appear to count as there at once
_RACES = "races-1"  # a folder of the cache, with the version of its format

log = logging.getLogger(__name__)


class Referee:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._matched: set[object] = set()  # sets of behaviours
        self._is_tried = self._has_failed = False

    def takes(self, simulator: Simulator, crowd: Crowd) -> bool:
        """Whether the card is to be trusted with this crowd, and is the faster."""
        if crowd.load is None:
            crowd.load = _load(crowd, simulator.settings.step)
        if crowd.load >= FEWEST_FOR_CARD:
            with self._lock, self._falling_back():
                return not self._has_failed and self._passes_trials(simulator, crowd, crowd.load)
        return False

    def advance(self, simulator: Simulator, crowd: Crowd, steps: int) -> bool:
        """Returns whether the card did. If not, the crowd is as it was."""
        with self._falling_back():
            running.advance(simulator, crowd, steps)
            return True
        return False

    @contextmanager
    def _falling_back(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # from the compiler, the driver or a trial; the CPU can still do the work
            self._has_failed = True
            log.warning("Simulating on the CPU from now on, as the card failed: %s", error)

    def _passes_trials(self, simulator: Simulator, crowd: Crowd, load: int) -> bool:
        if not self._is_tried:
            _check("a trial hall", *_hall(_TRIAL_PEOPLE, members=2))
            self._is_tried = True
        size = min(4 ** ((load.bit_length() - 1) // 2), _LARGEST_RACE)
        if _winner(size, visits_host=not all(map(is_portable, simulator.decision()))) != Backend.GPU:
            return False
        kind = (*(type(behaviour) for behaviour in simulator.passes), *sorted(crowd.states))
        if kind not in self._matched:
            _check("this site", simulator, sample_of(crowd, _TRIAL_PEOPLE, simulator.settings))
            self._matched.add(kind)
            log.info("Simulating %d people on the %s", load, name_of_card())
        return True


REFEREE = Referee()


def _check(place: str, simulator: Simulator, crowd: Crowd) -> None:
    if cause := difference(simulator, crowd):
        raise ArithmeticError(f"its result for {place} is not the CPU's: {cause}")


def _hall(people: int, *, members: int) -> tuple[Simulator, Crowd]:
    from crowdtwin.sim.hall import hall  # needs shapely: a host without it must still get to the CPU

    return hall(people, members=members, walls=True)


def _load(crowd: Crowd, step: float) -> int:
    """How many are there at once at most. The card pays for every slot, and the CPU only for those."""
    status = crowd.people["status"]
    due = crowd.people["appears"][(status == WALKING) | (status == RIDING)] - crowd.step
    return int(np.bincount(due.clip(0) // round(_STAY / step), minlength=1).max())


@cache
def _winner(people: int, *, visits_host: bool) -> str:
    """The race is run once on a machine, and its result is kept with the compiled kernels."""
    threads = available_threads()
    name = f"{name_of_card()} {threads} threads {people} people{' visiting' * visits_host}"
    file = cache_folder() / _RACES / re.sub(r"\W+", "-", name)
    if not file.exists():
        seconds = race(*_hall(people, members=1), threads, visits_host=visits_host)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(min(seconds, key=seconds.__getitem__))
    winner = file.read_text()
    log.info("For %d people the faster back end is the %s, as kept in %s", people, winner, file)
    return winner
