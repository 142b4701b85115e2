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

_LOOKS = (3 * SECOND, 15 * SECOND)  # after a camera's last field, so that its incident can end
_LONGEST_STEP = 0.5  # s


class FieldLayer:
    def __init__(self, site: Site) -> None:
        self._site, self.next_due = site, NEVER
        self._latest: dict[str, VelocityField] = {}
        self._views: dict[str, _View] = {}
        self._fresh: list[Particles] = []

    def observe(self, observation: Measurement) -> None:
        if not isinstance(observation, VelocityField):
            return
        camera, before = observation.source, self._latest.get(observation.source)
        self._latest[camera], self.next_due = observation, min(self.next_due, observation.received)
        if before is None or observation.time <= before.time or not observation.moving.size:
            return
        if camera not in self._views or not self._views[camera].shows(observation):
            self._views[camera] = _View(observation, _places(self._site, observation))
        seconds = min((observation.time - before.time) / SECOND, _LONGEST_STEP)
        if particles := self._views[camera].carry(observation, seconds):
            self._fresh.append(particles)

    def tick(self, now: int) -> None:
        looks = (field.received + wait for field in self._latest.values() for wait in _LOOKS)
        self.next_due = min((look for look in looks if look > now), default=NEVER)

    def take_particles(self) -> tuple[Particles, ...]:
        """Those of every field since this was last called."""
        fresh, self._fresh = self._fresh, []
        return tuple(fresh)


class _View:
    """One scene of one camera."""

    def __init__(self, field: VelocityField, places: NDArray[np.complex128] | None) -> None:
        self._key, self._places = (field.view, field.moving.shape), places
        self._drift, self._usual = ParticleAdvection(field.moving.shape), MotionBaseline(field.moving.shape)

    def shows(self, field: VelocityField) -> bool:
        return self._key == (field.view, field.moving.shape)

    def carry(self, field: VelocityField, seconds: float) -> Particles | None:
        drive = self._drift.step(field, seconds)
        self._usual.learn(seconds, self._drift.mass, drive)
        if not self._usual.experience:
            return None
        baseline_speed = self._usual.speed()
        return Particles(
            camera=field.source,
            time=field.time,
            elapsed=seconds,
            mass=self._drift.mass,
            baseline_speed=baseline_speed,
            force=drive - baseline_speed,
            baseline_mass=self._usual.mass,
            experience=self._usual.experience,
            tracked=field.tracked,
            places=self._places,
        )


def _places(site: Site, field: VelocityField) -> NDArray[np.complex128] | None:
    entry = next((camera for camera in site.settings.cameras if camera.id == field.source), None)
    if entry is None or site.space is None or (ground := entry.ground) is None:
        return None
    (rows, columns), plane = field.moving.shape, site.space.plane
    row, column = np.indices((rows, columns)) + 0.5
    on_floor = ground.to_floor(column * field.size[0] / columns, row * field.size[1] / rows)
    x, y = plane.from_plan(*on_floor, plane.storeys.index(entry.storey) if entry.storey else 0)
    return np.where(is_on_plan(site, entry)(*on_floor), x + 1j * y, np.nan)
