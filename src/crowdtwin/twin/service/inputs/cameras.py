"""Live cameras, each with one thread that reads the stream and one that analyses its frames."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from numpy.typing import NDArray

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.twin.service.links.credentials import check_private
from crowdtwin.twin.service.links.health import LinkMonitor
from crowdtwin.twin.service.links.secrets import read_secret
from crowdtwin.twin.service.links.tls import client_context
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.service.workers import BusyError, Workers
from crowdtwin.twin.site.settings.cameras import PASSWORD, CameraEntry
from crowdtwin.twin.site.settings.service import TlsSettings

_SHARED_PASSWORD = "CROWDTWIN_CAMERA_PASSWORD"
_AUTHORITY = "CROWDTWIN_CAMERA_CA"
_WAIT = 0.2  # s for a picture, before checking whether to stop; chosen


def live_cameras(driver: Driver, workers: Workers) -> list["LiveCamera"]:
    """Raises InputError for a missing password, or a model that cannot be run."""
    entries = driver.site.settings.cameras
    return [LiveCamera(one, driver, workers) for one in entries if one.url or one.device is not None]


class LiveCamera:
    def __init__(self, entry: CameraEntry, driver: Driver, workers: Workers) -> None:
        # Only a site with a live camera pays for loading OpenCV.
        from crowdtwin.ingest.video.stream import VideoStream, verify_cameras
        from crowdtwin.twin.sensors.cameras import open_camera

        if authority := os.environ.get(_AUTHORITY):
            client_context(TlsSettings(ca=authority), Path())  # FFmpeg would not say that it is unusable
        verify_cameras(authority)
        self.link = LinkMonitor(f"camera {entry.id}")
        self._driver = driver
        self._workers = workers
        self.id = entry.id
        self._newest: NDArray[Any] | None = None
        self._camera = open_camera(driver.site, entry)
        self._stream = VideoStream(_address(entry), driver.clock)

    @contextmanager
    def running(self) -> Iterator[None]:
        stream = self._stream
        link = self.link
        name = self.link.health.name
        with (
            self._workers.running(name, lambda: stream.run(link.mark_up, link.mark_down), stream.stop),
            self._workers.repeating(f"{name} analysis", self._process_frame),
        ):
            yield

    def still(self) -> NDArray[Any] | None:
        """The newest picture, while the camera is up."""
        return self._newest if self.link.health.up else None

    def _process_frame(self) -> float:
        if newest := self._stream.take(_WAIT):
            self._newest = newest[1]
            seen = self._camera.see(*newest)
            now = self._driver.clock()
            with suppress(BusyError):  # a newer picture is worth more than a wait
                self._driver.inbox.offer([replace(one, received=now) for one in seen], timeout=0)
        return 0.0


def _address(entry: CameraEntry) -> str | int:
    if entry.url is None:
        return entry.device or 0
    if PASSWORD not in entry.url:
        return entry.url
    password = read_secret(entry.password_variable) or read_secret(_SHARED_PASSWORD)
    if password is None:
        variables = f"{entry.password_variable} or {_SHARED_PASSWORD}"
        raise InputError(f"camera {quoted(entry.id)} needs a password: set {variables}")
    if (address := urlsplit(entry.url)).scheme not in ("rtsps", "https"):
        secret = f"the password of camera {quoted(entry.id)}"
        check_private(
            address.hostname or "", secret, "use rtsps:// or https://", is_trusted=entry.trusted_network
        )
    return entry.url.replace(PASSWORD, quote(password, safe=""))
