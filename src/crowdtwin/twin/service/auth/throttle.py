"""Per-address limits: a growing delay after wrong tokens, and token buckets on the request rate."""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple

from cachetools import FIFOCache, TTLCache

from crowdtwin.twin.service.auth.tokens import Right

log = logging.getLogger(__name__)

# Chosen values.
MAX_CALLERS = 20_000  # in each table, so that callers from many addresses cannot fill memory
FREE_ATTEMPTS = 5
DELAY_PER_ATTEMPT = 0.5  # s
MAX_DELAY = 5.0  # s
FAILURES_EXPIRE_AFTER = 600.0  # s without a wrong token


class _Failures(NamedTuple):
    number: int = 0
    latest: bytes = b""


class LoginThrottle:
    """Delays the answer to each new token from an address that has sent wrong ones. It locks nobody out.

    A right token waits as long as a wrong one, or a guesser could take any wait for a no and hang up.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._failures = TTLCache[str, _Failures](MAX_CALLERS, FAILURES_EXPIRE_AFTER, clock)
        self._accepted = FIFOCache[tuple[str, bytes], None](MAX_CALLERS)

    def delay(self, address: str, token: bytes) -> float:
        """Seconds by which to delay the answer to this token's digest."""
        if (address, token) in self._accepted:
            return 0.0
        excess = self._failures.get(address, _Failures()).number + 1 - FREE_ATTEMPTS
        return min(max(excess, 0) * DELAY_PER_ATTEMPT, MAX_DELAY)

    def note(self, address: str, token: bytes, *, is_right: bool) -> None:
        if is_right:
            self._accepted[address, token] = None
            return
        before = self._failures.get(address, _Failures())
        if token == before.latest:  # a sensor with an old token is not guessing
            return
        self._failures[address] = _Failures(before.number + 1, token)
        if before.number + 1 == FREE_ATTEMPTS:
            log.warning("%s has sent %d wrong tokens, and is being slowed down", address, FREE_ATTEMPTS)


class Rate(NamedTuple):
    steady: int  # requests a second
    burst: int  # requests at once, after an idle time


# Chosen values.
RATES = {
    Right.SEND: Rate(2000, 20_000),
    Right.VIEW: Rate(500, 5000),
    Right.OPERATE: Rate(50, 2000),
    None: Rate(100, 1000),  # the public page
}


class RateLimiter:
    """A token bucket for each address and right, so that a runaway script silences no sensor beside it."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._buckets = FIFOCache[tuple[str, Right | None], tuple[float, float]](MAX_CALLERS)  # tokens, time

    def allows(self, address: str, right: Right | None) -> bool:
        now = self._clock()
        rate = RATES[right]
        left, then = self._buckets.get((address, right), (rate.burst, now))
        left = min(left + (now - then) * rate.steady, rate.burst)
        if is_allowed := left >= 1:
            self._buckets[address, right] = left - 1, now
        return is_allowed
