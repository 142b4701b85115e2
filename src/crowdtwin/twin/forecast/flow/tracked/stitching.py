"""Join people who come into sight to those who went out of it, by the assignment of least cost.

Who is who does not matter to the flow model, only how many pass through a blind spot and after how long. So
someone who comes out of an unseen region is joined to anyone in it, however long they have been there.
The cost is the log ratio of the time taken to that at walking speed, plus the change of course.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from crowdtwin.base.arrays import Indices, Numbers, Points, Records
from crowdtwin.twin.forecast.flow.network import NONE
from crowdtwin.twin.forecast.flow.tracked.regions import WALKING_SPEED, LinkKind, Regions

# All chosen.
_FASTER = 1.15  # than when they were last seen, at most; more would let one join too early cause the next
_STEP = 0.5  # m
_SLACK = 2.0  # s
_STRIDE = 3.0  # m, below which a displacement says little of the course
_OFF_COURSE = 1.5  # m within which the tracker is believed to have found someone again
_TURN_COST = 1.5  # of going sideways, or nowhere
_PLAUSIBLE = 1.5  # cost, for all other pairs
_RETURNING = 45.0  # s, after which someone may have turned back instead
_EMERGING = 4.0  # m from a region within which someone may have come out of it
_MAX_JOINED = 300  # people on each side, for one region at one look
_RENAMED = 0.6  # m from where a track that ended was heading, within which a new one is the same person
_CALIBRATED_OVER = 3600.0  # s
_PRIOR_STAYS = 300.0  # person-seconds, at a scale of 1
_MAX_SCALE = 4.0
_IMPOSSIBLE = 1e3


def renamed(expected: Points, new: Points) -> tuple[Indices, Indices]:
    """Pair the places where tracks that ended were `expected` with those of `new` ones: indices into each."""
    distance, nearest = KDTree(new.view(float).reshape(-1, 2)).query(expected.view(float).reshape(-1, 2))
    near = np.flatnonzero(distance < _RENAMED)
    taken, first = np.unique(np.asarray(nearest)[near], return_index=True)
    return near[first], taken


def join(
    new: Records, found: Indices, from_door: Numbers, unseen: Records, regions: Regions
) -> tuple[Indices, Indices]:
    """Pair visits that are `new` in the regions `found` with `unseen` ones: indices into each.

    `from_door` has the metres to the outer door that each could have come by, or infinity. One who is nearer
    to that than to a blind spot is a newcomer, unless the tracker knows them for someone that it had missed.
    """
    is_free = np.ones(len(unseen), bool)
    hidden_in = np.where(unseen["ahead"] == NONE, unseen["region"], unseen["ahead"])
    came_from = np.where(unseen["ahead"] == NONE, regions.source[unseen["link"]], unseen["region"])
    pairs = [np.zeros((2, 0), np.intp)]
    for region in set(found.tolist()):
        rows = np.flatnonzero(found == region)[:_MAX_JOINED]
        columns = np.flatnonzero(is_free & regions.is_near(region)[hidden_in])[-_MAX_JOINED:]
        if not len(columns):
            continue
        back = new.take(rows)[:, None]
        hidden = unseen.take(columns)
        way = regions.on_plan(back["place"]) - regions.on_plan(hidden["place"])
        elapsed = back["seen_at"] - hidden["seen_at"]
        heading = np.exp(1j * np.angle(hidden["velocity"]))
        turn = 1 - (way / heading).real / np.maximum(abs(way), _STRIDE)
        cost = abs(np.log((elapsed + _SLACK) / (abs(way) / WALKING_SPEED + _SLACK))) + _TURN_COST * turn
        cost = np.where(hidden_in[columns] == region, np.minimum(cost, abs(way)), cost)
        goes_back = (came_from[columns] == region) & (hidden_in[columns] != region)
        cost = np.where(goes_back, 2 * _PLAUSIBLE + 1 / (elapsed + _SLACK), cost)  # first in, first out
        fastest = _FASTER * np.maximum(abs(hidden["velocity"]), WALKING_SPEED)
        is_possible = (cost < _PLAUSIBLE) & ~goes_back & np.isinf(from_door[rows, None])
        for other in set(hidden_in[columns].tolist()) - {region}:
            is_beside = regions.distance(other, back["place"][:, 0]) < np.minimum(from_door[rows], _EMERGING)
            may_return = regions.is_dead_end[other] | (elapsed > _RETURNING)
            is_possible |= is_beside[:, None] & (hidden_in[columns] == other) & (may_return | ~goes_back)
        is_possible &= abs(way) < fastest * elapsed + _STEP
        was_missed = (back["key"] == hidden["key"]) & (abs(way - hidden["velocity"] * elapsed) < _OFF_COURSE)
        is_possible |= was_missed
        cost[was_missed] = 0
        row, column = linear_sum_assignment(np.where(is_possible, cost, _IMPOSSIBLE))
        kept = is_possible[row, column]
        is_free[columns[column[kept]]] = False
        pairs.append(np.array([rows[row[kept]], columns[column[kept]]]))
    back_rows, hidden_rows = np.concatenate(pairs, axis=1)
    return back_rows, hidden_rows


class StayCalibration:
    """Scales the stays in dead ends, where a join says nothing of how long someone was there.

    By Little's law, the stays in a room add up to the time integral of its count, which counters give.
    """

    def __init__(self, regions: Regions) -> None:
        zones = regions.zones
        whole = np.flatnonzero(np.diff(zones.indptr) == 1)
        region = zones.indices[zones.indptr[whole]]
        has_outer_door = np.isin(region, regions.target[regions.kind == LinkKind.OUTER_DOOR])
        is_room = regions.is_dead_end[region] & ~has_outer_door & regions.has_outer_doors
        self._zones = whole[is_room]
        self._rooms = region[is_room]
        self.has_rooms = bool(is_room.any())
        self._counted = np.zeros(regions.count)  # person-seconds
        self._ended = np.zeros(regions.count)

    def add(self, seconds: float, counts: Numbers, regions: Indices, stays: Numbers) -> None:
        """Take in the zones' `counts` over the last `seconds`, and the `stays` that ended in `regions`."""
        if self.has_rooms:
            is_known = np.zeros(len(self._ended), bool)
            is_known[self._rooms] = np.isfinite(counts[self._zones])
            kept = np.exp(-seconds / _CALIBRATED_OVER)
            self._counted[self._rooms] = (
                kept * self._counted[self._rooms] + np.nan_to_num(counts[self._zones]) * seconds
            )
            self._ended = kept * self._ended + is_known * np.bincount(regions, stays, len(self._ended))

    def scale(self, visits: Records, now: float) -> Numbers:
        """[region]: at least 1, since joins that come too early are the only error that builds up."""
        followed = self._ended + np.bincount(visits["region"], now - visits["since"], len(self._ended))
        scale: Numbers = ((self._counted + _PRIOR_STAYS) / (followed + _PRIOR_STAYS)).clip(1, _MAX_SCALE)
        return scale
