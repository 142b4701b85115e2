"""Turn one direction's running total into increments.

A total that does not rise by a plausible amount has one of these explanations, tried in this order:

- recovery: it is back at or above the value that it jumped away from, so the jump was a glitch;
- wrap: it was near the top of a binary or decimal register, and is now near the bottom;
- reset: it is now small, and is the number of people since then;
- correction: it fell a little, and nobody is counted until it has passed its old value;
- jump: it is neither, so nobody is counted, and counting goes on from the new value.

After a reset or a jump the old value is kept, since only later readings can show that it was a glitch.
"""

from dataclasses import dataclass
from typing import NamedTuple

from crowdtwin.base.records import stored

# Chosen: the usual sizes of binary and decimal registers.
_MODULI = sorted([2**8, 2**12, 2**15, 2**16, 2**24, 2**31, 2**32, *(10**digits for digits in range(3, 10))])
_SMALL_TOTAL = 50  # chosen: it has been reset if it falls at all, whereas a large one may be corrected
_BURST_PEOPLE = 10  # chosen: once more have been counted since a jump, the next jump is a separate one


class RiseLimits(NamedTuple):
    """People since the previous reading."""

    typical: float  # a step that is no larger cannot be told from traffic
    usual: float  # a rise up to this would be no surprise
    likely: float  # a larger one needs the next reading to confirm it
    possible: float  # a larger one is a fault


@stored(value="value", before_jump="before_jump", since_jump="since_jump", unconfirmed="unconfirmed")
@dataclass(slots=True)
class Register:
    """The running total of one direction of one line."""

    value: float  # up to which people have been counted
    before_jump: float | None = None
    since_jump: float = 0.0  # people counted since then
    unconfirmed: float = 0.0  # the rise of that jump, if it may have been a crowd

    def rise(self, total: float, limits: RiseLimits, modulus: int | None = None) -> float | None:
        """The people whom a reading adds; None for a jump. `modulus` is the register's, if known."""
        if self.before_jump is not None and self._has_recovered(total, limits):
            self.value = self.before_jump + self.since_jump
            self.before_jump = None
            self.unconfirmed = 0.0
            if total < self.value:
                return 0.0
        change = total - self.value
        if 0 <= change <= limits.likely or (self.unconfirmed and 0 <= change <= limits.possible):
            return self._count(total, change + self.unconfirmed)
        if change < 0:
            if (wrapped := self._wrapped(total, limits, modulus)) is not None:
                return self._count(total, wrapped)
            if self.is_reset(total, limits, modulus):
                return self.reset(total)
            if -change <= limits.usual:
                return 0.0
        self._jump(total)
        self.unconfirmed = change if 0 < change <= limits.possible else 0.0
        return None

    def is_reset(self, total: float, limits: RiseLimits, modulus: int | None) -> bool:
        fall = self.value - total
        is_small = fall > 0 and total <= limits.usual and (total <= fall or self.value <= _SMALL_TOTAL)
        is_recovery = self.before_jump is not None and self._has_recovered(total, limits)
        return is_small and not is_recovery and self._wrapped(total, limits, modulus) is None

    def reset(self, total: float) -> float:
        """Take `total` as the people since a reset, and return it."""
        self._jump(total)
        return self._count(total, total)

    def _count(self, total: float, people: float) -> float:
        if self.unconfirmed:
            self.before_jump = None
        self.value = total
        self.unconfirmed = 0.0
        self.since_jump += people
        return people

    def _jump(self, total: float) -> None:
        # In a burst of garbage, the value to return to is the one before the burst.
        if self.before_jump is None or self.since_jump > _BURST_PEOPLE or self.before_jump <= _SMALL_TOTAL:
            self.before_jump = self.value
            self.since_jump = 0.0
        self.value = total
        self.unconfirmed = 0.0

    def _has_recovered(self, total: float, limits: RiseLimits) -> bool:
        assert self.before_jump is not None
        rise = total - self.before_jump
        if self.value > self.before_jump:  # it jumped up, or has since grown past its old value
            is_back = 0 <= rise <= limits.likely and self.value - total > limits.usual
            return is_back and self.since_jump <= _SMALL_TOTAL
        # A total that has long been counting again passes its old value by ordinary traffic.
        traffic = limits.typical if self.since_jump <= _SMALL_TOTAL else limits.likely
        return 0 <= rise <= limits.possible + self.before_jump and self.before_jump - self.value > traffic

    def _wrapped(self, total: float, limits: RiseLimits, modulus: int | None) -> float | None:
        if modulus is not None:
            people = modulus - self.value + total
            return people if 0 < people <= min(limits.likely, modulus / 2) else None
        # A reset can fall anywhere, so it is the likelier unless the top was within easy reach.
        size = next((size for size in _MODULI if size > self.value), 0)
        people = size - self.value + total
        is_near = size - self.value <= size / 20
        return people if size and is_near and people <= limits.usual else None
