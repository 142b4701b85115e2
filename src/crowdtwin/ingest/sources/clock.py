"""A device's clock, set against the twin's."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from crowdtwin.base.records import stored
from crowdtwin.ingest.times import NEVER

_STEADY_MESSAGES = 3


@stored(
    jitter="jitter",
    ordinary="ordinary",
    steady_for="steady_for",
    offset="offset",
    is_frozen="is_frozen",
    _time="_time",
    _shift="_shift",
    _first_given="_first_given",
    _said="_said",
    _lag="_lag",
    _run_began="_run_began",
    _run_length="_run_length",
)
@dataclass(kw_only=True)
class DeviceClock:
    """A late message may be part of a backlog, or come from a slow clock.

    A backlog catches up, so its lag shrinks. A wrong clock keeps its lag, and is corrected once it has.
    """

    jitter: int  # by which one lag differs from the next
    ordinary: int  # a lag up to this is delivery, not the clock
    steady_for: int
    offset: int = 0  # what its times lack
    is_frozen: bool = False
    _time: int = NEVER  # the last that it gave,
    _shift: int = 0  # what was added to that,
    _first_given: int = 0  # when it first came,
    _said: dict[str, int] = field(default_factory=dict)  # and what was said under it
    _lag: int = NEVER  # at the start of the steady run
    _run_began: int = 0
    _run_length: int = 0

    def shift(self, time: int, received: int, said: Mapping[str, int]) -> int:
        """What to add to a message's times, of which `time` is the last. `said` hashes each line's news."""
        lag = received - time
        if time == self._time:
            # A repeat must keep its time, to be known for one. Other news under an old time is no repeat.
            differs = any(self._said.get(key, news) != news for key, news in said.items())
            self.is_frozen |= differs and received - self._first_given > self.jitter
            self._said.update(said)
            return lag if self.is_frozen else self._shift
        self._time, self._first_given, self._said, self.is_frozen = time, received, dict(said), False
        self._follow(lag, received)
        self._shift = lag if lag < self.offset - self.jitter else self.offset
        return self._shift

    def _follow(self, lag: int, received: int) -> None:
        if abs(lag - self._lag) > self.jitter:
            self._lag, self._run_began, self._run_length = lag, received, 0
        self._run_length += 1
        is_steady = self._run_length >= _STEADY_MESSAGES and received - self._run_began >= self.steady_for
        if is_steady and not -self.jitter <= lag - self.offset <= self.ordinary:
            self.offset = 0 if -self.jitter <= lag <= self.ordinary else min(lag, self._lag)
