"""Video files."""

from collections.abc import Iterator
from pathlib import Path

import cv2

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.times import NEVER, SECOND, microseconds
from crowdtwin.ingest.video.camera import MIN_GAP
from crowdtwin.ingest.video.pictures import Picture

# The numbers below are chosen, not fitted.
MAX_PIXELS = 8192 * 8192

_UNKNOWN_RATE = 25.0  # frames a second


class VideoFile:
    """Time 0 is its first frame. Raises InputError if that cannot be decoded."""

    def __init__(self, path: Path, fps: float | None = None) -> None:
        self._path = path
        self._fps = fps
        capture = self._open()
        if capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PIXELS:
            raise InputError(f"{path}: its frames are larger than 8192 by 8192")
        if not capture.read()[0]:
            raise InputError(f"{path}: no frame can be decoded: it is cut short, or is not a video")
        own_rate = capture.get(cv2.CAP_PROP_FPS)
        self._rate = fps or (own_rate if own_rate > 0 else _UNKNOWN_RATE)
        # Some containers do not state their length, and a damaged file overstates it.
        frames = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
        if frames <= 0:
            frames = 1 + sum(1 for _ in iter(capture.grab, False))
        self.frames = frames
        self.length = microseconds((frames - 1) / self._rate)

    def __iter__(self) -> Iterator[tuple[int, Picture]]:
        """About ten pictures a second, each with its time."""
        capture = self._open()
        shown_at = -NEVER
        index = 0
        time = 0
        start: float | None = None  # ms
        while capture.grab():
            stamp = capture.get(cv2.CAP_PROP_POS_MSEC)
            start = stamp if start is None else start
            if self._fps:
                time = microseconds(index / self._fps)
            elif index:  # a recorder drops frames, so their stamps count, unless they stand still
                stamped = microseconds((stamp - start) / 1000)
                time = stamped if stamped > time else time + round(SECOND / self._rate)
            index += 1
            if time - shown_at >= MIN_GAP and (frame := capture.retrieve())[0]:
                shown_at = time
                yield time, frame[1]

    def _open(self) -> cv2.VideoCapture:
        if not self._path.is_file():
            raise InputError(f"{self._path}: there is no such file")
        # An absolute path cannot be taken for the address of a stream.
        return cv2.VideoCapture(str(self._path.resolve()), cv2.CAP_FFMPEG)
