"""The agent layer."""

import numpy as np

from crowdtwin.detectors.detector import Arrays
from crowdtwin.ingest.observations import Observation, TrackFrame
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.figures import Basis, Figures
from crowdtwin.twin.state.people import People
from crowdtwin.twin.state.situation import Situation


class AgentLayer:
    """Follows the latest frame, with velocities from the one before."""

    def __init__(self, space: Space, memory: Arrays) -> None:
        self._space, self.next_due, self._time, self._first_keys = space, NEVER, -NEVER, NEVER
        self._keys: dict[str, int] = {}
        self._key, self._ids, self._state = np.zeros(0, np.int64), np.zeros(0, str), np.zeros((4, 0))

    def observe(self, observation: Observation) -> None:
        if not isinstance(observation, TrackFrame):
            return
        key = np.array(
            [self._keys.setdefault(name, len(self._keys)) for name in observation.ids.tolist()], np.int64
        )
        self._first_keys = min(self._first_keys, len(self._keys))
        storeys, order = self._space.storey_indices(observation.storeys), key.argsort()
        state = np.zeros((4, len(key)))
        state[:2] = np.array(self._space.plane.from_plan(observation.x, observation.y, storeys))[:, order]
        _, rows, before = np.intersect1d(key[order], self._key, return_indices=True)
        state[2:, rows] = (
            (state[:2, rows] - self._state[:2, before]) * SECOND / max(observation.time - self._time, 1)
        )
        self._key, self._ids, self._state = key[order], observation.ids[order], state
        self._time, self.next_due = observation.time, observation.received

    def inform(self, now: int, situation: Situation) -> None:
        self._situation = situation

    def tick(self, now: int) -> None:
        self.next_due = NEVER

    def people(self, now: int) -> People:
        (x, y, vx, vy), count = self._state, len(self._key)
        return People(
            time=now, key=self._key, ids=self._ids, x=x, y=y, vx=vx, vy=vy, seen=np.ones(count, bool),
            presence=np.ones(count), arrived=self._key >= self._first_keys,
            measured_at=np.full(count, self._time), measured_x=x, measured_y=y,
        )  # fmt: skip

    def occupancy(self, now: int) -> Figures:
        count = self._space.zones.count(*self._state[:2])
        measured = Figures(count, count, count, np.full(len(count), Basis.MEASURED, np.int8))
        return measured.where(self._space.is_drawn & (now - self._time < 5 * SECOND), Figures.unknown(1))

    def remember(self) -> Arrays:
        return {}
