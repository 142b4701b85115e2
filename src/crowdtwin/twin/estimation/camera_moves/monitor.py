"""Watch every source of tracks or pictures for a move, and keep what is known of each across restarts."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from crowdtwin.base.arrays import Points, Records
from crowdtwin.base.records import packed, stored, unpacked
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.evidence import SCAN_INTERVAL, MovedViews, SensorFault
from crowdtwin.ingest.observations import VelocityField
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.sim.plane import Plane
from crowdtwin.twin.estimation.camera_moves.jumps import JumpDetector, RigidMotion
from crowdtwin.twin.estimation.camera_moves.scene import SceneReference
from crowdtwin.twin.estimation.camera_moves.traffic import TrafficPattern, Walkers
from crowdtwin.twin.estimation.camera_moves.view import SourceView
from crowdtwin.twin.site.ground_points import calibrations
from crowdtwin.twin.site.site import Site

# All chosen.
_SECONDS_PER_TRACK = 1e-5  # between two looks for jumps, so that a huge crowd costs a bounded share
_TRAFFIC_INTERVAL = 1_900_000  # µs
_WALKING = 0.5  # m/s
_OUTLINE = 500  # places that stand for a source's floor


def moved_key(source: str) -> str:
    """The key of the fault that says that a source has been moved."""
    return f"moved {source}"


@stored(source="source", calibration="calibration", windows="windows", is_moved="is_moved", motion="motion")
@dataclass(frozen=True, kw_only=True)
class _StoredView:
    source: str
    calibration: list[float]
    windows: int
    is_moved: bool
    motion: tuple[float, float, float] | None  # shift in x and y, and turn, about the first stored place


class CameraMoveMonitor:
    """A source whose calibration in the site file has changed starts afresh."""

    def __init__(self, site: Site, memory: StateDict) -> None:
        self._plane = site.space.plane if site.space else None
        self._calibrations = calibrations(site.settings)
        self._views: defaultdict[str, SourceView] = defaultdict(SourceView)
        self._jumps = JumpDetector()
        self._looked_at = -NEVER
        self._sampled_at = -NEVER
        self._doubted: dict[str, SourceView] = {}
        self._accepted: list[Points] = []
        self.next_due = NEVER  # when the detectors should hear of a change that no input brings
        if memory:
            self._load_state(memory)

    @property
    def faults(self) -> tuple[SensorFault, ...]:
        return tuple(
            SensorFault(name, _cause(name, view), moved_key(name), source=name)
            for name, view in self._doubted.items()
            if view.is_moved
        )

    def take_views(self) -> MovedViews:
        """The places that are in doubt now, and those of the views accepted since the last call."""
        self.next_due = NEVER
        if not (self._doubted or self._accepted):
            return MovedViews()
        none = np.zeros(0, complex)
        accepted = np.concatenate([none, *self._accepted])
        self._accepted = []
        return MovedViews(np.concatenate([none, *map(_places, self._doubted.values())]), accepted)

    def accept(self, now: int, source: str) -> None:
        """Take what a moved source now shows for its right view."""
        if source in self._doubted and self._doubted[source].is_moved:
            self._accepted.append(_places(self._doubted.pop(source)))
            del self._views[source]
            self.next_due = now

    def see_picture(self, field: VelocityField) -> None:
        if field.edges.size:
            self._views[field.source].see_edges(field.edges, field.view)
            self._review(field.source)

    def see_tracks(self, now: int, tracks: Records, sources: Sequence[str]) -> None:
        """`tracks` is the table of tracks, whose source numbers index `sources`."""
        if now - self._looked_at < max(SCAN_INTERVAL, _SECONDS_PER_TRACK * len(tracks)) * SECOND:
            return
        self._looked_at = now
        for number, jump, people in self._jumps.update(tracks):
            self._views[sources[number]].see_jump(now, jump, people)
            self._review(sources[number])
        for view in self._doubted.values():
            view.confirm_jump(now)
        if now - self._sampled_at >= _TRAFFIC_INTERVAL:
            self._sampled_at = now
            self._sample_traffic(now, tracks, sources)

    def state_dict(self) -> StateDict:
        if not self._views:
            return {}
        state = {"state": packed([self._stored(name, view) for name, view in self._views.items()])}
        for name, view in self._views.items():
            if view.scene.edges is not None:
                state[f"edges.{name}"] = view.scene.edges.astype(np.float32)
            if self._plane:
                walkers = view.pattern.walkers
                places = np.append(view.motion.centre if view.motion else 0, walkers.place)
                columns = [*self._plane.to_plan(places.real, places.imag), np.append(0, walkers.heading)]
                # Offsets from the plane's origin keep their precision as float32, whatever the plan's grid.
                origin = [self._plane.origin_x, self._plane.origin_y, 0, 0]
                state[f"traffic.{name}"] = (np.column_stack(columns) - origin).astype(np.float32)
                state["origin"] = np.array(origin)
                state["storeys"] = np.array(self._plane.storeys)
        return state

    def _sample_traffic(self, now: int, tracks: Records, sources: Sequence[str]) -> None:
        rows = (tracks["vx"] ** 2 + tracks["vy"] ** 2 > _WALKING**2).nonzero()[0]
        numbers = tracks["source"][rows].astype(np.int16)
        rows = rows[numbers.argsort(kind="stable")]
        spans = pairwise([0, *np.bincount(numbers).cumsum().tolist()])
        full = [
            name
            for name, (first, end) in zip(sources, spans, strict=False)
            if first < end and self._views[name].sample(now, tracks, rows[first:end])
        ]
        if full:  # one at a time, as it takes some milliseconds
            name = min(full, key=lambda name: self._views[name].opened_at)
            self._views[name].judge_window()
            self._review(name)

    def _review(self, source: str) -> None:
        if self._views[source].is_in_doubt:
            self._doubted[source] = self._views[source]
        else:
            self._doubted.pop(source, None)

    def _stored(self, name: str, view: SourceView) -> _StoredView:
        motion = view.motion if view.is_moved else None
        return _StoredView(
            source=name,
            calibration=self._calibrations.get(name, []),
            windows=view.pattern.windows,
            is_moved=view.is_moved,
            motion=(motion.shift.real, motion.shift.imag, motion.turn) if motion else None,
        )

    def _load_state(self, memory: StateDict) -> None:
        for saved in unpacked(memory["state"], list[_StoredView]):
            if saved.calibration != self._calibrations.get(saved.source, []):
                continue
            view = self._views[saved.source]
            view.is_moved = saved.is_moved
            view.scene = SceneReference(memory.get(f"edges.{saved.source}"))
            if self._plane and (walkers := _restored(self._plane, memory, saved.source)):
                view.pattern = TrafficPattern(Walkers(walkers.place[1:], walkers.heading[1:]), saved.windows)
                if saved.motion:
                    east, north, turn = saved.motion
                    view.motion = RigidMotion(complex(walkers.place[0]), complex(east, north), turn)
            self._review(saved.source)
        self.next_due = -NEVER if self._doubted else NEVER


def _restored(plane: Plane, memory: StateDict, source: str) -> Walkers | None:
    """None if nothing was stored, or the plan has lost a storey."""
    if f"traffic.{source}" not in memory or not set(memory["storeys"]) <= set(plane.storeys):
        return None
    x, y, storey, heading = (memory[f"traffic.{source}"] + memory["origin"]).T
    storeys = np.array([plane.storeys.index(name) for name in memory["storeys"]])
    x, y = plane.from_plan(x, y, storeys[storey.astype(int)])
    return Walkers(x + 1j * y, heading)


def _places(view: SourceView) -> Points:
    """Where a source saw people before its move, and where it sees them since."""
    usual = view.pattern.walkers.place
    usual = usual[:: len(usual) // _OUTLINE + 1]
    return np.concatenate([usual, view.motion.apply(usual) if view.motion else usual[:0], view.people])


def _cause(source: str, view: SourceView) -> str:
    how = ""
    if motion := view.motion:
        turn = abs(round(math.degrees(motion.turn)))
        how = f" (turned by about {turn}°)" if turn > 1 else f" (by about {abs(motion.shift):.1f} m)"
    return f"Camera {source} has been moved{how}: put it back, recalibrate it, or accept its new view."
