"""What the run of one counter's rows shows: their usual step, and whether they are running totals.

Counts per interval rise about as often as they fall. Totals only rise, apart from resets, and soon stand far
above their own steps. A short or small ramp may be either, so totals need one of these besides:

- they stand 100 steps high, or 20 over eight rises;
- they often stay at one figure above 10, as when nobody passes, which counts by chance hardly do;
- they rise 20 times by varying amounts.

Counts may climb through each day or week too. They then fall back part of the way, where a total would start
again from nothing. Rows of a day or more often rise for a while, so they need a long rise with hardly a fall.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.times import DAY, MINUTE

Times = NDArray[np.int64]

# The numbers below are chosen, not fitted.
_MIN_STEP = MINUTE  # closer rows are single crossings, or as good as
_REGULAR = 0.8  # the share of the gaps that are whole steps
_LONGER = 1.2  # steps up to which a gap is one interval, as for months and when clocks go back
_RISES_PER_FALL = 5
_RISES_PER_SLIP = 10  # a slip is a fall to over half, which no reset explains
_MIN_RISES = 3
_SOME_RISES = 8
_DOUBTFUL_RISES = 12
_MANY_RISES = 20
_HIGH = 20  # steps
_VERY_HIGH = 100  # steps
_METER_HIGH = 1000  # steps: hardly any counts are that steady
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


def judge(directions: Sequence[Numbers], step: int, *, is_documented: bool) -> Verdict:
    """Whether a series holds totals.

    Args:
        directions: its figures each way, in order of time; NaN where there is none.
        step: the usual time between its rows.
        is_documented: its columns are documented to hold intervals, so a ramp one way alone is taken as such.
    """
    directions = [figures[~np.isnan(figures)] for figures in directions]
    verdicts = [_judge(figures, needs_height=False) for figures in directions]
    if not is_documented:
        verdicts = [_doubted(*pair) for pair in zip(verdicts, directions, strict=True)]
    if step >= DAY and Verdict.TOTALS in verdicts and not any(map(_are_daily_totals, directions)):
        verdicts = [Verdict.EITHER if verdict is Verdict.TOTALS else verdict for verdict in verdicts]
    telling: list[Verdict] = [verdict for verdict in verdicts if verdict is not Verdict.TOO_FEW]
    if is_documented and len(telling) == 1:
        telling = [_judge(figures, needs_height=True) for figures in directions]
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


def _height(figures: Numbers) -> float:
    """The usual figure, in usual rises; 0 without a rise."""
    changes = np.diff(figures)
    rises = changes[changes > 0]
    return float(np.median(figures[figures > 0]) / np.median(rises)) if len(rises) else 0.0


def _doubted(verdict: Verdict, figures: Numbers) -> Verdict:
    """A short export that never falls may be one day's totals, or a few readings of a meter."""
    changes = np.diff(figures)
    if verdict is not Verdict.TOO_FEW or (changes < 0).any():
        return verdict
    is_long = np.count_nonzero(changes) >= _SOME_RISES and figures.max() > _SMALL
    return Verdict.EITHER if is_long or _height(figures) >= _METER_HIGH else verdict


def _are_daily_totals(figures: Numbers) -> bool:
    changes = np.diff(figures)
    rises = np.count_nonzero(changes > 0)
    falls = np.count_nonzero(changes < 0)
    height = _height(figures)
    is_long = rises >= (_SOME_RISES if height >= _VERY_HIGH else _MANY_RISES)
    return height >= _METER_HIGH or bool(is_long and rises >= _MANY_RISES * falls)


def _judge(figures: Numbers, *, needs_height: bool) -> Verdict:
    changes = np.diff(figures)
    rises = changes[changes > 0]
    falls = np.count_nonzero(changes < 0)
    if len(rises) < _MIN_RISES:
        return Verdict.TOO_FEW
    if len(rises) < _RISES_PER_FALL * falls:
        return Verdict.INTERVALS
    height = _height(figures)
    slips = np.count_nonzero((changes < 0) & (2 * figures[1:] > figures[:-1]))
    if slips > 1 and len(rises) < _RISES_PER_SLIP * slips and height < _METER_HIGH:
        return Verdict.EITHER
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
