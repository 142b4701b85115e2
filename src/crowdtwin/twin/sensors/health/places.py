"""The health of each door's and each zone's sensors together, which is what the estimators read."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Mask, Numbers, Records
from crowdtwin.base.times import NEVER
from crowdtwin.twin.state.tables import array_field

NONE = -1  # in place of an index


@dataclass
class PlaceRow:
    """A door or a zone. It is as healthy as the worst of the sensors whose readings add up to its own."""

    heard: bool = False
    period: int = 0  # 0 unless its sensors report by the clock
    first: int = NEVER
    last: int = -NEVER
    valid_until: int = -NEVER  # their last reports are current
    fresh_until: int = -NEVER  # a zone's level counts as measured
    failed_since: int = NEVER  # when they last all worked; NEVER while they do
    steady: bool = False  # a reading has repeated, and may turn out to be frozen
    first_sensor: int = NONE
    # Neighbours are the counters in use between the same two places, and form a group.
    group: int = NONE  # the first door of a door's group, which holds the fields that begin so
    is_reversed: bool = False  # its "in" is the group's "out"
    group_size: int = 0
    group_heard: int = -NEVER  # when any of them last reported
    # Sums over the counters in use, as of the last slot's end.
    traffic: float = 0.0
    group_traffic: Numbers = array_field(2)
    group_counted: Numbers = array_field(2)


class PlaceHealth:
    """The columns of a `table` of `PlaceRow`s: the doors or the zones, in the site's order."""

    def __init__(self, table: Records) -> None:
        self.table = table
        self.heard: Mask = table["heard"]
        self.period: NDArray[np.int64] = table["period"]
        self.first: NDArray[np.int64] = table["first"]
        self.last: NDArray[np.int64] = table["last"]
        self.valid_until: NDArray[np.int64] = table["valid_until"]
        self.failed_since: NDArray[np.int64] = table["failed_since"]

    @property
    def failed(self) -> Mask:
        return self.failed_since < NEVER
