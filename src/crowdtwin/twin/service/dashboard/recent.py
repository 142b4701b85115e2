"""The last few minutes of something, held in memory alone."""

from bisect import bisect_right
from collections import deque
from typing import Generic, NamedTuple, TypeVar

from crowdtwin.ingest.times import SECOND

Item = TypeVar("Item")

_LONGEST_GAP = 3 * SECOND  # for which an item stands for the times after it


class _Kept(NamedTuple, Generic[Item]):
    time: int
    size: int
    item: Item


class Recent(Generic[Item]):
    """An item a second, for `span` microseconds or as long as `room` bytes hold them."""

    def __init__(self, *, span: int, room: int) -> None:
        self._span, self._room = span, room
        self._kept: deque[_Kept[Item]] = deque()
        self.size = 0

    def is_due(self, time: int) -> bool:
        return not self._kept or time // SECOND > self._kept[-1].time // SECOND

    def add(self, time: int, item: Item, size: int) -> None:
        self._kept.append(_Kept(time, size, item))
        self.size += size

    def forget(self, now: int) -> None:
        while self._kept and (self.size > self._room or self._kept[0].time < now - self._span):
            self.size -= self._kept.popleft().size

    def since(self, time: int, count: int) -> list[Item]:
        """The item that stands for `time` and those after it; none if there is no such item."""
        first = max(bisect_right(self._kept, time, key=lambda kept: kept.time) - 1, 0)
        if not self._kept or abs(self._kept[first].time - time) > _LONGEST_GAP:
            return []
        return [self._kept[index].item for index in range(first, min(first + count, len(self._kept)))]
