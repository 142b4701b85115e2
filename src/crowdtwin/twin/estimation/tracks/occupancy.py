"""The agent layer's state as people and as zone counts.

A zone's count is the people seen, plus the weight of the particles in it, plus the people held for failed
sources. With p each occluded person's probability of being in the zone, its variance in people² is

    sum(p (1 - p)) + (0.15 sum(p) + 0.5) unseen + the variance of the held count (see `outages`)

where `unseen` is the share of its floor that is out of view, or 0 if nearly all is in view.
"""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Floats, Indices, Mask, Numbers, Records
from crowdtwin.detectors.evidence import ALONE
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.sim.jit import routine
from crowdtwin.twin.estimation.tracks.lifecycle import TrackLifecycle
from crowdtwin.twin.estimation.tracks.outages import held_variance
from crowdtwin.twin.estimation.tracks.table import TrackTable
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.figures import BAND_DEVIATIONS, Basis, Figures
from crowdtwin.twin.state.people import People

# All chosen.
_MEASURED_SHARE = 0.8  # of a zone's floor that must be in view
_WATCHED_SHARE = 0.3  # likewise, for tracks to outweigh door counts
_LOST_SHARE = 0.2  # of a zone's floor whose loss degrades its count
_FEW = 3  # people beyond that share of its count, whose loss does so too
_GRACE = 15 * SECOND  # for which a degraded zone keeps a count
_REFILLING = 10 * SECOND  # after a source is back, until it has seen who is in an unseen zone beside it
_MIN_BIRTHS = 100  # new tracks, after which a zone that none has entered is known to be unseen
_SHARED_ERROR = 0.15  # variance for each occluded person beyond their own: their errors are correlated
_SAMPLE = 2000  # occluded people from whom the variance is taken

_KEY, _ARRIVED, _MEASURED_AT = range(3)
_X, _Y, _VX, _VY, _PRESENCE, _MEASURED_X, _MEASURED_Y = range(7)


class TrackOccupancy:
    """A zone is degraded when a failed source saw much of its floor, its people or the way into it.

    Its count is then held for a while with a widening band, and unknown after that.
    """

    def __init__(self, space: Space, tracks: TrackTable, lifecycle: TrackLifecycle) -> None:
        self._space = space
        self._tracks = tracks
        self._lifecycle = lifecycle
        self._coverage = lifecycle.coverage
        self._occluded = lifecycle.occluded
        self._held = lifecycle.held
        zones = len(space.is_drawn)
        self._reached = np.zeros(zones, bool)  # by an occluded person, while sources were live
        self._is_degraded = np.zeros(zones, bool)  # at the last review
        self._sound_at = np.full(zones, -NEVER - _GRACE)
        self._had_many_held = np.zeros(zones, bool)
        self._cut_off_until = np.full(zones, -NEVER)
        self._last_occluded = np.zeros(zones)  # as of the last frame before the zone was cut off
        self._recent_occluded: deque[tuple[int, Numbers]] = deque()

    @property
    def watched(self) -> Mask:
        return self._coverage.seen_share + self._coverage.lost_share >= _WATCHED_SHARE

    def review(self, now: int, received_by: int) -> None:
        """Note which zones the layer has a view of, so that it can tell later how stale that is.

        Every source that was live until now has been heard at `received_by` or since.
        """
        occluded = self._occluded_counts()
        self._reached |= occluded >= 0.5
        was_cut_off = now < self._cut_off_until
        is_cut_off = (self._coverage.cut_off_share > _LOST_SHARE) & ~self.watched
        self._cut_off_until[is_cut_off] = NEVER
        self._cut_off_until[~is_cut_off] = self._cut_off_until[~is_cut_off].clip(max=now + _REFILLING)
        # An unseen zone drains in the seconds that it takes to notice a silence, so look back to before it.
        recent = self._recent_occluded
        recent.append((now, occluded))
        while len(recent) > 1 and recent[1][0] <= received_by:
            recent.popleft()
        self._last_occluded = np.where(was_cut_off, self._last_occluded, recent[0][1])
        held = self._held_counts(now)[0]
        self._had_many_held &= held > 0
        if held.any():
            self._had_many_held |= held > _LOST_SHARE * (self._seen_counts(now) + held) + _FEW
        was_sound = ~self._is_degraded & (self._sound_at > -NEVER)
        self._is_degraded = self._degraded(now)
        # Ticks are seconds apart at a slow frame rate, so the grace runs from the tick that finds the loss.
        self._sound_at[~self._is_degraded | was_sound] = now

    def people(self, now: int) -> People:
        tracks = self._tracks
        occluded = self._occluded
        rows = tracks.primary()
        slots = occluded.slots
        held = self._held.since(now - _GRACE)
        keys = [tracks.rows["key"][rows], occluded.last_track["key"][slots], self._held.rows["key"][held]]
        order = np.concatenate(keys).argsort(kind="stable")
        integers = np.empty((3, len(order)), np.int64)
        floats = np.empty((7, len(order)))
        position = np.empty_like(order)
        position[order] = np.arange(len(order))
        in_view, out_of_view, last_seen = np.split(position, [len(rows), len(rows) + len(slots)])
        _copy_tracks(tracks.rows, rows, in_view, integers, floats)
        _copy_tracks(occluded.last_track, slots, out_of_view, integers, floats)
        _copy_tracks(self._held.rows, held, last_seen, integers, floats)
        floats[_X, last_seen], floats[_Y, last_seen] = floats[_MEASURED_X:, last_seen]
        floats[_X, in_view], floats[_Y, in_view] = tracks.places(rows, now).T
        _copy_likeliest(occluded.crowd.people, occluded.weight, slots, out_of_view, floats)
        return People(
            time=now,
            key=integers[_KEY],
            ids=np.concatenate([tracks.ids.take(rows), occluded.ids.take(slots), self._held.ids[held]]).take(
                order
            ),
            x=floats[_X],
            y=floats[_Y],
            vx=floats[_VX],
            vy=floats[_VY],
            seen=order < len(rows),
            presence=floats[_PRESENCE],
            arrived=integers[_ARRIVED] > 0,
            measured_at=integers[_MEASURED_AT],
            measured_x=floats[_MEASURED_X],
            measured_y=floats[_MEASURED_Y],
            group=np.full(len(order), ALONE),
        )

    def occupancy(self, now: int) -> Figures:
        coverage = self._coverage
        seen = self._seen_counts(now)
        held, held_for = self._held_counts(now)
        degraded = self._degraded(now)
        is_cut_off = now < self._cut_off_until
        occluded = np.where(is_cut_off, self._last_occluded, self._occluded_counts())
        unseen = (1 - coverage.seen_share) * (coverage.seen_share < _MEASURED_SHARE)
        held_for = np.maximum(held_for, degraded * (now - self._sound_at).clip(0, _GRACE) / SECOND)
        variance = self._occluded_variance() + (_SHARED_ERROR * occluded + 0.5) * unseen
        variance += is_cut_off * occluded + held_variance(held + is_cut_off * occluded, held_for)
        spread = BAND_DEVIATIONS * np.sqrt(variance)
        low, count, high = (
            seen + np.round(occluded + held + side * spread).clip(min=0) for side in (-1, 0, 1)
        )
        basis = np.where(unseen + held > 0, Basis.INFERRED, Basis.MEASURED).astype(np.int8)
        first_visit = (seen > 0) & (coverage.seen_share + coverage.lost_share == 0) & ~is_cut_off
        known = self._space.is_drawn & (~degraded | first_visit | (now < self._sound_at + _GRACE))
        return Figures(count, low, high, basis).where(known, Figures.unknown(1))

    def _seen_counts(self, now: int) -> Numbers:
        return self._space.zones.count(*self._tracks.places(self._tracks.primary(), now).T)

    def _held_counts(self, now: int) -> tuple[Numbers, Numbers]:
        """By zone, the people held for failed sources, and for how many seconds on average."""
        rows = self._held.rows
        if not len(rows):
            return np.zeros(len(self._reached)), np.zeros(len(self._reached))
        x, y = rows["measured_x"], rows["measured_y"]
        unseen = ~self._coverage.sees(x, y)
        people = self._space.zones.count(x, y, unseen)
        return people, self._space.zones.count(
            x, y, unseen * (now - rows["received_at"]) / SECOND
        ) / people.clip(1)

    def _occluded_counts(self) -> Numbers:
        return self._space.zones.count(
            *_particle_points(self._occluded.crowd.people, self._occluded.weight, self._occluded.slots)
        )

    def _occluded_variance(self) -> Numbers:
        """The variance of those counts for independent people, from a sample if there are many."""
        occluded = self._occluded
        slots = self._occluded.slots
        every = len(slots) // _SAMPLE + 1
        particles = _particle_points(occluded.crowd.people, occluded.weight, slots[::every].copy())
        chances = self._space.zones.count(*particles.reshape(3, -1, occluded.level.particles)).clip(max=1)
        return np.asarray(every * (chances * (1 - chances)).sum(axis=0))

    def _degraded(self, now: int) -> Mask:
        """Zones that a silent source used to see or lead to, or that nothing has ever shown."""
        share = self._coverage.seen_share
        lost = self._coverage.lost_share
        is_undecided = self._coverage.is_learning and self._lifecycle.birth_death.births < _MIN_BIRTHS
        shown = (
            (share > 0)
            | (self._reached & (self._coverage.any_live or len(self._occluded.slots) > 0))
            | is_undecided
        )
        is_lost = (lost > _LOST_SHARE * (share + lost)) | self._had_many_held | (now < self._cut_off_until)
        return is_lost | ~shown


@routine
def _particle_points(particles: Records, weight: Numbers, slots: Indices) -> Floats:
    """[x, y or weight, each person's particles in turn]"""
    points = np.empty((3, len(slots) * len(particles)), np.float32)
    for member in range(len(particles)):
        for index, slot in enumerate(slots):
            one = particles[member, slot]
            point = index * len(particles) + member
            points[0, point] = one.x
            points[1, point] = one.y
            points[2, point] = weight[member, slot]
    return points


@routine
def _copy_tracks(
    tracks: Records, rows: Indices, columns: Indices, integers: NDArray[np.int64], floats: Numbers
) -> None:
    for index in range(len(rows)):
        track = tracks[rows[index]]
        to = columns[index]
        integers[_KEY, to] = track.key
        integers[_ARRIVED, to] = track.arrived
        integers[_MEASURED_AT, to] = track.measured_at
        floats[_VX, to] = track.vx
        floats[_VY, to] = track.vy
        floats[_PRESENCE, to] = 1
        floats[_MEASURED_X, to], floats[_MEASURED_Y, to] = track.measured_x, track.measured_y


@routine
def _copy_likeliest(
    particles: Records, weight: Numbers, slots: Indices, columns: Indices, floats: Numbers
) -> None:
    """The particle nearest the middle of the rest: their mean might lie in a wall, or between storeys."""
    for index, slot in enumerate(slots):
        presence = sum_x = sum_y = highest = 0.0
        for member in range(len(particles)):
            one = particles[member, slot]
            share = weight[member, slot]
            presence = presence + share
            sum_x = sum_x + one.x * share
            sum_y = sum_y + one.y * share
        likeliest = 0
        for member in range(len(particles)):
            one = particles[member, slot]
            off_centre = (one.x - sum_x / presence) ** 2 + (one.y - sum_y / presence) ** 2
            if weight[member, slot] / (1 + off_centre) > highest:
                likeliest = member
                highest = weight[member, slot] / (1 + off_centre)
        one = particles[likeliest, slot]
        to = columns[index]
        floats[_X, to] = one.x
        floats[_Y, to] = one.y
        floats[_VX, to] = one.vx
        floats[_VY, to] = one.vy
        floats[_PRESENCE, to] = presence
