"""Where people go next from a region and after how long, given the link that they entered it by.

The way in stands for their origin and direction, so no track needs to be whole from door to door. Stays are
competing risks on a life table (Aalen and Johansen 1978), with the visits under way as censored. With d the
visits that ended in an age class and n those that reached it, the hazard is

    h = (d + k·h₀) / (n + k)

where h₀ is that of the whole region, itself drawn in the same way to a log-logistic stay whose median is
the time to walk across. Time lost in a queue is taken off a stay, as the flow model adds it back.
"""

import numpy as np
from scipy.sparse import csr_array

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.twin.forecast.flow.network import AGES, NONE, OUTSIDE
from crowdtwin.twin.forecast.flow.tracked.regions import WALKING_SPEED, LinkKind, Regions

# All chosen.
_MAX_WAYS_IN = 24  # of a region that are told apart, as the table grows with their square
_KEPT = 1000.0  # visits of each approach that are remembered
_PRIOR_VISITS = 1.0  # k
_LEAST_SHARE = 0.005  # of a turn; rarer ones are put down to tracking errors
_TIMETABLED_DRAW = 10.0  # of a train's door against another way on, before any visit is seen


class TurnIndex:
    """An *approach* is a region and a way into it. A *turn* is an approach and a link out of its region."""

    def __init__(self, regions: Regions) -> None:
        inward = np.flatnonzero(regions.target != OUTSIDE)
        is_merged = np.bincount(regions.target[inward]) > _MAX_WAYS_IN
        stands_for = np.where(
            is_merged[regions.target[inward]], regions.appearance[regions.target[inward]], inward
        )
        self.way_in, approaches = np.unique(stands_for, return_inverse=True)  # [approach]: link
        self.approach_of = np.full(len(regions.door), NONE)  # [link]
        self.approach_of[inward] = approaches
        self.region = regions.target[self.way_in]  # [approach]
        outward = np.flatnonzero(regions.source != OUTSIDE)
        outward = outward[regions.source[outward].argsort(kind="stable")]
        starts = regions.source[outward].searchsorted(np.arange(regions.count + 1))
        self._rank = np.zeros(len(regions.door), np.intp)
        self._rank[outward] = np.arange(len(outward)) - starts[regions.source[outward]]
        sizes = np.diff(starts)[self.region]
        self.first = np.append(0, sizes.cumsum())  # [approach + 1]: turn
        self.approach = np.repeat(np.arange(len(sizes)), sizes)  # [turn]
        offset = np.arange(self.first[-1]) - self.first[self.approach]
        self.link = outward[starts[self.region][self.approach] + offset]  # [turn]
        self._by_approach = _summing(self.approach)
        self._by_region = _summing(self.region)

    def turn(self, way_in: Indices, way_out: Indices) -> Indices:
        turns: Indices = self.first[self.approach_of[way_in]] + self._rank[way_out]
        return turns

    def by_approach(self, values: Numbers) -> Numbers:
        """Sum [turn, ...] to [approach, ...]."""
        sums: Numbers = self._by_approach @ values
        return sums

    def pooled(self, values: Numbers) -> Numbers:
        """[approach, ...]: the sum over each approach's region."""
        sums: Numbers = (self._by_region @ values)[self.region]
        return sums


class Turns:
    """`ended` [turn, age] counts the visits that ended at most at each of AGES, and after the one before."""

    def __init__(self, regions: Regions, memory: StateDict, links: Indices) -> None:
        """`links` has the present index of each link in `memory`, or NONE."""
        self.index = TurnIndex(regions)
        self.ended = np.zeros((len(self.index.link), len(AGES)))
        if memory:
            way_in = links[memory["way_in"]]
            way_out = links[memory["way_out"]]
            fits = (way_in != NONE) & (way_out != NONE) & (regions.target[way_in] == regions.source[way_out])
            np.add.at(self.ended, self.index.turn(way_in[fits], way_out[fits]), memory["ended"][fits])
        self._visits = self.index.by_approach(self.ended.sum(axis=1))

    def add(self, way_in: Indices, way_out: Indices, stay: Numbers) -> None:
        """Take in visits that have ended, after `stay` seconds each."""
        index = self.index
        np.add.at(self.ended, (index.turn(way_in, way_out), age_class(stay)), 1)
        self._visits += np.bincount(index.approach_of[way_in], minlength=len(self._visits))
        for approach in np.flatnonzero(self._visits > 1.05 * _KEPT):
            self.ended[index.first[approach] : index.first[approach + 1]] *= _KEPT / self._visits[approach]
            self._visits[approach] = _KEPT

    def state_dict(self) -> StateDict:
        seen = np.flatnonzero(self.ended.any(axis=1))
        return {
            "way_in": self.index.way_in[self.index.approach[seen]],
            "way_out": self.index.link[seen],
            "ended": self.ended[seen].astype(np.float32),
        }


def age_class(seconds: Numbers) -> Indices:
    return AGES.searchsorted(seconds).clip(max=len(AGES) - 1)


def estimate_turns(
    regions: Regions, index: TurnIndex, ended: Numbers, under_way: Numbers, is_timetabled: Mask, is_loss: Mask
) -> Numbers:
    """[turn, age]: the chance that a visit of the turn's approach ends by that turn in that age class.

    `ended` is `Turns.ended`, `under_way` [approach, age] counts the visits that have not ended yet, and
    `is_timetabled` [link] marks the doors at which people wait for a schedule entry. `is_loss` [link] marks
    those that are only errors of the tracker.
    """
    events = index.by_approach(ended)
    at_risk = (events + under_way)[:, ::-1].cumsum(axis=1)[:, ::-1] - under_way / 2
    median = np.maximum(regions.length / WALKING_SPEED, 1.0)[index.region]
    prior = 1 / (1 + (AGES / median[:, None]) ** 2)
    hazard = 1 - prior / np.column_stack([np.ones(len(prior)), prior[:, :-1]])
    hazard = (index.pooled(events) + _PRIOR_VISITS * hazard) / (index.pooled(at_risk) + _PRIOR_VISITS)
    hazard = (events + _PRIOR_VISITS * hazard) / (at_risk + _PRIOR_VISITS)
    hazard[:, -1] = 1
    ending = -np.diff((1 - hazard).cumprod(axis=1), prepend=1)

    def shares(weights: Numbers) -> Numbers:
        return weights / np.maximum(index.by_approach(weights), 1e-300)[index.approach]

    taken = ended.sum(axis=1)
    came_from = regions.source[index.way_in[index.approach]]
    is_back = (regions.target[index.link] == came_from) & (came_from != OUTSIDE)
    is_back |= (index.link == index.way_in[index.approach] + 1) & (
        regions.kind[index.link] == LinkKind.OUTER_DOOR
    )
    guess = np.where(is_timetabled[index.link], _TIMETABLED_DRAW, 1.0)
    guess[is_timetabled[index.link] & is_timetabled[index.way_in[index.approach]]] = 0
    guess = (
        (np.bincount(index.link, taken)[index.link] + guess)
        * ~is_loss[index.link]
        * np.where(is_back, 1e-3, 1)
    )
    overall = shares(taken + _PRIOR_VISITS * shares(guess))
    overall = shares(
        overall * (overall >= np.minimum(_LEAST_SHARE, 0.1 / np.diff(index.first))[index.approach])
    )
    by_age = shares(ended * (overall > 0)[:, None] + _PRIOR_VISITS * overall[:, None])
    chances: Numbers = by_age * ending[index.approach]
    return chances


def _summing(groups: Indices) -> csr_array:
    return csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
