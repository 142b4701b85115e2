"""Whether one source is still in place, from its jumps, its traffic and its picture."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Points, Records
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.twin.estimation.camera_moves.jumps import MIN_MOVE, RigidMotion
from crowdtwin.twin.estimation.camera_moves.scene import SceneReference
from crowdtwin.twin.estimation.camera_moves.traffic import Match, TrafficPattern, Walkers

# Chosen, with ordinary days of a concourse, a shopping centre and a halt in view.
_MIN_GAIN = 0.06  # nats a sample, in a window that speaks for a move
_TOTAL_GAIN = 0.3  # over two or more such windows in a row
_MAX_SHORTFALL = 0.8  # nats a sample
_MAX_WORSE = 0.07  # share of the samples

# Chosen.
_AGREEMENT = 1.2  # m between the motions of two windows
_WINDOW_PEOPLE = 50
_MIN_WINDOW = 30 * SECOND
_MAX_SAMPLES = 1000  # moments in a window
_MAX_WALKERS = 100  # sampled at one moment
_SHAKE = 3 * SECOND  # within which a camera that swings back raises no alert


class SourceView:
    """Places are in the plane. Where there is a picture, it alone decides, as it needs no people."""

    def __init__(self) -> None:
        self.pattern = TrafficPattern()
        self.scene = SceneReference()
        self.is_moved = False
        self.motion: RigidMotion | None = None  # of its tracks: found, or so far only suspected
        self.people: Points = np.zeros(0, complex)  # where it lately saw walkers
        self._jumped_at = NEVER
        self._gains: list[float] = []  # of the latest windows that spoke for a change
        self._samples: deque[Walkers] = deque(maxlen=_MAX_SAMPLES)
        self._codes: set[int] = set()
        self._is_full = False
        self.opened_at = NEVER

    @property
    def is_in_doubt(self) -> bool:
        """Whether its places may be wrong, which is so before an alert is justified."""
        return self.is_moved or self.motion is not None

    def see_edges(self, edges: NDArray[np.uint8], view: int) -> None:
        is_turned = self.scene.is_turned(edges, view)
        if is_turned is not None:
            self.is_moved = is_turned
            self.motion = None

    def see_jump(self, now: int, jump: RigidMotion, people: Points) -> None:
        if self.scene.edges is not None:
            return
        is_known = self.motion is not None and (self.is_moved or self._jumped_at < NEVER)
        total = self.motion.then(jump) if self.motion and is_known else jump
        self.people = people
        self._gains = []
        self._start_window()
        # A motion that was found from the traffic is known only to about a cell.
        if is_known and total.size(people) < max(MIN_MOVE, jump.size(people) / 2):
            self._put_back()
        else:
            self.motion = total
            self._jumped_at = min(self._jumped_at, now)

    def confirm_jump(self, now: int) -> None:
        if now - _SHAKE >= self._jumped_at:
            self.is_moved = True
            self._jumped_at = NEVER

    def sample(self, now: int, tracks: Records, rows: Indices) -> bool:
        """Add these rows of the table of tracks to the window. Returns whether that is full."""
        if self._is_full:  # it slides while it waits its turn among many sources
            self._samples.popleft()
        walking = tracks.take(rows[:: len(rows) // _MAX_WALKERS + 1])
        self.people = walking["x"] + 1j * walking["y"]
        self._samples.append(Walkers(self.people, np.arctan2(walking["vy"], walking["vx"])))
        if len(self._codes) < _WINDOW_PEOPLE:
            self._codes.update(walking["code"].tolist())
        self.opened_at = min(self.opened_at, now)
        self._is_full = len(self._codes) >= _WINDOW_PEOPLE and now >= self.opened_at + _MIN_WINDOW
        return self._is_full

    def judge_window(self) -> None:
        """Match the window with the pattern, and learn it if the source is in place."""
        window = Walkers(*map(np.concatenate, zip(*self._samples, strict=True)))
        self._start_window()
        if self.pattern.is_learned and self.scene.edges is None and self._jumped_at == NEVER:
            if self.is_moved:
                self._look_for_return(window)
            else:
                self._look_for_move(window, self.pattern.match(window))
        if not self.is_in_doubt:
            self.pattern.learn(window)

    def _look_for_move(self, window: Walkers, match: Match) -> None:
        earlier = self.motion
        if match.gain < _MIN_GAIN or match.shortfall > _MAX_SHORTFALL or match.worse > _MAX_WORSE:
            self._put_back()
            return
        if earlier is None or match.motion.distance(earlier, window.place) > _AGREEMENT:
            self._gains = []
        self.motion = match.motion
        self._gains.append(match.gain)
        if len(self._gains) > 1 and sum(self._gains) >= _TOTAL_GAIN:
            self.is_moved = True
            self._gains = []

    def _look_for_return(self, window: Walkers) -> None:
        match = self.pattern.match(window)
        loss = -self.pattern.gain(window, self.motion) if self.motion else _TOTAL_GAIN
        fits_in_place = match.gain < _MIN_GAIN and match.shortfall <= _MAX_SHORTFALL and loss > 0
        self._gains = [*self._gains, loss] if fits_in_place else []
        if len(self._gains) > 1 and sum(self._gains) >= _TOTAL_GAIN:
            self._put_back()

    def _put_back(self) -> None:
        self.is_moved = False
        self.motion = None
        self._jumped_at = NEVER
        self._gains = []

    def _start_window(self) -> None:
        self._samples.clear()
        self._codes.clear()
        self._is_full = False
        self.opened_at = NEVER
