"""The field layer: each camera's particles."""

import numpy as np
from numpy.typing import NDArray

from crowdtwin.detectors.evidence import Particles
from crowdtwin.ingest.observations import VelocityField
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.twin.estimation.optical_flow.advection import MotionBaseline, ParticleAdvection
from crowdtwin.twin.sensors.cameras import is_on_plan
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.counts import Measurement

# Both chosen.
_FOLLOW_UPS = (3 * SECOND, 15 * SECOND)  # ticks after a camera's last field, so that its incident can end
_MAX_STEP = 0.5  # s that particles are advected at once


class FieldLayer:
    def __init__(self, site: Site) -> None:
        self._site = site
        self.next_due = NEVER
        self._latest: dict[str, VelocityField] = {}
        self._views: dict[str, _View] = {}
        self._fresh: list[Particles] = []

    def observe(self, observation: Measurement) -> None:
        if not isinstance(observation, VelocityField):
            return
        camera = observation.source
        before = self._latest.get(observation.source)
        self._latest[camera] = observation
        self.next_due = min(self.next_due, observation.received)
        if before is None or observation.time <= before.time or not observation.moving.size:
            return
        if camera not in self._views or not self._views[camera].shows(observation):
            self._views[camera] = _View(observation, _places(self._site, observation))
        seconds = min((observation.time - before.time) / SECOND, _MAX_STEP)
        if particles := self._views[camera].advect(observation, seconds):
            self._fresh.append(particles)

    def tick(self, now: int) -> None:
        ticks = (field.received + wait for field in self._latest.values() for wait in _FOLLOW_UPS)
        self.next_due = min((tick for tick in ticks if tick > now), default=NEVER)

    def take_particles(self) -> tuple[Particles, ...]:
        """Those of every field since this was last called."""
        fresh = self._fresh
        self._fresh = []
        return tuple(fresh)


class _View:
    """One scene of one camera."""

    def __init__(self, field: VelocityField, places: NDArray[np.complex128] | None) -> None:
        self._key = (field.view, field.moving.shape)
        self._places = places
        self._advection = ParticleAdvection(field.moving.shape)
        self._baseline = MotionBaseline(field.moving.shape)

    def shows(self, field: VelocityField) -> bool:
        return self._key == (field.view, field.moving.shape)

    def advect(self, field: VelocityField, seconds: float) -> Particles | None:
        drive = self._advection.step(field, seconds)
        self._baseline.learn(seconds, self._advection.mass, drive)
        if not self._baseline.experience:
            return None
        baseline_speed = self._baseline.speed()
        return Particles(
            camera=field.source,
            time=field.time,
            elapsed=seconds,
            mass=self._advection.mass,
            baseline_speed=baseline_speed,
            force=drive - baseline_speed,
            baseline_mass=self._baseline.mass,
            experience=self._baseline.experience,
            tracked=field.tracked,
            places=self._places,
        )


def _places(site: Site, field: VelocityField) -> NDArray[np.complex128] | None:
    entry = next((camera for camera in site.settings.cameras if camera.id == field.source), None)
    if entry is None or site.space is None or (ground := entry.ground) is None:
        return None
    (rows, columns) = field.moving.shape
    plane = site.space.plane
    row, column = np.indices((rows, columns)) + 0.5
    on_floor = ground.to_floor(column * field.size[0] / columns, row * field.size[1] / rows)
    x, y = plane.from_plan(*on_floor, plane.storeys.index(entry.storey) if entry.storey else 0)
    return np.where(is_on_plan(site, entry)(*on_floor), x + 1j * y, np.nan)
