"""Read a live camera: an RTSP or HTTP stream, or a USB device."""

import os
import ssl
import threading
import time
from collections.abc import Callable

import cv2

from crowdtwin.ingest.times import NEVER, SECOND, microseconds
from crowdtwin.ingest.video.camera import MIN_GAP
from crowdtwin.ingest.video.pictures import Picture

# The numbers below are chosen, not fitted.
_OPEN_TIMEOUT = 10.0  # s; the first picture waits for a key frame
_READ_TIMEOUT = 3.0  # s without a frame
_RETRY_INTERVAL = 2.0  # s
_BACKLOG = 0.5  # s after opening in which FFmpeg hands over, at once, the frames that it has probed
_CLOCK_DRIFT = 0.01  # share by which a camera's clock may run slow
_MAX_DELAY = 3 * SECOND  # beyond which the stamps have jumped

_OPTIONS = "OPENCV_FFMPEG_CAPTURE_OPTIONS"  # read at each opening, as key;value|key;value
_GIVEN = os.environ.get(_OPTIONS) or "rtsp_flags;prefer_tcp"  # OpenCV's own default


class CaptureClock:
    """When pictures were taken. A network delivers them in bursts, which would look like sudden speed."""

    def __init__(self) -> None:
        self._stamp = NEVER
        self._taken = 0

    def taken(self, stamp: int, arrived: int) -> int:
        """Keep the stamps' spacing, but never be later than a picture's arrival, nor long before it."""
        spaced = self._taken + round((stamp - self._stamp) * (1 + _CLOCK_DRIFT))
        follows = stamp > self._stamp and arrived - spaced < _MAX_DELAY
        self._stamp = stamp
        self._taken = min(spaced, arrived) if follows else arrived
        return self._taken


class VideoStream:
    """`run` drains the camera, so that `take` gives the newest picture however slowly it is called.

    The address may hold a password, so nothing here repeats it or what FFmpeg says of it.
    """

    def __init__(self, address: str | int, clock: Callable[[], int]) -> None:
        self._address = address
        self._clock = clock
        self._changed = threading.Condition()
        self._stopping = threading.Event()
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
            self._stopping.wait(_RETRY_INTERVAL)

    def stop(self) -> None:
        self._stopping.set()

    def take(self, timeout: float) -> tuple[int, Picture] | None:
        """The newest picture, with the time it was taken; each only once."""
        with self._changed:
            self._changed.wait_for(lambda: self._newest is not None, timeout)
            newest = self._newest
            self._newest = None
            return newest

    def _open(self) -> cv2.VideoCapture:
        if isinstance(self._address, int):
            return cv2.VideoCapture(self._address)
        # Timeouts work only when given at opening.
        opening = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, round(_OPEN_TIMEOUT * 1000)]
        reading = [cv2.CAP_PROP_READ_TIMEOUT_MSEC, round(_READ_TIMEOUT * 1000)]
        return cv2.VideoCapture(self._address, cv2.CAP_FFMPEG, [*opening, *reading])

    def _drain(self, capture: cv2.VideoCapture, works: Callable[[], None]) -> bool:
        """Read until the stream ends or stalls, and return whether it gave a picture."""
        opened = time.monotonic()
        shown_at = -NEVER
        # Only RTSP has true stamps: FFmpeg makes up those of motion JPEG.
        timing = CaptureClock() if str(self._address).startswith("rtsp") else None
        while not self._stopping.is_set():
            asked = time.monotonic()
            # A read that has timed out can still hand over an old frame.
            if not capture.grab() or time.monotonic() - asked >= _READ_TIMEOUT:
                break
            now = self._clock()
            if timing:
                now = timing.taken(microseconds(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000), now)
            if asked - opened > _BACKLOG and now - shown_at >= MIN_GAP and (frame := capture.retrieve())[0]:
                works()
                with self._changed:
                    self._newest = (now, frame[1])
                    shown_at = now
                    self._changed.notify()
        return shown_at != -NEVER


def verify_cameras(authority: str | None) -> None:
    """Make FFmpeg verify cameras' certificates, which some releases do not, for the whole process.

    `authority` is a PEM file to trust in place of the system's.
    """
    authority = authority or ssl.get_default_verify_paths().cafile
    options = f"{_GIVEN}|tls_verify;1" + (f"|ca_file;{authority}" if authority else "")
    if os.environ.get(_OPTIONS) != options:  # another camera's thread may be reading it
        os.environ[_OPTIONS] = options
