"""Which certificates FFmpeg accepts from a camera. Some of its releases accept any, unless told not to."""

import os
import ssl

_OPTIONS = "OPENCV_FFMPEG_CAPTURE_OPTIONS"  # read at each opening, as key;value|key;value
_GIVEN = os.environ.get(_OPTIONS) or "rtsp_flags;prefer_tcp"  # OpenCV's own default


def verify_cameras(authority: str | None) -> None:
    """For the whole process. `authority` is a PEM file, in place of the system's."""
    authority = authority or ssl.get_default_verify_paths().cafile
    options = f"{_GIVEN}|tls_verify;1" + (f"|ca_file;{authority}" if authority else "")
    if os.environ.get(_OPTIONS) != options:  # another camera's thread may be reading it
        os.environ[_OPTIONS] = options
