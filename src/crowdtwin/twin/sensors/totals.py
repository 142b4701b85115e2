"""Turn one direction's running total into increments.

A total that does not rise by a plausible amount has one of these explanations, tried in this order:

- recovery: it is back at or above the value that it jumped away from, so the jump was a glitch;
- wrap: it was near the top of a binary or decimal register, and is now near the bottom;
- reset: it is now small, and is the number of people since then;
- correction: it fell a little, and nobody is counted until it has passed its old value;
- jump: it is neither, so nobody is counted, and counting goes on from the new value.

After a reset or a jump the old value is kept, since only later readings can show that it was a glitch.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from crowdtwin.base.records import stored
from crowdtwin.twin.state.tables import row_step

# Chosen: the usual sizes of binary and decimal registers.
_MODULI = tuple(
    sorted([2**bits for bits in (8, 12, 15, 16, 24, 31, 32)] + [10**digits for digits in range(3, 10)])
)
_SMALL_TOTAL = 50  # chosen: it has been reset if it falls at all, whereas a large one may be corrected
_BURST_PEOPLE = 10  # chosen: once more have been counted since a jump, the next jump is a separate one
_NO_JUMP = -1.0  # in place of a total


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

    value: float = 0.0  # up to which people have been counted
    before_jump: float = _NO_JUMP
    since_jump: float = 0.0  # people counted since then
    unconfirmed: float = 0.0  # the rise of that jump, if it may have been a crowd


@row_step
def start_register(register: Register, total: float) -> None:
    register.value = total
    register.before_jump = _NO_JUMP
    register.since_jump = register.unconfirmed = 0.0


@row_step
def rise(register: Register, total: float, limits: RiseLimits, modulus: float) -> float:
    """The people whom a reading adds; NaN for a jump. `modulus` is the register's, or 0 if unknown."""
    if _has_recovered(register, total, limits):
        register.value = register.before_jump + register.since_jump
        register.before_jump = _NO_JUMP
        register.unconfirmed = 0.0
        if total < register.value:
            return 0.0
    change = total - register.value
    if 0 <= change <= (max(limits.likely, limits.possible) if register.unconfirmed else limits.likely):
        return _count(register, total, change + register.unconfirmed)
    if change < 0:
        wrapped = _wrapped(register, total, limits, modulus)
        if not math.isnan(wrapped):
            return _count(register, total, wrapped)
        if is_reset(register, total, limits, modulus):
            return reset(register, total)
        if -change <= limits.usual:
            return 0.0
    _jump(register, total)
    register.unconfirmed = change if 0 < change <= limits.possible else 0.0
    return math.nan


@row_step
def is_reset(register: Register, total: float, limits: RiseLimits, modulus: float) -> bool:
    fall = register.value - total
    is_small = fall > 0 and total <= limits.usual and (total <= fall or register.value <= _SMALL_TOTAL)
    if not is_small or _has_recovered(register, total, limits):
        return False
    return math.isnan(_wrapped(register, total, limits, modulus))


@row_step
def reset(register: Register, total: float) -> float:
    """Take `total` as the people since a reset, and return it."""
    _jump(register, total)
    return _count(register, total, total)


@row_step
def _count(register: Register, total: float, people: float) -> float:
    if register.unconfirmed:
        register.before_jump = _NO_JUMP
    register.value = total
    register.unconfirmed = 0.0
    register.since_jump += people
    return people


@row_step
def _jump(register: Register, total: float) -> None:
    # In a burst of garbage, the value to return to is the one before the burst.
    if register.before_jump <= _SMALL_TOTAL or register.since_jump > _BURST_PEOPLE:
        register.before_jump = register.value
        register.since_jump = 0.0
    register.value = total
    register.unconfirmed = 0.0


@row_step
def _has_recovered(register: Register, total: float, limits: RiseLimits) -> bool:
    before = register.before_jump
    if before == _NO_JUMP:
        return False
    if register.value > before:  # it jumped up, or has since grown past its old value
        is_back = 0 <= total - before <= limits.likely and register.value - total > limits.usual
        return is_back and register.since_jump <= _SMALL_TOTAL
    # A total that has long been counting again passes its old value by ordinary traffic.
    traffic = limits.typical if register.since_jump <= _SMALL_TOTAL else limits.likely
    return 0 <= total - before <= limits.possible + before and before - register.value > traffic


@row_step
def _wrapped(register: Register, total: float, limits: RiseLimits, modulus: float) -> float:
    """The people whom a wrap would mean; NaN if it is none."""
    if modulus:
        people = modulus - register.value + total
        return people if 0 < people <= min(limits.likely, modulus / 2) else math.nan
    for size in _MODULI:
        if size > register.value:
            # A reset can fall anywhere, so it is the likelier unless the top was within easy reach.
            people = size - register.value + total
            return people if size - register.value <= size / 20 and people <= limits.usual else math.nan
    return math.nan
