"""A dashboard that shows whatever snapshots a test makes up."""

import time
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from fastapi import FastAPI
from shapely import box
from support.servers import LOOPBACK
from support.sites import feature, hall, write_site

from crowdtwin.detectors.findings import Kind, Severity
from crowdtwin.ingest.times import SECOND, microseconds
from crowdtwin.twin.alerts.events import Alert, AlertState
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.sensors.ledger import SourceHealth
from crowdtwin.twin.service.dashboard.routes import router
from crowdtwin.twin.service.http.listener import listen
from crowdtwin.twin.service.http.server import serving
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.people import People


def two_storeys(folder):
    """`hall()`, and above it storey 1 with the zone `gallery`."""
    upstairs = [feature("floor", box(0, 0, 30, 20), storey="1")]
    upstairs += [feature("zone", box(0, 0, 30, 20), id="gallery", storey="1")]
    return load_site(write_site(folder, hall() + upstairs))


def now():
    return microseconds(time.time())


class Stage:
    """Its clock runs until `stalled` is set."""

    def __init__(self, site):
        self.site, self.stalled, self.port = site, False, 0
        self.snapshot = Engine(site).snapshot()
        self.show(time=now(), sources=(SourceHealth(id="camera", last_heard=now()),))

    def show(self, **changes):
        self.snapshot = replace(self.snapshot, **changes)

    def latest(self):
        return self.snapshot if self.stalled else replace(self.snapshot, time=now())

    @contextmanager
    def served(self):
        """Yields the page's address, which is the same each time."""
        app = FastAPI()
        app.include_router(router(self.site, self.latest))
        with listen(LOOPBACK, self.port) as listener, serving(app, listener, Workers()):
            self.port = int(listener.url.rpartition(":")[2])
            yield listener.url

    def place(self, x, y, *, storey=0, seen=True, group=-1):
        x, y = self.site.space.plane.from_plan(x, y, storey)
        count, seen = len(x), np.broadcast_to(seen, len(x))
        people = People(
            time=now(), key=np.arange(count), ids=np.full(count, "badge-4711"), x=x, y=y,
            vx=np.zeros(count), vy=np.zeros(count), seen=seen, presence=np.where(seen, 1, 0.9),
            arrived=seen, measured_at=np.full(count, now()), measured_x=x, measured_y=y,
            group=np.broadcast_to(group, count),
        )  # fmt: skip
        self.show(people=people)


def figures(values, basis, spread=0):
    values = np.array(values, float)
    return Figures(values, values - spread, values + spread, np.broadcast_to(np.int8(basis), values.shape))


def alert(kind, severity="warning", *, age=0, message="Go and look.", **rest):
    opened = now() - age * SECOND
    return Alert(
        id=kind, seq=0, state=AlertState.OPEN, time=opened, opened=opened, site="test",
        kind=Kind(kind), severity=Severity(severity), message=message, **rest,
    )  # fmt: skip
