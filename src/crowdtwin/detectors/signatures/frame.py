"""One frame of samples, with the derived quantities and baselines that the signatures share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Numbers, Points
from crowdtwin.detectors.findings import SiteFields
from crowdtwin.detectors.grid import FieldGrid, footprint
from crowdtwin.detectors.sampling.samples import Samples, direction
from crowdtwin.detectors.signatures.baseline import FieldBaseline

# Both tuned.
_KERNEL_RADIUS = 2.0  # m: the radius over which forces are averaged and baselines are learned
_PRIOR_WEIGHT = 3.0  # person-seconds per m² at which a place's own data weigh as much as the prior


@dataclass(frozen=True, kw_only=True)
class SampleFrame:
    samples: Samples
    elapsed: float  # s since the one before
    duration: float  # s that its samples stand for
    relaxation: float  # s in which people take up a new intent
    grid: FieldGrid
    baseline: FieldBaseline
    in_incident: Mask  # the cells round open incidents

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
        residual = self.samples.residual
        departure = np.abs(self.samples.velocity - self.samples.intent)
        return direction(residual) * np.minimum(np.abs(residual) * self.relaxation, departure)

    @cached_property
    def unannounced(self) -> Numbers:
        """The people that each sample stands for, of those whom nothing scheduled explains."""
        return self.samples.people * ~self.samples.announced

    def spread(self, radius: float, *amounts: Numbers) -> Numbers:
        """`FieldGrid.spread`, from the samples' places."""
        return self.grid.spread(self.samples.place, radius, *amounts)

    def baseline_share(self, name: str, indicator: Numbers, *, prior: float) -> Numbers:
        """Record an indicator (0 to 1 for each sample), and return its baseline at each sample's place.

        The baseline is the indicator's mean there, weighted by exposure and shrunk towards `prior`.
        """
        self.baseline.add(name, self.spread(_KERNEL_RADIUS, indicator * self._exposure)[0])
        return (self.baseline[name][self.cells] + _PRIOR_WEIGHT * prior) / self._total_exposure

    def fields(self, time: int) -> SiteFields:
        """Density and mean forces on the grid, stamped with `time` in µs."""
        samples = self.samples
        forces = [
            axis for force in (samples.predicted, samples.observed) for axis in (force.real, force.imag)
        ]
        sums = self.spread(_KERNEL_RADIUS, samples.people, *(samples.people * axis for axis in forces))
        people = sums[0].astype(np.float32)
        means = sums[1:].astype(np.float32)
        means /= np.maximum(people, 1e-6)
        density = people / np.float32(footprint(_KERNEL_RADIUS))
        return SiteFields(
            time=time, grid=self.grid, density=density, predicted=means[:2].T, observed=means[2:].T
        )

    @cached_property
    def _exposure(self) -> Numbers:
        return self.samples.people * self.duration / footprint(_KERNEL_RADIUS)

    @cached_property
    def _total_exposure(self) -> Numbers:
        self.baseline.add("presence", self.spread(_KERNEL_RADIUS, self._exposure)[0])
        return self.baseline["presence"][self.cells] + _PRIOR_WEIGHT
