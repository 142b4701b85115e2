"""How often one address may call."""

import time
from collections.abc import Callable
from typing import NamedTuple

from crowdtwin.twin.service.auth.recent import Recent
from crowdtwin.twin.service.auth.rights import Right


class Rate(NamedTuple):
    steady: int  # requests a second
    burst: int  # requests at once, after a rest


RATES = {Right.SEND: Rate(2000, 20_000), Right.VIEW: Rate(500, 5000), Right.OPERATE: Rate(50, 2000)}


class Rates:
    """A token bucket for each address and right, so that a runaway script silences no sensor beside it."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._buckets: Recent[tuple[str, Right], tuple[float, float]] = Recent()

    def allows(self, address: str, right: Right) -> bool:
        now, rate = self._clock(), RATES[right]
        left, then = self._buckets.get((address, right), (rate.burst, now))
        left = min(left + (now - then) * rate.steady, rate.burst)
        if is_allowed := left >= 1:
            self._buckets[address, right] = left - 1, now
        return is_allowed
