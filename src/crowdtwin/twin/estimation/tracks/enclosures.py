"""Unseen parts of the floor that have no outer door and no stairs, so that whoever goes in must come out.

Someone in an enclosure is not given up for failing to come into view. Instead, each new track at its opening
that nobody explains takes away one of those inside, the longest first. Only those who have had the time to
walk there are taken: failing them, it is someone who went in unseen, before the twin began or in an outage.
So that a tracker's misses cannot add up for ever, they also fade, with a lifetime of 30 mean stays. The mean
stay in each enclosure is learned by Little's law:

    mean stay = person-seconds stayed / people taken away
"""

from dataclasses import replace

import numpy as np
import shapely
from scipy.spatial import KDTree

from crowdtwin.base.arrays import Indices, Mask, Numbers, Records
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Coverage, Door, Lift, Link
from crowdtwin.twin.estimation.tracks.progress import course_of
from crowdtwin.twin.site.areas import Areas

OPEN_FLOOR = -1  # in no enclosure

# All chosen.
_MIN_AREA = 4.0  # m²
_DOOR_REACH = 1.0  # m from a door, stairs or a lift within which an unseen area leads to them
_OPENING_REACH = 2.5  # m from an enclosure's opening within which a new track has come out of it
_MIN_PACE = 1.0  # m/s at which someone who went in slowly may have walked on
_PRIOR_STAY = 300.0  # s
_PRIOR_PEOPLE = 3.0  # whose stays weigh as much as that
_RECENT_PEOPLE = 200.0  # whose stays the mean is taken over
_STAYS_IN_A_LIFETIME = 30.0
_MAX_LIFETIME = 4 * 3600.0  # s
_REFOUND_SECONDS = 5.0  # mean time until someone who is lost in front of an opening has a new track


class Enclosures:
    """There are none unless the plan draws both its outer doors and what the cameras see."""

    def __init__(self, layout: Layout) -> None:
        plan = layout.plan
        seen = shapely.union_all([layout.shape_of(area) for area in plan.of(Coverage)])
        doors = [layout.shape_of(door) for door in plan.of(Door) if not door.is_inner]
        links = (link for link in plan.features if isinstance(link, Link | Lift))
        landings = [
            layout.shape_of(replace(link, storey=storey)) for link in links for storey in link.storeys
        ]
        parts = shapely.get_parts(layout.floor.difference(seen) if doors and not seen.is_empty else [])
        is_closed = ~shapely.dwithin(parts, shapely.union_all(doors + landings), _DOOR_REACH)
        parts = parts[is_closed & (shapely.area(parts) >= _MIN_AREA)]
        in_view = layout.floor.intersection(seen) if len(parts) else seen
        openings = shapely.intersection(shapely.buffer(parts, 0.05), in_view)
        self.areas = Areas(list(parts))
        self._openings = Areas(list(shapely.buffer(openings, _OPENING_REACH, quad_segs=2)))
        self._debt = np.zeros(len(parts))  # people who have come out, and are yet to be taken away
        self._emerged = np.zeros((0, 2))  # the places of the new tracks behind that debt
        self._lost_outside = np.zeros(len(parts))  # people, whose new tracks will not be from inside
        self._stayed = np.full(len(parts), _PRIOR_STAY * _PRIOR_PEOPLE)  # person-seconds
        self._taken = np.full(len(parts), _PRIOR_PEOPLE)

    def __len__(self) -> int:
        return len(self._debt)

    @property
    def lifetimes(self) -> Numbers:
        """[enclosure]: in seconds."""
        seconds: Numbers = np.minimum(_STAYS_IN_A_LIFETIME * self._stayed / self._taken, _MAX_LIFETIME)
        return seconds

    def note_lost_outside(self, x: Numbers, y: Numbers) -> None:
        """Take in tracks that ended without going into an enclosure."""
        self._lost_outside += self._openings.count(x, y)

    def note_new_tracks(self, x: Numbers, y: Numbers, unexplained: Numbers) -> None:
        """`unexplained` is the part of each for which data association took nobody from an enclosure."""
        people = self._openings.count(x, y, unexplained)
        refound = np.minimum(people, self._lost_outside)
        self._lost_outside -= refound
        self._debt += people - refound
        self._emerged = np.concatenate([self._emerged, np.column_stack([x, y])[unexplained > 0]])

    def take_away(
        self, enclosure: Indices, presence: Numbers, last_track: Records, now: int, seconds: float
    ) -> Numbers:
        """The presence that is left to those inside, given the longest first, after so many seconds."""
        left = presence.copy()
        self._stayed += seconds * np.bincount(enclosure, presence, len(self._debt))
        for index in np.intersect1d(np.flatnonzero(self._debt), enclosure).tolist():
            own = np.flatnonzero(enclosure == index)
            own = own[self._can_have_left(index, last_track[own], now)]
            left[own] = (presence[own].cumsum() - self._debt[index]).clip(0, presence[own])
        taken = np.bincount(enclosure, presence - left, len(self._debt))
        self.pass_time(seconds)
        kept = np.minimum(_RECENT_PEOPLE / self._taken, 1)
        self._stayed *= kept
        self._taken = kept * self._taken + taken
        return left

    def pass_time(self, seconds: float) -> None:
        """Write off those who came out with nobody to take away, so that they cost no later arrival."""
        self._debt[:] = 0
        self._emerged = self._emerged[:0]
        self._lost_outside *= np.exp(-max(seconds, 0) / _REFOUND_SECONDS)

    def _can_have_left(self, index: int, last_track: Records, now: int) -> Mask:
        """Who has had the time to walk to one of the new tracks at this enclosure's openings."""
        x, y = self._emerged.T.copy()
        places = self._emerged[self._openings.cover(x, y, np.arange(len(self._debt)) == index)]
        lost_at = np.column_stack([last_track["measured_x"], last_track["measured_y"]])
        pace = np.maximum(abs(course_of(last_track)), _MIN_PACE)
        walked = pace * (now - last_track["received_at"]) / SECOND
        return np.asarray(KDTree(places).query(lost_at)[0] <= walked)
