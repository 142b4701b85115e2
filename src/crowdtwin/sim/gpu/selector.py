"""The automatic choice: the GPU gets a crowd once it has matched the CPU's result, and beaten its time.

The choice rests on the crowd's size and the behaviours. It never rests on the number of steps
or threads, or on a timing made afresh, so that the same input takes the same back end every time.
"""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from crowdtwin.sim.behaviour import is_portable
from crowdtwin.sim.crowd import Crowd
from crowdtwin.sim.dynamics import Dynamics, available_threads
from crowdtwin.sim.gpu import stepping
from crowdtwin.sim.gpu.comparison import difference, sample_of, time_backends
from crowdtwin.sim.gpu.device import gpu_name
from crowdtwin.sim.jit import cache_folder
from crowdtwin.sim.settings import ModelSettings

# Chosen.
_TRIAL_PEOPLE = 900
_MAX_TIMED_PEOPLE = 4**10  # people
_TIMINGS = "races-1"  # a folder of the cache, with the version of its format

log = logging.getLogger(__name__)


class BackendSelector:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._matched: set[object] = set()  # sets of behaviours
        self._is_tried = self._has_failed = False

    def takes(self, dynamics: Dynamics, crowd: Crowd, load: int) -> bool:
        """Whether the GPU is correct for this crowd, and faster at `load` people present at once."""
        with self._lock, self._falling_back():
            return not self._has_failed and self._passes_trials(dynamics, crowd, load)
        return False

    def advance(self, dynamics: Dynamics, crowd: Crowd, steps: int) -> bool:
        """Returns whether the GPU did. If not, the crowd is as it was."""
        with self._falling_back():
            stepping.advance(dynamics, crowd, steps)
            return True
        return False

    @contextmanager
    def _falling_back(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # from the compiler, the driver or a trial; the CPU can still do the work
            self._has_failed = True
            log.warning("Simulating on the CPU from now on, as the card failed: %s", error)

    def _passes_trials(self, dynamics: Dynamics, crowd: Crowd, load: int) -> bool:
        if not self._is_tried:
            _check("a trial hall", *_hall(_TRIAL_PEOPLE, members=2))
            self._is_tried = True
        size = min(4 ** ((load.bit_length() - 1) // 2), _MAX_TIMED_PEOPLE)
        if _faster_backend(size, visits_host=not all(map(is_portable, dynamics.decision()))) != "gpu":
            return False
        kind = (*(type(behaviour) for behaviour in dynamics.passes), *sorted(crowd.states))
        if kind not in self._matched:
            _check("this site", dynamics, sample_of(crowd, _TRIAL_PEOPLE, dynamics.settings))
            self._matched.add(kind)
            log.info("Simulating %d people on the %s", load, gpu_name())
        return True


SELECTOR = BackendSelector()


def _check(place: str, dynamics: Dynamics, crowd: Crowd) -> None:
    if cause := difference(dynamics, crowd):
        raise ArithmeticError(f"its result for {place} is not the CPU's: {cause}")


def _hall(people: int, *, members: int) -> tuple[Dynamics, Crowd]:
    from crowdtwin.sim.hall import hall  # needs shapely: a host without it must still get to the CPU

    settings = ModelSettings()
    world, crowd = hall(people, settings, members=members, walls=True)
    return Dynamics(world, settings), crowd


@cache
def _faster_backend(people: int, *, visits_host: bool) -> str:
    """Returns "cpu" or "gpu". They are timed once on a machine, and the result is cached on disk."""
    threads = available_threads()
    name = f"{gpu_name()} {threads} threads {people} people{' visiting' * visits_host}"
    file = cache_folder() / _TIMINGS / re.sub(r"\W+", "-", name)
    if not file.exists():
        seconds = time_backends(*_hall(people, members=1), threads, visits_host=visits_host)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(min(seconds, key=seconds.__getitem__))
    winner = file.read_text()
    log.info("For %d people the faster back end is the %s, as kept in %s", people, winner, file)
    return winner
