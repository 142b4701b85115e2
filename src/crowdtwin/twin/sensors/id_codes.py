"""Tell a source's ids apart by 64 bits each, so that a frame is looked up without an object for each row."""

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Names
from crowdtwin.sim.jit import brief, inlined

Codes = NDArray[np.uint64]

UNKNOWN_ID = -1

_ODD, _OTHER_ODD = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)  # splitmix64's multipliers


def codes_of(feed: int, ids: Names) -> Codes:
    """Among 100,000 people, a new id takes another's code less than once in 10^14."""
    letters = np.ascontiguousarray(ids).view(np.uint32).reshape(len(ids), ids.itemsize // 4)
    return _codes(feed, letters)


class CodeIndex:
    """Finds the row of each code. Of rows with one code, the first."""

    def __init__(self, codes: Codes) -> None:
        self._codes = codes.copy()
        self._rebuild()

    def find(self, codes: Codes) -> NDArray[np.intp]:
        """UNKNOWN_ID for those that it does not have."""
        return _find(self._table, self._codes, np.ascontiguousarray(codes))

    def assign(self, rows: NDArray[np.intp], codes: Codes) -> None:
        """Give some rows other codes, in a time that does not depend on the number of rows."""
        self._codes[rows] = codes
        self._room -= len(rows)  # their old entries stay, and match nothing
        if self._room < 0:
            self._rebuild()
        else:
            _insert(self._table, self._codes, rows)

    def _rebuild(self) -> None:
        count = len(self._codes)
        self._table = np.full(2 << count.bit_length(), UNKNOWN_ID, np.int32)
        self._room = count // 2
        _insert(self._table, self._codes, np.arange(count))


@inlined
def _stirred(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * _ODD
    bits = (bits ^ (bits >> np.uint64(27))) * _OTHER_ODD
    return bits ^ (bits >> np.uint64(31))


@brief
def _codes(feed: int, letters: NDArray[np.uint32]) -> Codes:
    codes = np.full(len(letters), _stirred(np.uint64(feed + 1)))
    for row in range(len(letters)):
        for column in range(letters.shape[1]):
            if letters[row, column]:  # the rest is padding, which depends on the frame's longest id
                codes[row] = _stirred(codes[row] + np.uint64(letters[row, column]))
    return codes


@inlined
def _place_of(table: NDArray[np.int32], codes: Codes, code: np.uint64) -> int:
    """Where a code is in a table whose length is a power of two, or else where it would go."""
    place = int(np.int64(code)) & (len(table) - 1)
    while table[place] != UNKNOWN_ID and codes[table[place]] != code:
        place = (place + 1) & (len(table) - 1)
    return place


@brief
def _insert(table: NDArray[np.int32], codes: Codes, rows: NDArray[np.intp]) -> None:
    for row in rows:
        place = _place_of(table, codes, codes[row])
        if table[place] == UNKNOWN_ID:
            table[place] = row


@brief
def _find(table: NDArray[np.int32], codes: Codes, wanted: Codes) -> NDArray[np.intp]:
    rows = np.empty(len(wanted), np.intp)
    for index in range(len(wanted)):
        rows[index] = table[_place_of(table, codes, wanted[index])]
    return rows
