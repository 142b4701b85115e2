"""People as the page gets them: fifteen bytes each, without any source's id for them."""

from enum import IntEnum

import numpy as np
import shapely
from numpy.typing import NDArray

from crowdtwin.detectors.evidence import ALONE
from crowdtwin.ingest.times import SECOND, microseconds
from crowdtwin.sim.behaviours.features import ServicePoint
from crowdtwin.twin.forecast.layer_forecast import PlaybackFrame
from crowdtwin.twin.service.dashboard.wire import PLACE, FeedSection, pack, points, signed_bytes
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.people import People
from crowdtwin.twin.state.plan_view import DwellTimes

PERSON = np.dtype(
    [
        *PLACE,
        ("key", "<u4"),
        ("vx", "i1"),
        ("vy", "i1"),
        ("presence", "u1"),
        ("doing", "u1"),
        ("group", "<u2"),
    ]
)

# Chosen values.
_SPEED_UNIT = 0.1  # m/s
_SEEN = 255  # as `presence`; below it, the chance that someone out of sight is there, in 254ths
_STANDING = 0.5  # m/s, below which a forecast takes someone at a service point to be in line
_RUNNING = 2.0  # m/s, about where the detectors begin to count a runner
_WAITING = 10.0  # s in one spot


class PersonActivity(IntEnum):
    """What the twin's estimate says that someone is doing. `static/plan/symbols.js` has the same order."""

    WALKING, RUNNING, STANDING, WAITING, QUEUEING = range(5)


class PeopleWriter:
    def __init__(self, space: Space) -> None:
        self._plane = space.plane
        fields = [space.layout.shape_of(desk).buffer(desk.reach) for desk in space.plan.of(ServicePoint)]
        self._queues = shapely.union_all(fields)
        shapely.prepare(self._queues)

    def present(self, people: People, stays: DwellTimes) -> bytes:
        """In ascending order of key."""
        rows = _moving(people.key, people)
        rows["presence"] = np.where(people.seen, _SEEN, people.presence.clip(0, 1) * (_SEEN - 1))
        rows["doing"] = self._doing(people, stays)
        grouped = people.group != ALONE
        rows["group"][grouped] = np.unique(people.group[grouped], return_inverse=True)[1] + 1  # 0: alone
        return points(self._plane, people.x, people.y, rows, time=people.time, size=1)

    def expected(self, frame: PlaybackFrame, made: int) -> bytes:
        """The sections of a moment of the forecast that was `made` then."""
        time = made + microseconds(frame.ahead)
        rows = _moving(frame.slot, frame)
        rows["presence"] = _SEEN - 1
        parts = {FeedSection.PEOPLE: frame.sample}
        if frame.sample < len(rows):
            parts[FeedSection.ENSEMBLE] = len(rows)
        x = frame.x
        y = frame.y
        weight = frame.weight
        return pack(FeedSection.THEN, {"time": time / SECOND}) + b"".join(
            pack(name, points(self._plane, x[:end], y[:end], rows[:end], time=time, size=weight))
            for name, end in parts.items()
        )

    def _doing(self, people: People, stays: DwellTimes) -> NDArray[np.int64]:
        speed = np.hypot(people.vx, people.vy)
        slow = speed < _STANDING
        queueing = slow.copy()
        queueing[slow] = shapely.contains_xy(self._queues, people.x[slow], people.y[slow])
        waiting = slow & np.isin(people.key, stays.key[stays.since <= people.time / SECOND - _WAITING])
        return np.select(
            [queueing, waiting, slow, speed >= _RUNNING],
            [
                PersonActivity.QUEUEING,
                PersonActivity.WAITING,
                PersonActivity.STANDING,
                PersonActivity.RUNNING,
            ],
            PersonActivity.WALKING,
        )


def _moving(keys: NDArray[np.integer], people: People | PlaybackFrame) -> NDArray[np.void]:
    rows = np.zeros(len(keys), PERSON)
    rows["key"] = keys
    rows["vx"], rows["vy"] = signed_bytes([people.vx, people.vy], _SPEED_UNIT)
    return rows
