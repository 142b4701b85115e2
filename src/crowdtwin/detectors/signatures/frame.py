"""One frame of samples, with the derived quantities and baselines that the signatures share."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Mask, Numbers, Points
from crowdtwin.detectors.evidence import Phase
from crowdtwin.detectors.findings import SiteFields
from crowdtwin.detectors.grid import FieldGrid, footprint
from crowdtwin.detectors.sampling.samples import Samples, along, length, unit
from crowdtwin.detectors.signatures.baseline import KERNEL_RADIUS, FieldBaseline
from crowdtwin.detectors.walls import Walls
from crowdtwin.sim.jit import routine

MIN_COUNT = 1.5  # people round a cell, under which it is not scored; chosen, far below any alert
WALL_CHECK_SCORE = 0.4  # from which a cell is counted again with the walls; chosen, below any peak
_IS_WAITING = np.array([phase in (Phase.WAITING, Phase.DUE) for phase in Phase])
_BOUND_FOR_DOOR = (0.3, 0.7)  # the cosine between someone's way and the way to a door; chosen


class CellScores(NamedTuple):
    """A signature's scores. Cells that are not listed score 0."""

    cells: Indices
    scores: Numbers


NO_SCORES = CellScores(np.zeros(0, np.intp), np.zeros(0))


class SampleFrame:
    """Making one records who is present, in `baseline`.

    Args:
        samples: the people.
        elapsed: s since the frame before.
        duration: s that the samples stand for.
        relaxation: s in which people take up a new intent.
        time: of the frame, in µs.
        hour: of the site's day.
        in_incident: the cells round open incidents.
    """

    def __init__(
        self,
        samples: Samples,
        *,
        elapsed: float,
        duration: float,
        relaxation: float,
        time: int,
        hour: int,
        in_incident: Mask,
        grid: FieldGrid,
        walls: Walls,
        baseline: FieldBaseline,
    ) -> None:
        self.samples = samples
        self.elapsed = elapsed
        self.duration = duration
        self.in_incident = in_incident
        self.grid = grid
        self.walls = walls
        self.baseline = baseline
        self.cells = grid.cells(samples.place)
        motion = samples.velocity, samples.intent, samples.residual
        # `change` is the change of intent, in m/s, that would account for the residual force.
        self.speed, self.heading, self.change = _speeds_and_changes(*motion, relaxation)
        self.top_speed = float(self.speed.max(initial=0))
        self.exposure = samples.decisions * duration  # s
        self._slots = baseline.period_slots(samples.place, hour, samples.phase)
        # The weights of a scheduled crowd, 0 to 1. It is judged as far as others have been watched there.
        self.judged = np.ones(len(self.cells))
        self.turn_weight = self.judged
        self.run_weight = self.judged
        if np.count_nonzero(is_scheduled := samples.phase >= Phase.DUE.value):
            self.judged = np.where(is_scheduled, baseline.experience(self.cells), 1.0)
            # Turning or running to the door is what the timetable predicts, and running elsewhere is not.
            elsewhere = np.interp(along(self.heading, samples.to_door), _BOUND_FOR_DOOR, (1, 0))
            self.turn_weight = self.judged * elsewhere
            self.run_weight = np.where(samples.to_door == 0, self.judged, elsewhere)
        baseline.record("presence", self.cells, self._slots, self.exposure)
        self.fields = self._fields(time)

    def record(self, name: str, indicator: Numbers) -> None:
        """Add an indicator (0 to 1 for each sample) to its baseline."""
        self.baseline.record(name, self.cells, self._slots, indicator * self.exposure)

    def baseline_share(self, name: str, *, prior: float, when_waiting: float = 0.0) -> Numbers:
        """An indicator's usual mean at each sample's place, in the present period.

        It starts from `prior`, and from at least `when_waiting` where something scheduled is due.
        """
        floor = _IS_WAITING[self.samples.phase] * when_waiting
        return self.baseline.share(name, self.cells, self._slots, prior, floor)

    def scan(
        self, radius: float, amounts: Numbers, score: Callable[[Indices, Numbers], Numbers]
    ) -> tuple[CellScores, Numbers]:
        """Score the sums of [amount, sample] round each cell, without adding up across walls.

        Args:
            radius: of the disc round a cell, in metres.
            amounts: the first is a count of people, which must reach MIN_COUNT.
            score: from cells and their sums [amount, cell] to scores.

        Returns:
            The scores, and the sums of the same cells.
        """
        place = self.samples.place
        cells = (self.grid.spread(place, radius, amounts[0])[0] >= MIN_COUNT).nonzero()[0]
        if not len(cells):
            return NO_SCORES, amounts[:, :0]
        sums = self.grid.sums_at(cells, place, radius, amounts)
        scores = score(cells, sums)
        if len(high := (scores >= WALL_CHECK_SCORE).nonzero()[0]):
            centres = self.grid.centres(cells[high])
            near = self.grid.spread(centres, radius + 1, np.ones(len(high)))[0, self.cells] > 0
            sums[:, high] = self.walls.sums(centres, place[near], radius, amounts.compress(near, axis=1))
            scores[high] = score(cells[high], sums.take(high, axis=1))
        return CellScores(cells, scores), sums

    def _fields(self, time: int) -> SiteFields:
        """Density and mean forces on the grid."""
        predicted = self.samples.predicted
        observed = self.samples.observed
        amounts = (np.ones(len(observed)), predicted.real, predicted.imag, observed.real, observed.imag)
        means = _means(
            self.grid.spread(self.samples.place, KERNEL_RADIUS, *amounts), footprint(KERNEL_RADIUS)
        )
        return SiteFields(
            time=time, grid=self.grid, density=means[0], predicted=means[1:3].T, observed=means[3:].T
        )


@routine
def _speeds_and_changes(
    velocity: Points, intent: Points, residual: Points, relaxation: float
) -> tuple[Numbers, Points, Points]:
    speed = np.empty(len(velocity))
    heading = np.empty_like(velocity)
    change = np.empty_like(velocity)
    for sample in range(len(velocity)):
        speed[sample] = length(velocity[sample])
        heading[sample] = unit(velocity[sample])
        # No more than the change of velocity: someone who ignores a predicted push has changed nothing.
        size = min(length(residual[sample]) * relaxation, length(velocity[sample] - intent[sample]))
        change[sample] = unit(residual[sample]) * size
    return speed, heading, change


@routine
def _means(sums: Numbers, area: float) -> NDArray[np.float32]:
    """The first field over `area`, and the others over the first."""
    means = np.zeros(sums.shape, np.float32)
    for cell in range(sums.shape[1]):
        if sums[0, cell] > 0:
            means[0, cell] = sums[0, cell] / area
            for channel in range(1, len(sums)):
                means[channel, cell] = sums[channel, cell] / sums[0, cell]
    return means
