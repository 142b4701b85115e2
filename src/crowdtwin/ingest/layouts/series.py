"""What the run of one counter's rows shows: their usual step, and whether they are running totals.

Counts per interval rise about as often as they fall. Totals only rise, apart from resets, and soon stand far
above their own steps. A short or small ramp may be either, so totals need one of these besides:

- they stand 100 steps high, or 20 over eight rises;
- they often stay at one figure above 10, as when nobody passes, which counts by chance hardly do;
- they rise 20 times by varying amounts.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.times import MINUTE

Times = NDArray[np.int64]

# The numbers below are chosen, not fitted.
_MIN_STEP = MINUTE  # closer rows are single crossings, or as good as
_REGULAR = 0.8  # the share of the gaps that are whole steps
_LONGER = 1.2  # steps up to which a gap is one interval, as for months and when clocks go back
_RISES_PER_FALL = 5
_MIN_RISES = 3
_SOME_RISES = 8
_DOUBTFUL_RISES = 12
_MANY_RISES = 20
_HIGH = 20  # steps
_VERY_HIGH = 100  # steps
_SMALL = 50  # people
_MIN_PLATEAU = 10  # people
_MIN_VARIETY = 5  # different rises
_MAX_RISE = 1000  # times the median: more is a glitch


class Verdict(Enum):
    TOTALS = auto()
    INTERVALS = auto()
    EITHER = auto()
    TOO_FEW = auto()  # changes to tell


def runs(series: NDArray[np.int32]) -> Iterator[slice]:
    """The rows of each series, which lie together."""
    edges = [0, *(np.flatnonzero(np.diff(series)) + 1).tolist(), len(series)] if len(series) else []
    return (slice(*pair) for pair in pairwise(edges))


def usual_step(times: Times) -> int:
    """The time between a series' rows, which are in order; 0 if they come at no regular times."""
    gaps = np.diff(times)
    if not len(gaps := gaps[gaps > 0]):
        return 0
    lengths, uses = np.unique(gaps, return_counts=True)
    step = int(lengths[uses.argmax()])
    is_whole = (gaps % step == 0) | (abs(gaps - step) < (_LONGER - 1) * step)
    return step if step >= _MIN_STEP and is_whole.mean() >= _REGULAR else 0


def interval_ends(starts: Times, step: int) -> Times:
    """Each interval lasts a step, or up to the next one if that begins about then."""
    distinct, which = np.unique(starts, return_inverse=True)
    gaps = np.append(np.diff(distinct), step)
    ends: Times = (distinct + np.where(gaps <= _LONGER * step, gaps, step))[which]
    return ends


def judge(directions: Sequence[Numbers], *, is_documented: bool) -> Verdict:
    """Whether a series holds totals.

    Args:
        directions: its figures each way, in order of time; NaN where there is none.
        is_documented: its columns are documented to hold intervals, so a ramp one way alone is taken as such.
    """
    verdicts = [_judge(figures[~np.isnan(figures)], needs_height=False) for figures in directions]
    telling: list[Verdict] = [verdict for verdict in verdicts if verdict is not Verdict.TOO_FEW]
    if is_documented and len(telling) == 1:
        telling = [_judge(figures[~np.isnan(figures)], needs_height=True) for figures in directions]
    return next(
        (v for v in (Verdict.INTERVALS, Verdict.TOTALS, Verdict.EITHER) if v in telling), Verdict.TOO_FEW
    )


def which_are_totals(verdicts: Sequence[Verdict]) -> list[bool] | None:
    """For each series of a file, where those that say little follow the others. None if it is unclear."""
    votes = Counter(verdicts)
    if votes[Verdict.TOTALS] >= max(votes[Verdict.INTERVALS], 1):
        return [verdict is not Verdict.INTERVALS for verdict in verdicts]
    if votes[Verdict.EITHER] > votes[Verdict.INTERVALS]:
        return None
    return [verdict is Verdict.TOTALS for verdict in verdicts]


def people_in(figures: Numbers, is_total: bool) -> float:
    """Roughly how many a series counted one way."""
    if not is_total:
        return float(figures.sum())
    rises = np.diff(figures)
    rises = rises[rises > 0]
    return float(rises[rises <= _MAX_RISE * np.median(rises)].sum()) if len(rises) else 0.0


def _judge(figures: Numbers, *, needs_height: bool) -> Verdict:
    changes = np.diff(figures)
    rises = changes[changes > 0]
    falls = np.count_nonzero(changes < 0)
    if len(rises) < _MIN_RISES:
        return Verdict.TOO_FEW
    if len(rises) < _RISES_PER_FALL * falls:
        return Verdict.INTERVALS
    height = np.median(figures[figures > 0]) / np.median(rises)
    is_large = figures.max() > _SMALL
    is_long = len(rises) >= _SOME_RISES and is_large
    if height >= _VERY_HIGH or (is_long and height >= _HIGH and not needs_height):
        return Verdict.TOTALS
    if needs_height:
        return Verdict.EITHER if height >= _HIGH and is_large else Verdict.INTERVALS
    rests = 4 * np.count_nonzero((changes == 0) & (figures[1:] >= _MIN_PLATEAU)) >= len(rises)
    varies = len(np.unique(rises)) >= _MIN_VARIETY
    if (is_long and rests) or (len(rises) >= _MANY_RISES and (rests or (varies and is_large))):
        return Verdict.TOTALS
    is_doubtful = is_large and (height >= _HIGH or len(rises) >= _DOUBTFUL_RISES)
    return Verdict.EITHER if is_doubtful else Verdict.TOO_FEW
