"""What the tracking sources see: as drawn, or else as their tracks have shown."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.sim.jit import brief, inlined
from crowdtwin.sim.plan import Coverage
from crowdtwin.twin.estimation.tracks.grid import MetreGrid, cell_at
from crowdtwin.twin.site.areas import AreaIndex, Areas, entries_near, holds
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.plan_view import CoverageState

_ENOUGH_POINTS = 5000  # after which a source's drawn areas are known; chosen
_MAIN_BORDER = 0.2  # chosen: the share of an unseen area's border with all views that one may take away

# How a point is seen. In a `View` they are flags, and one more marks the cells of `_blind_cells`.
UNSEEN = 0
IN_VIEW = 1
LOST = 2  # only failed sources see it
_BLIND = 4

# Shares of a zone's floor.
_SHARES = np.dtype(
    [
        ("seen", float),  # in view now
        ("lost", float),  # that sources now silent would add
        ("failed", float),  # that failed sources saw
        ("cut_off", float),  # unseen beside a failed source's view, so that nobody knows who goes in
    ]
)


class View(NamedTuple):
    """What is seen now, for kernels to ask with `visibility`."""

    shape: tuple[int, int]
    cells: NDArray[np.int8]
    drawn: AreaIndex
    areas: NDArray[np.int8]


class SensorCoverage:
    """A drawn area belongs to the source of its id, or else to the one with most tracks in it."""

    def __init__(self, space: Space, cells: MetreGrid, memory: StateDict) -> None:
        drawn = list(space.plan.of(Coverage))
        self._space = space
        self._cells = cells
        self._drawn_ids = [area.id for area in drawn]
        self._named = frozenset(self._drawn_ids)  # a source with an area of its own name takes no other
        self._drawn = Areas([space.layout.shape_of(area) for area in drawn])
        self._complete: set[str] = set()  # such sources, once they have shown someone
        self._visited: dict[str, Mask] = defaultdict(lambda: np.zeros(cells.count, bool))
        # By source: its points in each drawn area, and in all.
        self._points: dict[str, Numbers] = defaultdict(lambda: np.zeros(len(drawn) + 1))
        self._live: frozenset[str] = frozenset()
        self._paused: frozenset[str] = frozenset()
        self._stale = True
        self._owners: list[str | None] = [None] * len(drawn)
        self._live_areas = np.zeros(len(drawn), bool)
        self._live_cells = np.zeros(cells.count, bool)
        self.view = self._view(self._live_areas, self._live_cells)
        self.shares = np.zeros(len(space.is_drawn), _SHARES)
        self._zone_cells = space.zones.count(*cells.centres(self._floor_cells)).clip(min=1)
        if "seen_by" in memory:
            restored, kept = cells.restored("seen", memory)
            for source in np.unique(memory["seen_by"]).tolist():
                self.learn(source, *cells.centres(restored[memory["seen_by"][kept] == source]))
        self.in_view = self._in_view()

    @property
    def any_live(self) -> bool:
        return bool(self._live)

    @property
    def is_learning(self) -> bool:
        """Whether a live source has no drawn area, so that it may see more than it has shown."""
        return bool(self._live.difference(self._owners))

    def learn(self, source: str, x: Numbers, y: Numbers) -> None:
        """Learn a source's view from a frame of its tracks."""
        if source in self._complete:
            return
        if source in self._named and len(x):
            self._complete.add(source)
        visited = self._visited[source]
        cells = self._cells.at(x, y)
        self._stale = self._stale or int(np.count_nonzero(visited[cells])) < len(cells)
        visited[cells] = True
        if self._named and source not in self._named and self._points[source][-1] < _ENOUGH_POINTS:
            self._points[source] += np.append(self._drawn.count(x, y), len(x))

    def set_live(self, live: frozenset[str], paused: frozenset[str], *, refresh: bool) -> None:
        """Withdraw the sources that are not `live`; with `refresh`, also take in newly learned cells.

        Those that are `paused` may just have nobody to report. The rest have failed.
        """
        if live == self._live and paused == self._paused and not (self._stale and refresh):
            return
        self._paused = paused
        self._live = live
        self._stale = False
        self._owners = [self._owner(area, name) for area, name in enumerate(self._drawn_ids)]
        self._live_areas, self._live_cells = self._view_of(live)
        everything = frozenset(self._visited)
        failed = everything - live - paused
        self.view = self._view(self._live_areas, self._live_cells)
        self.shares = shares = np.zeros(len(self.shares), _SHARES)
        shares["seen"] = self._share(self._live_areas, self._live_cells)
        if failed:
            lost_areas, lost_cells = self._view_of(failed)
            blind = self._blind_cells(lost_cells)
            self.view.areas[lost_areas] |= LOST
            self.view.cells[lost_cells] |= LOST
            self.view.cells[blind] |= _BLIND
            shares["seen"] -= self._share(np.zeros_like(lost_areas), blind)
            shares["failed"] = self._share(lost_areas, lost_cells)
            shares["cut_off"] = self._cut_off_share()
        if everything != live:
            shares["lost"] = self._share(*self._view_of(everything)) - shares["seen"]
        self.in_view = self._in_view()

    def visibility(self, x: Numbers, y: Numbers) -> NDArray[np.int8]:
        """[point]: UNSEEN, IN_VIEW or LOST."""
        return _visibilities(self.view, np.array((x, y), float))

    def are_drawn(self, sources: Iterable[str]) -> Mask:
        owners = set(self._owners)
        return np.array([source in owners for source in sources], bool)

    def state_dict(self) -> StateDict:
        visited = {source: np.flatnonzero(cells) for source, cells in self._visited.items()}
        sources = np.repeat(np.array(list(visited), str), [len(cells) for cells in visited.values()])
        return {
            "seen_by": sources,
            **self._cells.stored("seen", np.concatenate([np.zeros(0, int), *visited.values()])),
        }

    def _owner(self, area: int, name: str) -> str | None:
        if name in self._visited:
            return name
        points = {source: counts[area] for source, counts in self._points.items()}
        return max(points, key=points.__getitem__) if any(points.values()) else None

    def _in_view(self) -> CoverageState:
        shape = self._cells.shape
        lost = self._view_of(frozenset(self._visited) - self._live)[1]
        return CoverageState(
            owners=tuple(self._owners),
            live=self._live,
            live_cells=self._live_cells.reshape(shape),
            lost_cells=(lost & ~self._live_cells).reshape(shape),
        )

    def _view_of(self, sources: frozenset[str]) -> tuple[Mask, Mask]:
        """The drawn areas and the learned cells that some sources see."""
        cells = np.zeros(self._cells.count, bool)
        for source in sources.difference(self._owners):
            cells |= self._visited[source]
        return np.array([owner in sources for owner in self._owners], bool), cells

    def _view(self, areas: Mask, cells: Mask) -> View:
        """The view of live sources that see these."""
        return View(self._cells.shape, cells.astype(np.int8), self._drawn.index, areas.astype(np.int8))

    def _share(self, areas: Mask, cells: Mask) -> Numbers:
        x, y = self._cells.centres(self._floor_cells if areas.any() else np.flatnonzero(cells))
        seen = self._space.zones.count(
            x, y, _visibilities(self._view(areas, cells), np.array((x, y))) == IN_VIEW
        )
        return np.asarray(seen / self._zone_cells).clip(max=1)

    def _blind_cells(self, failed: Mask) -> Mask:
        """The `failed` cells where a live source owns the drawn area, but has never had a track.

        One area is often drawn round the views of several sources, and goes to the busiest.
        """
        for source in self._live:
            failed = failed & ~self._visited[source]
        cells = np.flatnonzero(failed)
        x, y = self._cells.centres(cells)
        is_named = np.array([name in self._live for name in self._drawn_ids], bool)
        blind = np.zeros(self._cells.count, bool)
        if self._live_areas.any():
            blind[cells] = self._drawn.cover(x, y, self._live_areas) & ~self._drawn.cover(x, y, is_named)
        return blind

    def _cut_off_share(self) -> Numbers:
        floor = self._floor_cells
        x, y = self._cells.centres(floor)
        seen = np.full(self._cells.shape, -1)
        seen.flat[floor] = self.visibility(x, y)
        live, lost, unseen = (seen == kind for kind in (IN_VIEW, LOST, UNSEEN))
        areas, count = ndimage.label(unseen)
        by_live, by_lost = (
            np.bincount(areas[ndimage.binary_dilation(view)], minlength=count + 1) for view in (live, lost)
        )
        is_cut_off = unseen & (by_lost > _MAIN_BORDER * (by_live + by_lost))[areas]
        return np.asarray(self._space.zones.count(x, y, is_cut_off.flat[floor]) / self._zone_cells)

    @cached_property
    def _floor_cells(self) -> Indices:
        centres = self._cells.centres(np.arange(self._cells.count))
        return np.flatnonzero(shapely.contains_xy(self._space.layout.floor, *centres))


@inlined
def visibility(view: View, x: float, y: float) -> int:
    """UNSEEN, IN_VIEW or LOST."""
    flags = view.cells[cell_at(view.shape, x, y)]
    first, end = entries_near(view.drawn, x, y)
    for entry in range(first, end):
        more = view.areas[view.drawn.areas[entry]]
        if more and holds(view.drawn, entry, x, y):
            flags |= more
    return IN_VIEW if flags & (IN_VIEW | _BLIND) == IN_VIEW else flags & LOST


@brief
def _visibilities(view: View, points: Numbers) -> NDArray[np.int8]:
    seen = np.empty(points.shape[1], np.int8)
    for point in range(len(seen)):
        seen[point] = visibility(view, points[0, point], points[1, point])
    return seen
