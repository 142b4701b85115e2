"""Read the agent layer's state out, as people and as zone counts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.figures import BAND_DEVIATIONS, Basis, Figures
from crowdtwin.twin.state.people import People
from crowdtwin.twin.tracking.handover import Handover
from crowdtwin.twin.tracking.tracks import Tracks

_MEASURED_SHARE = 0.8  # of a zone's floor that must be in view
_WATCHED_SHARE = 0.3
_LOST_SHARE = 0.2  # of a zone's floor whose silence leaves its count in doubt
_GRACE = 15 * SECOND  # that the simulator stands in for a silent source
_TRACKS_TO_TELL = 100  # new tracks, after which a zone that none has entered is known to be unseen
_SHARED_ERROR = 0.15  # variance for each hidden person beyond their own: guesses fail together


class Census:
    def __init__(self, space: Space, tracks: Tracks, handover: Handover) -> None:
        self._space, self._tracks, self._handover = space, tracks, handover
        self._sight, self._hidden = handover.sight, handover.hidden
        self._reached = np.zeros(len(space.is_drawn), bool)  # by a hidden person, while sources were live
        self._sure_at = np.full(len(space.is_drawn), -NEVER - _GRACE)

    @property
    def watched(self) -> NDArray[np.bool_]:
        return self._sight.seen_share >= _WATCHED_SHARE

    def review(self, now: int) -> None:
        """Note which zones the layer has a view of, so that it can tell later how stale that is."""
        self._reached |= self._hidden_counts().sum(axis=0) >= 0.5
        self._sure_at = np.where(self._in_doubt(), self._sure_at, now)

    def people(self, now: int) -> People:
        rows, slots = self._tracks.principal(), self._hidden.slots
        selves, weight = self._hidden.crowd.people.take(slots, 1), self._hidden.weight[:, slots]
        # The self nearest the middle of the rest: their mean might lie in a wall, or between storeys.
        off_centre = sum((selves[axis] - np.average(selves[axis], 0, weight)) ** 2 for axis in "xy")
        likeliest = selves[(weight / (1 + off_centre)).argmax(axis=0), np.arange(len(slots))]
        seen, last, places = self._tracks.rows, self._hidden.last.take(slots), self._tracks.places(rows, now)
        order = np.argsort(np.concatenate([seen["key"][rows], last["key"]]), kind="stable")

        def joined(in_view: NDArray[Any], out_of_view: NDArray[Any]) -> NDArray[Any]:
            return np.concatenate([in_view, out_of_view])[order]

        def column(name: str) -> NDArray[Any]:
            return joined(seen[name][rows], last[name])

        return People(
            time=now,
            key=column("key"),
            ids=joined(self._tracks.ids[rows], self._hidden.ids[slots]),
            x=joined(places[:, 0], likeliest["x"]),
            y=joined(places[:, 1], likeliest["y"]),
            vx=joined(seen["vx"][rows], likeliest["vx"]),
            vy=joined(seen["vy"][rows], likeliest["vy"]),
            seen=order < len(rows),
            presence=joined(np.ones(len(rows)), weight.sum(axis=0)),
            arrived=column("arrived"),
            measured_at=column("measured_at"),
            measured_x=column("measured_x"),
            measured_y=column("measured_y"),
        )

    def occupancy(self, now: int) -> Figures:
        seen = self._space.zones.count(*self._tracks.places(self._tracks.principal(), now).T)
        chances = self._hidden_counts()
        hidden = chances.sum(axis=0)
        unseen = (1 - self._sight.seen_share) * (self._sight.seen_share < _MEASURED_SHARE)
        spread = BAND_DEVIATIONS * np.sqrt(
            (chances * (1 - chances)).sum(axis=0) + (_SHARED_ERROR * hidden + 0.5) * unseen
        )
        low, count, high = (seen + np.round(hidden + side * spread).clip(min=0) for side in (-1, 0, 1))
        basis = np.where(unseen > 0, Basis.INFERRED, Basis.MEASURED).astype(np.int8)
        first_visit = (seen > 0) & (self._sight.seen_share + self._sight.lost_share == 0)
        known = self._space.is_drawn & (~self._in_doubt() | first_visit | (now < self._sure_at + _GRACE))
        return Figures(count, low, high, basis).where(known, Figures.unknown(1))

    def _hidden_counts(self) -> NDArray[np.float64]:
        """[person, zone]: the chance that each hidden person is there."""
        slots, selves = self._hidden.slots, self._hidden.crowd.people
        return self._space.zones.count(
            selves["x"][:, slots].T, selves["y"][:, slots].T, self._hidden.weight[:, slots].T
        )

    def _in_doubt(self) -> NDArray[np.bool_]:
        """Zones that a silent source used to see, or that nothing has ever shown."""
        share, lost = self._sight.seen_share, self._sight.lost_share
        untold = self._sight.is_learning and self._handover.turnover.births < _TRACKS_TO_TELL
        shown = (share > 0) | (self._reached & (self._sight.any_live or len(self._hidden.slots) > 0)) | untold
        return (lost > _LOST_SHARE * (share + lost)) | ~shown
