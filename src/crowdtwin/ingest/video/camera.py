"""Turn one camera's pictures into observations. No picture leaves this module."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.homography import Homography
from crowdtwin.ingest.observations import MAX_VIDEO_TRACK_GAP, Observation, TrackFrame, VelocityField
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.ingest.video.edges import EdgeMapper
from crowdtwin.ingest.video.flow import FlowEstimator
from crowdtwin.ingest.video.pictures import (
    MAX_PEOPLE,
    Boxes,
    PersonDetector,
    Picture,
    areas,
    feet_of,
    shared_areas,
)
from crowdtwin.ingest.video.silhouettes import SilhouetteDetector
from crowdtwin.ingest.video.tracker import CONFIRMED_AFTER, BoxTracker

# The numbers below are chosen, not fitted.
MIN_GAP = 95_000  # µs between the pictures that are looked at: about ten a second

_MAX_GAP = round(MAX_VIDEO_TRACK_GAP * SECOND)
_SETTLING = SECOND  # before tracks say who is there, and after a crowd has thinned
_CROWD = 12  # people who each touch two others in the picture, and so may hide any number more
_TOUCH = 0.25  # of a box's width
_IN_PICTURE = 0.6  # share of a box, for its feet to be known


@dataclass(frozen=True, kw_only=True)
class CameraPlacement:
    """What it takes to put people on the floor."""

    ground: Homography
    is_on_plan: Callable[[Numbers, Numbers], NDArray[np.bool_]]
    storey: str = ""
    model: PersonDetector | None = None  # by default, silhouettes


class CameraPipeline:
    def __init__(self, source: str, placement: CameraPlacement | None = None) -> None:
        self._source = source
        self._meter = FlowEstimator()
        self._edges = EdgeMapper()
        self._people = placement and _People(source, placement)

    def see(self, time: int, picture: Picture) -> list[Observation]:
        """A velocity field, and tracks too if the camera is placed and people can be told apart."""
        flow = self._meter.measure(time / SECOND, picture)
        tracks = self._people.see(time, picture, self._meter.view) if self._people else None
        field = VelocityField(
            source=self._source,
            time=time,
            received=time,
            velocity=flow.velocity,
            moving=flow.moving,
            size=(picture.shape[1], picture.shape[0]),
            view=self._meter.view,
            tracked=tracks is not None,
            edges=self._edges.see(time, picture),
        )
        return [tracks, field] if tracks else [field]


class _People:
    def __init__(self, source: str, placement: CameraPlacement) -> None:
        self._source = source
        self._placement = placement
        self._tracker = BoxTracker()
        self._detector: PersonDetector
        self._scene: tuple[int, ...] = ()
        self._seen_at = self._unsure_at = -NEVER
        self._sure_for = 0  # pictures

    def see(self, time: int, picture: Picture, view: int) -> TrackFrame | None:
        placement = self._placement
        gap = time - self._seen_at
        self._seen_at = time
        is_new = self._scene != (view, *picture.shape)
        if is_new:
            self._scene = view, *picture.shape
            self._detector = placement.model or SilhouetteDetector(placement.ground, picture)
        found = self._detector.find(picture)
        whole = np.array([[0.0, 0, *picture.shape[1::-1]]])
        seconds = min(gap, _MAX_GAP) / SECOND
        if is_new or gap > _MAX_GAP or _is_crowded(found):
            self._tracker.forget()
            self._detector.learn(seconds, found)
            self._unsure_at = time
            self._sure_for = 0
            return None
        ids, people = self._tracker.follow(seconds, found)
        self._detector.learn(seconds, people)
        self._sure_for += 1
        if time - self._unsure_at < _SETTLING or self._sure_for < CONFIRMED_AFTER:
            return None
        inside = shared_areas(people, whole)[:, 0] > _IN_PICTURE * areas(people)
        return self._on_floor(time, np.array(ids, str)[inside], people[inside])

    def _on_floor(self, time: int, ids: NDArray[np.str_], people: Boxes) -> TrackFrame:
        placement = self._placement
        x, y = placement.ground.to_floor(*feet_of(placement.ground, people))
        kept = placement.is_on_plan(x, y)
        storeys = np.full(kept.sum(), placement.storey) if placement.storey else None
        return TrackFrame(
            source=self._source,
            time=time,
            received=time,
            ids=ids[kept],
            x=x[kept],
            y=y[kept],
            storeys=storeys,
        )


def _is_crowded(found: Boxes) -> bool:
    if len(found) >= MAX_PEOPLE:
        return True
    grown = found + np.outer(found[:, 2] - found[:, 0], _TOUCH * np.array([-1, -1, 1, 1, 0]))
    others = (shared_areas(grown, found) > 0).sum(axis=1) - 1
    return bool((others >= 2).sum() >= _CROWD)
