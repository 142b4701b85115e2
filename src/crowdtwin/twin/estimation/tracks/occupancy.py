"""Read the agent layer's state out, as people and as zone counts."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Floats, Indices, Numbers, Records
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.sim.jit import routine
from crowdtwin.twin.estimation.tracks.lifecycle import TrackLifecycle
from crowdtwin.twin.estimation.tracks.outages import held_variance
from crowdtwin.twin.estimation.tracks.table import TrackTable
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.figures import BAND_DEVIATIONS, Basis, Figures
from crowdtwin.twin.state.people import People

_MEASURED_SHARE = 0.8  # of a zone's floor that must be in view
_WATCHED_SHARE = 0.3
_LOST_SHARE = 0.2  # of a zone's floor whose silence leaves its count in doubt
_FEW = 3  # people beyond that share of its count, whose loss does so too; chosen
_GRACE = 15 * SECOND  # for which a zone in doubt keeps a count; chosen
_REFILLING = (
    10 * SECOND
)  # after a source is back, until it has seen who is in an unseen zone beside it; chosen
_TRACKS_TO_TELL = 100  # new tracks, after which a zone that none has entered is known to be unseen
_SHARED_ERROR = 0.15  # variance for each hidden person beyond their own: guesses fail together
_SAMPLE = 2000  # hidden people from whom the variance is taken

_KEY, _ARRIVED, _MEASURED_AT = range(3)
_X, _Y, _VX, _VY, _PRESENCE, _MEASURED_X, _MEASURED_Y = range(7)


class TrackOccupancy:
    """A zone's count is those seen, those hidden, and those held for failed sources (see `outages`).

    A zone is in doubt when a failed source saw much of its floor or of its people, or watched the way into
    it. Its count is then held for a while with a widening band, and unknown after that.
    """

    def __init__(self, space: Space, tracks: TrackTable, handover: TrackLifecycle) -> None:
        self._space = space
        self._tracks = tracks
        self._handover = handover
        self._sight = handover.sight
        self._hidden = handover.hidden
        self._held = handover.held
        zones = len(space.is_drawn)
        self._reached = np.zeros(zones, bool)  # by a hidden person, while sources were live
        self._is_in_doubt = np.zeros(zones, bool)  # at the last review
        self._sure_at = np.full(zones, -NEVER - _GRACE)
        self._had_many_held = np.zeros(zones, bool)
        self._cut_off_until = np.full(zones, -NEVER)
        self._last_hidden = np.zeros(zones)  # as of the last frame before the zone was cut off
        self._recent_hidden: deque[tuple[int, Numbers]] = deque()

    @property
    def watched(self) -> NDArray[np.bool_]:
        return self._sight.seen_share + self._sight.lost_share >= _WATCHED_SHARE

    def review(self, now: int, heard_by: int) -> None:
        """Note which zones the layer has a view of, so that it can tell later how stale that is.

        Every source that was live until now has been heard at `heard_by` or since.
        """
        hidden = self._hidden_counts()
        self._reached |= hidden >= 0.5
        was_cut_off = now < self._cut_off_until
        is_cut_off = (self._sight.cut_off_share > _LOST_SHARE) & ~self.watched
        self._cut_off_until[is_cut_off] = NEVER
        self._cut_off_until[~is_cut_off] = self._cut_off_until[~is_cut_off].clip(max=now + _REFILLING)
        # An unseen zone drains in the seconds that it takes to notice a silence, so look back to before it.
        recent = self._recent_hidden
        recent.append((now, hidden))
        while len(recent) > 1 and recent[1][0] <= heard_by:
            recent.popleft()
        self._last_hidden = np.where(was_cut_off, self._last_hidden, recent[0][1])
        held = self._held_counts(now)[0]
        self._had_many_held &= held > 0
        if held.any():
            self._had_many_held |= held > _LOST_SHARE * (self._seen_counts(now) + held) + _FEW
        was_sure = ~self._is_in_doubt & (self._sure_at > -NEVER)
        self._is_in_doubt = self._in_doubt(now)
        # Ticks are seconds apart at a slow frame rate, so the grace runs from the tick that finds the doubt.
        self._sure_at[~self._is_in_doubt | was_sure] = now

    def people(self, now: int) -> People:
        tracks, hidden = self._tracks, self._hidden
        rows, slots = tracks.principal(), hidden.slots
        held = self._held.since(now - _GRACE)
        keys = [tracks.rows["key"][rows], hidden.last["key"][slots], self._held.rows["key"][held]]
        order = np.concatenate(keys).argsort(kind="stable")
        whole, real = np.empty((3, len(order)), np.int64), np.empty((7, len(order)))
        position = np.empty_like(order)
        position[order] = np.arange(len(order))
        in_view, out_of_view, last_seen = np.split(position, [len(rows), len(rows) + len(slots)])
        _copy_tracks(tracks.rows, rows, in_view, whole, real)
        _copy_tracks(hidden.last, slots, out_of_view, whole, real)
        _copy_tracks(self._held.rows, held, last_seen, whole, real)
        real[_X, last_seen], real[_Y, last_seen] = real[_MEASURED_X:, last_seen]
        real[_X, in_view], real[_Y, in_view] = tracks.places(rows, now).T
        _copy_likeliest(hidden.crowd.people, hidden.weight, slots, out_of_view, real)
        return People(
            time=now,
            key=whole[_KEY],
            ids=np.concatenate([tracks.ids.take(rows), hidden.ids.take(slots), self._held.ids[held]]).take(
                order
            ),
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
        sight = self._sight
        seen = self._seen_counts(now)
        held, held_for = self._held_counts(now)
        in_doubt = self._in_doubt(now)
        is_cut_off = now < self._cut_off_until
        hidden = np.where(is_cut_off, self._last_hidden, self._hidden_counts())
        unseen = (1 - sight.seen_share) * (sight.seen_share < _MEASURED_SHARE)
        held_for = np.maximum(held_for, in_doubt * (now - self._sure_at).clip(0, _GRACE) / SECOND)
        variance = self._hidden_variance() + (_SHARED_ERROR * hidden + 0.5) * unseen
        variance += is_cut_off * hidden + held_variance(held + is_cut_off * hidden, held_for)
        spread = BAND_DEVIATIONS * np.sqrt(variance)
        low, count, high = (seen + np.round(hidden + held + side * spread).clip(min=0) for side in (-1, 0, 1))
        basis = np.where(unseen + held > 0, Basis.INFERRED, Basis.MEASURED).astype(np.int8)
        first_visit = (seen > 0) & (sight.seen_share + sight.lost_share == 0) & ~is_cut_off
        known = self._space.is_drawn & (~in_doubt | first_visit | (now < self._sure_at + _GRACE))
        return Figures(count, low, high, basis).where(known, Figures.unknown(1))

    def _seen_counts(self, now: int) -> Numbers:
        return self._space.zones.count(*self._tracks.places(self._tracks.principal(), now).T)

    def _held_counts(self, now: int) -> tuple[Numbers, Numbers]:
        """By zone, the people held for failed sources, and for how many seconds on average."""
        rows = self._held.rows
        if not len(rows):
            return np.zeros(len(self._reached)), np.zeros(len(self._reached))
        x, y = rows["measured_x"], rows["measured_y"]
        unseen = ~self._sight.sees(x, y)
        people = self._space.zones.count(x, y, unseen)
        return people, self._space.zones.count(
            x, y, unseen * (now - rows["heard_at"]) / SECOND
        ) / people.clip(1)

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

    def _in_doubt(self, now: int) -> NDArray[np.bool_]:
        """Zones that a silent source used to see or lead to, or that nothing has ever shown."""
        share, lost = self._sight.seen_share, self._sight.lost_share
        untold = self._sight.is_learning and self._handover.turnover.births < _TRACKS_TO_TELL
        shown = (share > 0) | (self._reached & (self._sight.any_live or len(self._hidden.slots) > 0)) | untold
        is_lost = (lost > _LOST_SHARE * (share + lost)) | self._had_many_held | (now < self._cut_off_until)
        return is_lost | ~shown


@routine
def _selves(selves: Records, weight: Numbers, slots: Indices) -> Floats:
    """[x, y or weight, each person's selves in turn]"""
    points = np.empty((3, len(slots) * len(selves)), np.float32)
    for member in range(len(selves)):
        for index, slot in enumerate(slots):
            one, point = selves[member, slot], index * len(selves) + member
            points[0, point], points[1, point], points[2, point] = one.x, one.y, weight[member, slot]
    return points


@routine
def _copy_tracks(
    tracks: Records, rows: Indices, columns: Indices, whole: NDArray[np.int64], real: Numbers
) -> None:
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
def _copy_likeliest(
    selves: Records, weight: Numbers, slots: Indices, columns: Indices, real: Numbers
) -> None:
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
