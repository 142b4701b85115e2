"""The agent layer's state as zone counts.

A zone's count is the people seen, plus the weight of the particles in it, plus the people held for failed
sources. With p each occluded person's probability of being in the zone, its variance in people² is

    sum(p (1 - p)) + (0.15 sum(p) + 0.5) unseen + the variance of the held count (see `outages`)

where `unseen` is the share of its floor that is out of view, or 0 if nearly all is in view.
"""

import math
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Mask, Numbers, Records
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.sim.jit import brief, inlined, routine
from crowdtwin.twin.estimation.tracks.coverage import IN_VIEW, View, visibility
from crowdtwin.twin.estimation.tracks.lifecycle import TrackLifecycle
from crowdtwin.twin.estimation.tracks.outages import GRACE, held_variance
from crowdtwin.twin.estimation.tracks.table import TrackTable, place_after
from crowdtwin.twin.site.areas import AreaIndex, entries_near, holds
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.figures import BAND_DEVIATIONS, Basis, Figures

# All chosen.
_MEASURED_SHARE = 0.8  # of a zone's floor that must be in view
_WATCHED_SHARE = 0.3  # likewise, for tracks to outweigh door counts
_LOST_SHARE = 0.2  # of a zone's floor whose loss degrades its count
_FEW = 3  # people beyond that share of its count, whose loss does so too
_REFILLING = 10 * SECOND  # after a source is back, until it has seen who is in an unseen zone beside it
_MIN_BIRTHS = 100  # new tracks, after which a zone that none has entered is known to be unseen
_SHARED_ERROR = 0.15  # variance for each occluded person beyond their own: their errors are correlated

# What is counted afresh in each zone.
_COUNTS = np.dtype([(name, float) for name in ("seen", "occluded", "variance", "held", "held_seconds")])
# What is kept of each zone from one review to the next.
_ZONE = np.dtype(
    [
        ("is_drawn", bool),
        ("is_reached", bool),  # by an occluded person, while sources were live
        ("is_degraded", bool),
        ("had_many_held", bool),
        ("sound_at", np.int64),
        ("cut_off_until", np.int64),
        ("last_occluded", float),  # as of the last frame before the zone was cut off
    ]
)
_INFERRED = int(Basis.INFERRED)
_MEASURED = int(Basis.MEASURED)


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
        self._zones = np.zeros(len(space.is_drawn), _ZONE)
        self._zones["is_drawn"] = space.is_drawn
        self._zones["sound_at"] = -NEVER - GRACE
        self._zones["cut_off_until"] = -NEVER
        self._recent_occluded: deque[tuple[int, Numbers]] = deque()

    @property
    def watched(self) -> Mask:
        shares = self._coverage.shares
        is_watched: Mask = shares["seen"] + shares["lost"] >= _WATCHED_SHARE
        return is_watched

    def review(self, now: int, received_by: int) -> Figures:
        """Note which zones the layer has a view of, so that it can tell later how stale that is.

        Every source that was live until now has been heard at `received_by` or since. Returns the counts.
        """
        counts = self._count(now)
        # An unseen zone drains in the seconds that it takes to notice a silence, so look back to before it.
        recent = self._recent_occluded
        recent.append((now, counts["occluded"].copy()))
        while len(recent) > 1 and recent[1][0] <= received_by:
            recent.popleft()
        _review(self._zones, self._coverage.shares, counts, recent[0][1], now, *self._what_is_shown())
        return self._figures(now, counts)

    def occupancy(self, now: int) -> Figures:
        return self._figures(now, self._count(now))

    def _count(self, now: int) -> Records:
        counts = np.zeros(len(self._zones), _COUNTS)
        zones = self._space.zones.index
        occluded = self._occluded
        _count_seen(zones, self._tracks.rows, self._tracks.primary(), now, counts)
        _count_occluded(zones, occluded.crowd.people, occluded.weight, occluded.slots, counts)
        _count_held(zones, self._held.rows, self._coverage.view, now, counts)
        return counts

    def _figures(self, now: int, counts: Records) -> Figures:
        bands, basis = _figures(self._zones, self._coverage.shares, counts, now, *self._what_is_shown())
        return Figures(bands[1], bands[0], bands[2], basis)

    def _what_is_shown(self) -> tuple[bool, bool]:
        """Whether zones that occluded people have reached count as shown, and whether all zones still do."""
        return (
            self._coverage.any_live or len(self._occluded.slots) > 0,
            self._coverage.is_learning and self._lifecycle.birth_death.births < _MIN_BIRTHS,
        )


@inlined
def _is_degraded(zone: Any, share: Any, now: int, reached_is_shown: bool, all_are_shown: bool) -> bool:
    """Whether a silent source used to see a zone or lead to it, or nothing has ever shown it."""
    is_shown = share.seen > 0 or (zone.is_reached and reached_is_shown) or all_are_shown
    is_lost = share.lost > _LOST_SHARE * (share.seen + share.lost) or zone.had_many_held
    return bool(is_lost or now < zone.cut_off_until or not is_shown)


@brief
def _review(
    zones: Records,
    shares: Records,
    counts: Records,
    occluded_before: Numbers,
    now: int,
    reached_is_shown: bool,
    all_are_shown: bool,
) -> None:
    for index, zone in enumerate(zones):
        share = shares[index]
        count = counts[index]
        zone.is_reached |= count.occluded >= 0.5
        if now >= zone.cut_off_until:
            zone.last_occluded = occluded_before[index]
        is_cut_off = share.cut_off > _LOST_SHARE and share.seen + share.lost < _WATCHED_SHARE
        zone.cut_off_until = NEVER if is_cut_off else min(zone.cut_off_until, now + _REFILLING)
        has_many_held = count.held > _LOST_SHARE * (count.seen + count.held) + _FEW
        zone.had_many_held = has_many_held or (zone.had_many_held and count.held > 0)
        was_sound = not zone.is_degraded and zone.sound_at > -NEVER
        zone.is_degraded = _is_degraded(zone, share, now, reached_is_shown, all_are_shown)
        # Ticks are seconds apart at a slow frame rate, so the grace runs from the tick that finds the loss.
        if was_sound or not zone.is_degraded:
            zone.sound_at = now


@brief
def _figures(
    zones: Records, shares: Records, counts: Records, now: int, reached_is_shown: bool, all_are_shown: bool
) -> tuple[Numbers, NDArray[np.int8]]:
    """[low, count or high, zone], and each zone's basis."""
    bands = np.full((3, len(zones)), np.nan)
    basis = np.zeros(len(zones), np.int8)
    for index, zone in enumerate(zones):
        share = shares[index]
        count = counts[index]
        is_degraded = _is_degraded(zone, share, now, reached_is_shown, all_are_shown)
        is_cut_off = now < zone.cut_off_until
        is_first_visit = count.seen > 0 and share.seen + share.lost == 0 and not is_cut_off
        if not (zone.is_drawn and (not is_degraded or is_first_visit or now < zone.sound_at + GRACE)):
            continue
        occluded = zone.last_occluded if is_cut_off else count.occluded
        unseen = 1 - share.seen if share.seen < _MEASURED_SHARE else 0.0
        held_for = count.held_seconds / max(count.held, 1.0)
        if is_degraded:
            held_for = max(held_for, min(max(now - zone.sound_at, 0), GRACE) / SECOND)
        variance = count.variance + (_SHARED_ERROR * occluded + 0.5) * unseen + is_cut_off * occluded
        variance += held_variance(count.held + is_cut_off * occluded, held_for)
        spread = BAND_DEVIATIONS * math.sqrt(variance)
        for side in range(3):
            bands[side, index] = count.seen + max(np.rint(occluded + count.held + (side - 1) * spread), 0.0)
        basis[index] = _INFERRED if unseen + count.held > 0 else _MEASURED
    return bands, basis


@routine
def _count_seen(zones: AreaIndex, tracks: Records, rows: Indices, now: int, counts: Records) -> None:
    for row in rows:
        x, y = place_after(tracks[row], now - tracks[row].received_at)
        first, end = entries_near(zones, x, y)
        for entry in range(first, end):
            counts[zones.areas[entry]].seen += holds(zones, entry, x, y)


@routine
def _count_occluded(
    zones: AreaIndex, particles: Records, weight: Numbers, slots: Indices, counts: Records
) -> None:
    chances = np.zeros(len(counts))  # of one person's being in each zone
    reached = np.empty(len(counts), np.intp)  # the zones with one
    for slot in slots:
        count = 0
        for member in range(len(particles)):
            one = particles[member, slot]
            first, end = entries_near(zones, one.x, one.y)
            for entry in range(first, end):
                if weight[member, slot] > 0 and holds(zones, entry, one.x, one.y):
                    zone = zones.areas[entry]
                    if chances[zone] == 0:
                        reached[count] = zone
                        count += 1
                    chances[zone] += weight[member, slot]
        for zone in reached[:count]:
            counts[zone].occluded += chances[zone]
            counts[zone].variance += chances[zone] * max(1 - chances[zone], 0.0)
            chances[zone] = 0


@routine
def _count_held(zones: AreaIndex, tracks: Records, view: View, now: int, counts: Records) -> None:
    """Those held for failed sources, where no other source sees."""
    for track in tracks:
        x, y = track.measured_x, track.measured_y
        first, end = entries_near(zones, x, y) if visibility(view, x, y) != IN_VIEW else (0, 0)
        for entry in range(first, end):
            if holds(zones, entry, x, y):
                counts[zones.areas[entry]].held += 1
                counts[zones.areas[entry]].held_seconds += (now - track.received_at) / SECOND
