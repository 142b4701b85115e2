"""The states that a door or a link can be in."""

from enum import StrEnum


class Passage(StrEnum):
    """Which way people may pass. `in` is onto the floor, into a door's `into` zone, or along a link."""

    OPEN = "open"
    CLOSED = "closed"
    IN_ONLY = "in_only"
    OUT_ONLY = "out_only"

    @property
    def lets_in(self) -> bool:
        return self in (Passage.OPEN, Passage.IN_ONLY)

    @property
    def lets_out(self) -> bool:
        return self in (Passage.OPEN, Passage.OUT_ONLY)
