"""Tell successive exports of one counter from the files of several counters.

A file's name stands for its source, and the sources of one door add up. But `january.csv` and `february.csv`
are one counter, whose totals run on and whose rows may be in both. So a file of door counts continues an
earlier one if they share a door and agree on every row of the time that they have in common.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np
from numpy.typing import NDArray

from crowdtwin.ingest.forms import DOOR_COUNTS, Recording
from crowdtwin.twin.sensors.ledger import MessageOutcome

_COMPARED = ("time", "door", "in", "out", "source")


def join_exports(recordings: Sequence[Recording]) -> tuple[list[Recording], list[MessageOutcome]]:
    """The recordings, each under the source of the one that it continues, and their rows that are repeats."""
    joined = list(recordings)
    repeats: list[MessageOutcome] = []
    latest: list[Recording] = []  # of each counter, the file that reaches furthest
    counts = [index for index, one in enumerate(recordings) if one.form is DOOR_COUNTS and len(one)]
    for index in sorted(counts, key=lambda index: recordings[index].rows["time"][0]):
        later = recordings[index]
        candidates = [(place, one) for place, one in enumerate(latest) if _continues(later, one)]
        if not candidates:
            latest.append(later)
            continue
        place, earlier = max(candidates, key=lambda pair: _likeness(pair[1].source, later.source))
        later = replace(later, source=earlier.source)
        repeated = int(np.searchsorted(later.rows["time"], earlier.rows["time"][-1], side="right"))
        joined[index] = replace(later, rows={name: column[repeated:] for name, column in later.rows.items()})
        if repeated < len(later):
            latest[place] = later
        names = later.rows["source"][:repeated].tolist() if "source" in later.rows else [""] * repeated
        repeats += [
            MessageOutcome(name or later.source, 0, rows, repeats=rows)
            for name, rows in Counter(names).items()
        ]
    return joined, repeats


def _continues(later: Recording, earlier: Recording) -> bool:
    if set(later.rows["door"].tolist()).isdisjoint(earlier.rows["door"].tolist()):
        return False
    start = later.rows["time"][0]
    end = earlier.rows["time"][-1]
    return _rows(later, later.rows["time"] <= end) <= _rows(earlier, earlier.rows["time"] >= start)


def _rows(recording: Recording, chosen: NDArray[np.bool_]) -> Counter[tuple[object, ...]]:
    columns = (recording.rows[name][chosen].tolist() for name in _COMPARED if name in recording.rows)
    return Counter(zip(*columns, strict=True))


def _likeness(name: str, other: str) -> float:
    """So that `left-february` follows `left-january`, and not `right-january`."""
    return SequenceMatcher(None, name, other).ratio()
