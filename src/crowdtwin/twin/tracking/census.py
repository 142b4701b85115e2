"""Read the agent layer's state out, as people and as zone counts."""

import numpy as np
from numpy.typing import NDArray

from crowdtwin.ingest.observations import Numbers
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.sim.jit import Floats, Records, routine
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.figures import BAND_DEVIATIONS, Basis, Figures
from crowdtwin.twin.state.people import People
from crowdtwin.twin.tracking.handover import Handover
from crowdtwin.twin.tracking.pairing import Rows
from crowdtwin.twin.tracking.tracks import Tracks

_MEASURED_SHARE = 0.8  # of a zone's floor that must be in view
_WATCHED_SHARE = 0.3
_LOST_SHARE = 0.2  # of a zone's floor whose silence leaves its count in doubt
_GRACE = 15 * SECOND  # that the simulator stands in for a silent source
_TRACKS_TO_TELL = 100  # new tracks, after which a zone that none has entered is known to be unseen
_SHARED_ERROR = 0.15  # variance for each hidden person beyond their own: guesses fail together
_SAMPLE = 2000  # hidden people from whom the variance is taken

_KEY, _ARRIVED, _MEASURED_AT = range(3)
_X, _Y, _VX, _VY, _PRESENCE, _MEASURED_X, _MEASURED_Y = range(7)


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
        self._reached |= self._hidden_counts() >= 0.5
        self._sure_at = np.where(self._in_doubt(), self._sure_at, now)

    def people(self, now: int) -> People:
        tracks, hidden = self._tracks, self._hidden
        rows, slots = tracks.principal(), hidden.slots
        order = np.concatenate([tracks.rows["key"][rows], hidden.last["key"][slots]]).argsort(kind="stable")
        whole, real = np.empty((3, len(order)), np.int64), np.empty((7, len(order)))
        position = np.empty_like(order)
        position[order] = np.arange(len(order))
        in_view, out_of_view = np.split(position, [len(rows)])
        _copy_tracks(tracks.rows, rows, in_view, whole, real)
        _copy_tracks(hidden.last, slots, out_of_view, whole, real)
        real[_X, in_view], real[_Y, in_view] = tracks.places(rows, now).T
        _copy_likeliest(hidden.crowd.people, hidden.weight, slots, out_of_view, real)
        return People(
            time=now,
            key=whole[_KEY],
            ids=np.concatenate([tracks.ids.take(rows), hidden.ids.take(slots)]).take(order),
            x=real[_X],
            y=real[_Y],
            vx=real[_VX],
            vy=real[_VY],
            seen=order < len(rows),
            presence=real[_PRESENCE],
            arrived=whole[_ARRIVED] > 0,
            measured_at=whole[_MEASURED_AT],
            measured_x=real[_MEASURED_X],
            measured_y=real[_MEASURED_Y],
        )

    def occupancy(self, now: int) -> Figures:
        seen = self._space.zones.count(*self._tracks.places(self._tracks.principal(), now).T)
        hidden = self._hidden_counts()
        unseen = (1 - self._sight.seen_share) * (self._sight.seen_share < _MEASURED_SHARE)
        spread = BAND_DEVIATIONS * np.sqrt(self._hidden_variance() + (_SHARED_ERROR * hidden + 0.5) * unseen)
        low, count, high = (seen + np.round(hidden + side * spread).clip(min=0) for side in (-1, 0, 1))
        basis = np.where(unseen > 0, Basis.INFERRED, Basis.MEASURED).astype(np.int8)
        first_visit = (seen > 0) & (self._sight.seen_share + self._sight.lost_share == 0)
        known = self._space.is_drawn & (~self._in_doubt() | first_visit | (now < self._sure_at + _GRACE))
        return Figures(count, low, high, basis).where(known, Figures.unknown(1))

    def _hidden_counts(self) -> Numbers:
        return self._space.zones.count(
            *_selves(self._hidden.crowd.people, self._hidden.weight, self._hidden.slots)
        )

    def _hidden_variance(self) -> Numbers:
        """Of those counts, as if people's chances were independent. Of many people, from a sample."""
        hidden, slots = self._hidden, self._hidden.slots
        every = len(slots) // _SAMPLE + 1
        selves = _selves(hidden.crowd.people, hidden.weight, slots[::every].copy())
        chances = self._space.zones.count(*selves.reshape(3, -1, hidden.level.selves)).clip(max=1)
        return np.asarray(every * (chances * (1 - chances)).sum(axis=0))

    def _in_doubt(self) -> NDArray[np.bool_]:
        """Zones that a silent source used to see, or that nothing has ever shown."""
        share, lost = self._sight.seen_share, self._sight.lost_share
        untold = self._sight.is_learning and self._handover.turnover.births < _TRACKS_TO_TELL
        shown = (share > 0) | (self._reached & (self._sight.any_live or len(self._hidden.slots) > 0)) | untold
        return (lost > _LOST_SHARE * (share + lost)) | ~shown


@routine
def _selves(selves: Records, weight: Numbers, slots: Rows) -> Floats:
    """[x, y or weight, each person's selves in turn]"""
    points = np.empty((3, len(slots) * len(selves)), np.float32)
    for member in range(len(selves)):
        for index, slot in enumerate(slots):
            one, point = selves[member, slot], index * len(selves) + member
            points[0, point], points[1, point], points[2, point] = one.x, one.y, weight[member, slot]
    return points


@routine
def _copy_tracks(tracks: Records, rows: Rows, columns: Rows, whole: NDArray[np.int64], real: Numbers) -> None:
    for index in range(len(rows)):
        track, to = tracks[rows[index]], columns[index]
        whole[_KEY, to], whole[_ARRIVED, to], whole[_MEASURED_AT, to] = (
            track.key,
            track.arrived,
            track.measured_at,
        )
        real[_VX, to], real[_VY, to], real[_PRESENCE, to] = track.vx, track.vy, 1
        real[_MEASURED_X, to], real[_MEASURED_Y, to] = track.measured_x, track.measured_y


@routine
def _copy_likeliest(selves: Records, weight: Numbers, slots: Rows, columns: Rows, real: Numbers) -> None:
    """The self nearest the middle of the rest: their mean might lie in a wall, or between storeys."""
    for index, slot in enumerate(slots):
        presence = sum_x = sum_y = highest = 0.0
        for member in range(len(selves)):
            one, share = selves[member, slot], weight[member, slot]
            presence, sum_x, sum_y = presence + share, sum_x + one.x * share, sum_y + one.y * share
        likeliest = 0
        for member in range(len(selves)):
            one = selves[member, slot]
            off_centre = (one.x - sum_x / presence) ** 2 + (one.y - sum_y / presence) ** 2
            if weight[member, slot] / (1 + off_centre) > highest:
                likeliest, highest = member, weight[member, slot] / (1 + off_centre)
        one, to = selves[likeliest, slot], columns[index]
        real[_X, to], real[_Y, to], real[_VX, to], real[_VY, to] = one.x, one.y, one.vx, one.vy
        real[_PRESENCE, to] = presence
