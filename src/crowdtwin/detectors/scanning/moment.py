"""One set of samples, as every signature reads it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Numbers, Points
from crowdtwin.detectors.findings import SiteFields
from crowdtwin.detectors.sampling.samples import Samples, direction
from crowdtwin.detectors.scanning.grid import Grid, footprint
from crowdtwin.detectors.scanning.usual import Usual

_NEARBY = 2.0  # m: the radius over which forces are averaged and habits are learned
_PRIOR_WEIGHT = 3.0  # person-seconds per m² after which a place's own record counts as much as the prior


@dataclass(frozen=True, kw_only=True)
class Moment:
    samples: Samples
    elapsed: float  # s since the one before
    duration: float  # s that its samples stand for
    relaxation: float  # s in which people take up a new intent
    grid: Grid
    usual: Usual
    watched: Mask  # the cells round open incidents

    @cached_property
    def cells(self) -> Indices:
        return self.grid.cells(self.samples.place)

    @cached_property
    def speed(self) -> Numbers:
        return np.abs(self.samples.velocity)

    @cached_property
    def heading(self) -> Points:
        return direction(self.samples.velocity)

    @cached_property
    def change(self) -> Points:
        """The change of intent, in m/s, that would account for the residual force.

        It is no more than the change of velocity: someone who ignores a predicted push has changed nothing.
        """
        residual, departure = self.samples.residual, np.abs(self.samples.velocity - self.samples.intent)
        return direction(residual) * np.minimum(np.abs(residual) * self.relaxation, departure)

    @cached_property
    def unannounced(self) -> Numbers:
        """The people that each sample stands for, of those whom nothing scheduled explains."""
        return self.samples.people * ~self.samples.announced

    def spread(self, radius: float, *amounts: Numbers) -> Numbers:
        return self.grid.spread(self.samples.place, radius, *amounts)

    def usual_share(self, name: str, sign: Numbers, *, prior: float) -> Numbers:
        """Learn from a sign (0 to 1 for each sample), and give its usual value at each sample's place."""
        self.usual.note(name, self.spread(_NEARBY, sign * self._exposure)[0])
        return (self.usual[name][self.cells] + _PRIOR_WEIGHT * prior) / self._experience

    def fields(self, time: int) -> SiteFields:
        samples = self.samples
        forces = [
            axis for force in (samples.predicted, samples.observed) for axis in (force.real, force.imag)
        ]
        sums = self.spread(_NEARBY, samples.people, *(samples.people * axis for axis in forces))
        people, means = sums[0].astype(np.float32), sums[1:].astype(np.float32)
        means /= np.maximum(people, 1e-6)
        density = people / np.float32(footprint(_NEARBY))
        return SiteFields(
            time=time, grid=self.grid, density=density, predicted=means[:2].T, observed=means[2:].T
        )

    @cached_property
    def _exposure(self) -> Numbers:
        return self.samples.people * self.duration / footprint(_NEARBY)

    @cached_property
    def _experience(self) -> Numbers:
        self.usual.note("presence", self.spread(_NEARBY, self._exposure)[0])
        return self.usual["presence"][self.cells] + _PRIOR_WEIGHT
