"""Slow down whoever guesses tokens, and lock nobody out."""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple

from crowdtwin.twin.service.auth.recent import Recent

log = logging.getLogger(__name__)

FREE_GUESSES = 5
DELAY_PER_GUESS, LONGEST_DELAY = 0.5, 5.0  # s
FORGIVEN_AFTER = 600.0  # s without a wrong token


class _Guesses(NamedTuple):
    number: int = 0
    latest: bytes = b""
    time: float = 0.0


class Brake:
    """Holds back the verdict on any token that is new from an address which has sent wrong ones.

    A right token waits as long as a wrong one, or a guesser could take any wait for a no and hang up.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._guesses: Recent[str, _Guesses] = Recent()
        self._proven: Recent[tuple[str, bytes], None] = Recent()

    def delay(self, address: str, token: bytes) -> float:
        """Seconds to hold the verdict back."""
        if (address, token) in self._proven:
            return 0.0
        excess = self._guesses_of(address).number + 1 - FREE_GUESSES
        return min(max(excess, 0) * DELAY_PER_GUESS, LONGEST_DELAY)

    def note(self, address: str, token: bytes, *, is_right: bool) -> None:
        if is_right:
            self._proven[address, token] = None
            return
        before = self._guesses_of(address)
        if token == before.latest:  # a sensor with an old token is not guessing
            return
        self._guesses[address] = _Guesses(before.number + 1, token, self._clock())
        if before.number + 1 == FREE_GUESSES:
            log.warning("%s has sent %d wrong tokens, and is being slowed down", address, FREE_GUESSES)

    def _guesses_of(self, address: str) -> _Guesses:
        guesses = self._guesses.get(address)
        return guesses if guesses and self._clock() - guesses.time < FORGIVEN_AFTER else _Guesses()
