"""Record people's walks as trails, which carry no identity and no time."""

from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Indices, Integers
from crowdtwin.detectors.records import end_to_end
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Link
from crowdtwin.twin.forecast.agents.gaps import LOST, Gaps
from crowdtwin.twin.forecast.agents.histories import Histories
from crowdtwin.twin.forecast.agents.library import Library
from crowdtwin.twin.forecast.agents.places import Places
from crowdtwin.twin.forecast.agents.samples import LOOK_BACK, NONE, STRIDE
from crowdtwin.twin.state.people import People

_LIKELY = 0.5  # the presence from which someone out of sight is learned from
_AT_ONCE = 500  # people who are recorded; in a bigger crowd they stand for the rest
_LOST_AT_ONCE = 5  # so many, if they are most of the crowd, were lost by their sensor and did not leave
_LANDING = 3.0  # m from a link within which someone who is lost may have taken it
_ROUNDING = 1e-3  # s

# What is kept of each person in the histories.
_WALKER = np.dtype([("trail", "i4"), ("due", "f8"), ("seen", "?"), ("entry", "i4"), ("away", "f4")])
_NEWCOMER = np.array([(NONE, 0, False, NONE, 0)], _WALKER)


class Trails:
    def __init__(self, layout: Layout, places: Places, library: Library) -> None:
        self._places, self._library, self._gaps = places, library, Gaps(layout.plane)
        self.histories, self._walkers = Histories.empty(), _NEWCOMER[:0]
        self._landings = _around_links(layout)

    def follow(self, people: People, *, recording: bool) -> Integers:
        """Returns each newcomer's place of arrival; NONE for one who was on the site already."""
        # Of those out of sight, a stranger with an id is only the doubt left over from a match.
        is_someone = (people.ids == "") | np.isin(people.key, self.histories.key, assume_unique=True)
        chosen = people.seen | (is_someone & (people.presence >= _LIKELY))
        histories, before = self.histories.after(people, chosen)
        self._lose(before, people.seen[chosen], people.time / SECOND)
        self.histories = histories
        self._walkers = end_to_end(self._walkers, _NEWCOMER).take(before)
        is_new = before < 0
        is_new[self._cross_gaps(people.seen[chosen], is_new)] = False

        walkers, arrived = self._walkers, is_new & people.arrived[chosen]
        if arrived.any():
            places = self.histories.places[arrived]
            walkers["entry"][arrived] = self._places.entries_at(places.real, places.imag)
        entries: Integers = walkers["entry"][is_new]
        if recording:
            self._begin(np.flatnonzero(is_new))
            self._sample()
        else:
            walkers["trail"] = NONE
        return entries

    def of(self, rows: Indices) -> Integers:
        """The trails of some rows of the histories; NONE for row -1."""
        return np.append(self._walkers["trail"], np.int32(NONE))[rows]

    def _lose(self, before: Indices, seen: NDArray[np.bool_], now: float) -> None:
        """Finish the trails of those who are gone, and wait for those who may come back into sight."""
        histories, walkers = self.histories, self._walkers
        gone, hidden = np.ones((2, len(walkers)), bool)
        gone[before[before >= 0]], hidden[before[seen & (before >= 0)]] = False, False
        if gone.sum() < max(_LOST_AT_ONCE, len(gone) / 2):
            self._library.finish(walkers["trail"][gone].tolist())
        rows = np.flatnonzero(hidden & walkers["seen"])
        last = histories.samples(rows, histories.latest[rows])
        lost = np.zeros(len(rows), LOST)
        lost["key"], lost["trail"] = histories.key[rows], walkers["trail"][rows]
        lost["time"] = histories.latest[rows]
        lost["place"], lost["velocity"] = last["x"] + 1j * last["y"], last["course_x"] + 1j * last["course_y"]
        self._gaps.open(now, lost[~gone[rows] | shapely.contains_xy(self._landings, last["x"], last["y"])])

    def _cross_gaps(self, seen: NDArray[np.bool_], is_new: NDArray[np.bool_]) -> Indices:
        """Hand the trails of those who went out of sight to those who come into it. Returns these."""
        histories, walkers = self.histories, self._walkers
        times, places, shown = histories.latest, histories.places, np.flatnonzero(seen & ~walkers["seen"])
        walkers["seen"] = seen
        found, gaps = self._gaps.close(histories.key[shown], times[shown], places[shown], is_new[shown])
        has_trail = gaps["trail"] != NONE
        for row, gap in zip(shown[found[has_trail]], gaps[has_trail], strict=True):
            walkers["trail"][walkers["trail"] == gap["trail"]] = NONE
            crossing, away = self._gaps.bridge(gap, times[row], places[row])
            self._library.resume(int(gap["trail"]), crossing)
            walkers[row] = gap["trail"], times[row], True, NONE, away
        return shown[found]

    def _begin(self, newcomers: Indices) -> None:
        """Give newcomers a trail while there is room."""
        room = min(max(_AT_ONCE - int((self._walkers["trail"] != NONE).sum()), 0), len(newcomers))
        chosen = newcomers[np.arange(room) * len(newcomers) // max(room, 1)]
        self._walkers["trail"][chosen] = self._library.new_trails(room)
        self._walkers["due"][chosen] = self.histories.latest[chosen]

    def _sample(self) -> None:
        walkers, latest = self._walkers, self.histories.latest + _ROUNDING
        due = walkers["due"] = np.maximum(walkers["due"], latest - 2 * LOOK_BACK)
        rows = np.flatnonzero(walkers["trail"] != NONE)
        while len(rows := rows[due[rows] <= latest[rows]]):
            samples = self.histories.samples(rows, due[rows])
            for name in ("trail", "entry", "away"):
                samples[name] = walkers[name][rows]
            samples["guessed"] = ~walkers["seen"][rows]
            self._library.add(samples)
            due[rows] += STRIDE
            walkers["due"][rows], walkers["entry"][rows], walkers["away"][rows] = due[rows], NONE, 0
        self._library.review()


def _around_links(layout: Layout) -> BaseGeometry:
    """On both of each link's storeys."""
    shapes = [
        layout.shape_of(replace(link, storey=storey))
        for link in layout.plan.of(Link)
        for storey in (link.storey, link.to_storey)
    ]
    return shapely.union_all(shapes).buffer(_LANDING)
