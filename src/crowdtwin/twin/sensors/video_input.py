"""A video file as input to a replay."""

import mimetypes
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.observations import Observation
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.sensors.cameras import open_camera
from crowdtwin.twin.site.site import Site

# What recorders write, and what not every system lists as video.
_SUFFIXES = {".264", ".265", ".asf", ".dav", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mjpeg"}
_SUFFIXES |= {".mjpg", ".mkv", ".mts", ".mxf", ".ogv", ".ts", ".wmv"}
_MAX_TIMES = 1_000_000  # chosen


def is_video(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES or (mimetypes.guess_type(path)[0] or "").startswith("video/")


class VideoInput:
    """The video of the site's only camera, or of the one that the file is named after. Raises InputError."""

    def __init__(self, site: Site, path: Path) -> None:
        from crowdtwin.ingest.video.files import VideoFile  # only a video pays for loading OpenCV

        cameras = site.settings.cameras
        if not cameras:
            raise InputError(f"{path}: a video needs a camera: add `cameras: [id: camera]` to the site file")
        entry = next((one for one in cameras if len(cameras) == 1 or one.id == path.stem), None)
        if entry is None:
            example = cameras[0].id + path.suffix
            raise InputError(
                f"{path}: the site has several cameras: name the file after its own, as {example}"
            )
        self.path = path
        self.camera = entry
        self._site = site
        self._file = VideoFile(path, entry.fps)
        self.frames = self._file.frames
        # Each second of the length that the file states, which its frames may not bear out.
        length = self._file.length
        self.moments = np.append(np.arange(0, length, max(SECOND, length // _MAX_TIMES)), length)

    def __iter__(self) -> Iterator[Observation]:
        camera = open_camera(self._site, self.camera)
        for time, picture in self._file:
            yield from camera.see(time, picture)
