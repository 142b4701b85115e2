"""Pictures to tracks and velocity fields. Importing any module here loads OpenCV."""

import os

# FFmpeg and OpenCV print a stream's address, password and all. They read these when first used.
os.environ.update(OPENCV_FFMPEG_LOGLEVEL="-8", OPENCV_LOG_LEVEL="SILENT")
for _verbose in ("OPENCV_FFMPEG_DEBUG", "OPENCV_VIDEOIO_DEBUG", "OPENCV_VIDEOCAPTURE_DEBUG"):
    os.environ.pop(_verbose, None)
