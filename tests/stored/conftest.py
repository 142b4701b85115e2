"""Copies of the fixtures of release 1, and a clock that goes on from where they end."""

import json
import shutil
import tarfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.live import client_for

from crowdtwin.twin import Engine, Memory, Service, load_site, microseconds
from crowdtwin.twin.service.runtime import clock

RELEASE = Path(__file__).parent / "release-1"
START = 1_706_511_600  # of every fixture's first run
_RESTARTED = {"counters": 110, "makers": 110, "tracks": 400}  # s after START


class Release:
    """One site's files, with its state unpacked. The wall clock shows a few seconds after its crash."""

    start = START

    def __init__(self, name, folder, monkeypatch):
        self.folder = shutil.copytree(RELEASE / name, folder / name)
        self.replies = json.loads((self.folder / "replies.json").read_text())
        self.state_file = self.folder / "state" / name / "state.sqlite"
        with tarfile.open(self.folder / "state.tar.xz") as archive:
            archive.extractall(self.folder / "state", filter="data")
        self.restarted = START + _RESTARTED[name]
        real = time.time_ns
        self._offset = self.restarted * 10**9 - real()
        monkeypatch.setattr(time, "time_ns", lambda: real() + self._offset)
        self._skipped, uptime = 0, clock.uptime
        monkeypatch.setattr(clock, "uptime", lambda: uptime() + microseconds(self._skipped))

    @property
    def site(self):
        return load_site(self.folder / "site.yaml")

    def skip(self, seconds):
        self._offset += seconds * 10**9
        self._skipped += seconds

    @contextmanager
    def serving(self):
        service = Service(self.site, port=0, state=self.folder / "state")
        with service, client_for(f"{service.url}/api/") as self._client:
            yield service

    def engine(self):
        engine = Engine(self.site, Memory.load(self.folder / "memory.npz"))
        engine.advance(microseconds(self.restarted))
        return engine

    def get(self, path):
        return self._client.get(path).raise_for_status().json()

    def post(self, path, body, key=None):
        self._client.post(path, json=body, headers={"Idempotency-Key": key} if key else {}).raise_for_status()

    def counts(self, *zones):
        """In whole people."""
        counts = {row["zone"]: row["count"] for row in self.get("occupancy")}
        return [None if counts[zone] is None else round(counts[zone]) for zone in zones]


@pytest.fixture
def release(tmp_path, monkeypatch):
    return lambda name: Release(name, tmp_path, monkeypatch)
