"""The states that a door or an escalator can be in."""

from enum import StrEnum


class Passage(StrEnum):
    """Which way people may pass. `in` is onto the floor, into a door's `into` zone, or along a link."""

    OPEN = "open"
    CLOSED = "closed"
    IN_ONLY = "in_only"
    OUT_ONLY = "out_only"
