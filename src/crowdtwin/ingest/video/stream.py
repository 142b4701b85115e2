"""A live camera: an RTSP or HTTP stream, or a USB device."""

import threading
import time
from collections.abc import Callable

import cv2

from crowdtwin.ingest.times import NEVER, SECOND, microseconds
from crowdtwin.ingest.video.camera import SHORTEST_GAP
from crowdtwin.ingest.video.pictures import Picture

_OPEN_PATIENCE = 10.0  # s; the first picture waits for a key frame
_STALL = 3.0  # s without a frame
_RETRY = 2.0  # s
_BACKLOG = 0.5  # s after opening in which FFmpeg hands over, at once, the frames that it has probed
_CLOCK_DRIFT = 0.01  # share by which a camera's clock may run slow
_LONGEST_DELAY = 3 * SECOND  # beyond which the stamps have jumped


class Timing:
    """When pictures were taken. A network delivers them in bursts, which would look like sudden speed."""

    def __init__(self) -> None:
        self._stamp, self._taken = NEVER, 0

    def taken(self, stamp: int, arrived: int) -> int:
        """Keep the stamps' spacing, but never be later than a picture's arrival, nor long before it."""
        spaced = self._taken + round((stamp - self._stamp) * (1 + _CLOCK_DRIFT))
        follows = stamp > self._stamp and arrived - spaced < _LONGEST_DELAY
        self._stamp, self._taken = stamp, min(spaced, arrived) if follows else arrived
        return self._taken


class Stream:
    """`run` drains the camera, so that `take` gives the newest picture however slowly it is called.

    The address may hold a password, so nothing here repeats it or what FFmpeg says of it.
    """

    def __init__(self, address: str | int, clock: Callable[[], int]) -> None:
        self._address, self._clock = address, clock
        self._changed, self._stopping = threading.Condition(), threading.Event()
        self._newest: tuple[int, Picture] | None = None

    def run(self, works: Callable[[], None], fails: Callable[[str], None]) -> None:
        """Connect, and connect again, until stopped. The callbacks are told of each change."""
        while not self._stopping.is_set():
            capture = self._open()
            try:
                had_pictures = capture.isOpened() and self._drain(capture, works)
            except cv2.error:
                had_pictures = False
            finally:
                capture.release()
            if not self._stopping.is_set():
                cannot = "no picture: check its address, password and network"
                fails("its pictures have stopped" if had_pictures else cannot)
            self._stopping.wait(_RETRY)

    def stop(self) -> None:
        self._stopping.set()

    def take(self, timeout: float) -> tuple[int, Picture] | None:
        """The newest picture, with the time it was taken; each only once."""
        with self._changed:
            self._changed.wait_for(lambda: self._newest is not None, timeout)
            newest, self._newest = self._newest, None
            return newest

    def _open(self) -> cv2.VideoCapture:
        if isinstance(self._address, int):
            return cv2.VideoCapture(self._address)
        # Timeouts work only when given at opening.
        opening = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, round(_OPEN_PATIENCE * 1000)]
        reading = [cv2.CAP_PROP_READ_TIMEOUT_MSEC, round(_STALL * 1000)]
        return cv2.VideoCapture(self._address, cv2.CAP_FFMPEG, [*opening, *reading])

    def _drain(self, capture: cv2.VideoCapture, works: Callable[[], None]) -> bool:
        """Read until the stream ends or stalls, and return whether it gave a picture."""
        opened, shown_at = time.monotonic(), -NEVER
        # Only RTSP has true stamps: FFmpeg makes up those of motion JPEG.
        timing = Timing() if str(self._address).startswith("rtsp") else None
        while not self._stopping.is_set():
            asked = time.monotonic()
            # A read that has timed out can still hand over an old frame.
            if not capture.grab() or time.monotonic() - asked >= _STALL:
                break
            now = self._clock()
            if timing:
                now = timing.taken(microseconds(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000), now)
            if (
                asked - opened > _BACKLOG
                and now - shown_at >= SHORTEST_GAP
                and (frame := capture.retrieve())[0]
            ):
                works()
                with self._changed:
                    self._newest, shown_at = (now, frame[1]), now
                    self._changed.notify()
        return shown_at != -NEVER
