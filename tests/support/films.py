"""Made-up pictures of people on a floor, and a real RTSP server to show them."""

import signal
import subprocess

import cv2
import numpy as np
from shapely import box
from support.servers import LOOPBACK, Peer, require
from support.sites import feature

from crowdtwin.ingest.homography import Homography

WIDTH, HEIGHT, RATE = 320, 240, 10
PLAN = [feature("floor", box(-10, -2, 10, 16)), feature("zone", box(-10, -2, 10, 16), id="all")]


def project(x, y, z=0.0):
    """A pinhole camera, 7 m up and 8 m before the origin, that looks 30° down."""
    ahead, up = y + 8, z - 7
    depth = ahead * np.cos(np.pi / 6) - up / 2
    return WIDTH / 2 + 330 * x / depth, HEIGHT / 2 - 330 * (ahead / 2 + up * np.cos(np.pi / 6)) / depth


GROUND_POINTS = [[*map(float, project(x, y)), x, y] for x, y in ((-4, 0), (4, 0), (6, 12), (-6, 12))]
GROUND = Homography.fit(GROUND_POINTS)


def scenery(seed=0):
    noise = np.random.default_rng(seed).normal(size=(HEIGHT, WIDTH, 3))
    coarse, fine = (cv2.GaussianBlur(noise, (0, 0), sigma) * sigma for sigma in (12, 1.5))
    return (150 + 60 * coarse + 50 * fine).clip(90, 220).astype(np.uint8)


def picture(places, behind=None, light=1.0):
    """People at plan points, each in striped dark clothes of their own."""
    drawn = (SCENERY if behind is None else behind).copy()
    for person, (x, y) in sorted(enumerate(places), key=lambda item: -item[1][1]):
        for stripe in range(6):
            corners = [project(x + side, y, 0.28 * (stripe + (side > 0))) for side in (-0.22, 0.22)]
            colour = [10 + (29 * person + 31 * stripe + 17 * channel) % 50 for channel in range(3)]
            start, end = (np.round(np.multiply(corner, 16)).astype(int).tolist() for corner in corners)
            cv2.rectangle(drawn, start, end, colour, cv2.FILLED, cv2.LINE_AA, shift=4)
    return cv2.convertScaleAbs(drawn, alpha=light)


SCENERY = scenery()


def milling(seconds, run_from=np.inf, people=14):
    """Where people are who stroll in circles at 1 m/s, and from some moment run at 3.5 m/s."""
    chance = np.random.default_rng(1)
    centres = chance.uniform(-3, 3, people) + 1j * chance.uniform(2, 8, people)
    covered = seconds + 2.5 * max(seconds - run_from, 0)
    places = centres + 1.5 * np.exp(1j * (chance.uniform(0, 7, people) + covered / 1.5))
    return np.column_stack([places.real, places.imag])


def three_walkers(seconds):
    """They keep apart, and are where they began after 8 s."""
    sway = 1.3 * np.exp(2j * np.pi * seconds / 8)
    return [(x + sway.real, y + sway.imag) for x, y in ((-2.5, 3), (2.5, 3), (0, 8))]


def write_video(path, pictures, codec="MJPG"):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), RATE, (WIDTH, HEIGHT))
    for one in pictures:
        writer.write(one)
    writer.release()
    return path


class RtspCamera(Peer):
    """MediaMTX, fed a looping video by FFmpeg. Only `viewer` may watch, with the password."""

    program = "mediamtx"
    password = "s3cret@pa!ss"

    def __init__(self, folder, video):
        super().__init__(folder)
        self._video, self._ffmpeg, self._feed = video, require("ffmpeg"), None
        self.url = f"rtsp://viewer:{{password}}@{LOOPBACK}:{self.port}/view"

    def start(self):
        super().start()
        source = ["-nostdin", "-v", "error", "-re", "-stream_loop", "-1", "-i", self._video]
        coding = ["-c:v", "libx264", "-preset", "ultrafast", "-tune", "zerolatency", "-g", "10"]
        target = ["-f", "rtsp", "-rtsp_transport", "tcp", f"rtsp://{LOOPBACK}:{self.port}/view"]
        self._feed = subprocess.Popen([self._ffmpeg, *source, *coding, "-pix_fmt", "yuv420p", *target])

    def stop(self):
        if self._feed:
            self._feed.kill()
            self._feed.wait()
        super().stop()

    def stall(self, stalled=True):
        """Keep the connections open, and send nothing."""
        self._process.send_signal(signal.SIGSTOP if stalled else signal.SIGCONT)

    def _arguments(self):
        off = "".join(f"{server}: false\n" for server in ("rtmp", "hls", "webrtc", "srt"))
        path = self.folder / "config.yml"
        path.write_text(
            f"{off}rtspAddress: {LOOPBACK}:{self.port}\nrtspTransports: [tcp]\nreadTimeout: 60s\n"
            "paths: {view: {}}\nauthInternalUsers:\n- {user: any, permissions: [action: publish]}\n"
            f"- {{user: viewer, pass: '{self.password}', permissions: [action: read]}}\n"
        )
        return [path]
