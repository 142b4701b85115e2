"""What detectors find."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.records import stored
from crowdtwin.detectors.grid import CELL, FieldGrid


class Kind(StrEnum):
    DISPERSAL = "dispersal"
    GATHERING = "gathering"
    COUNTERFLOW = "counterflow"
    STALL = "stall"
    AVOIDANCE = "avoidance"
    CRUSH = "crush"
    SURGE = "surge"
    ANOMALY = "anomaly"
    CAPACITY = "capacity"
    SENSOR = "sensor"
    RULE = "rule"


class Severity(StrEnum):
    WARNING = "warning"
    CRITICAL = "critical"


@dataclass(frozen=True, kw_only=True)
class Finding:
    """An incident that is going on. Its alert stays open for as long as the detector reports it."""

    key: str  # the same for one incident, and unique among all detectors
    kind: Kind
    severity: Severity
    message: str  # one sentence that an operator can act on; the twin fills in {place}, {door} and {wholes}
    zone: str | None = None
    door: str | None = None
    camera: str | None = None
    place: tuple[float, float] | None = None  # in the plane
    extent: float | None = None  # m of radius
    people: int | None = None
    lead: float | None = None  # s until a forecast comes true
    chance: float | None = None  # the probability that it does
    evidence: tuple["Comparison", ...] = ()  # for capacity, crush and rule, first the figure and its limit
    whole_zones: tuple[str, ...] = ()  # enclosing zones that it takes over their capacity
    rule: str | None = None  # the id of the site's own rule that it breaks
    expires: int | None = None  # µs: when it ends, unless it is reported again before


@stored(quantity="quantity", unit="unit", predicted="predicted", observed="observed")
@dataclass(frozen=True)
class Comparison:
    """A quantity as the twin expected it and as it was."""

    quantity: str
    unit: str
    predicted: float
    observed: float


@dataclass(frozen=True, kw_only=True)
class Fields:
    """Part of the crowd on a grid, without individuals. Arrays are [row, column], with rows along y."""

    time: int
    origin: tuple[float, float]  # the outer corner of the first cell, in the plane
    cell: float  # m
    density: NDArray[np.float32]  # people per m²
    predicted: NDArray[np.float32]  # [row, column, axis], m/s² on the average person there
    observed: NDArray[np.float32]


@dataclass(frozen=True, kw_only=True)
class SiteFields:
    """The same for a whole site. Arrays are by cell of `grid`, which keeps close to the floor."""

    time: int
    grid: FieldGrid
    density: NDArray[np.float32]
    predicted: NDArray[np.float32]
    observed: NDArray[np.float32]

    def around(self, x: float, y: float, reach: float) -> Fields:
        """A copy of the cells within `reach` metres of a point of the plane, along each axis."""
        corner, cells = self.grid.window(x, y, reach)
        return Fields(
            time=self.time,
            origin=(corner.real, corner.imag),
            cell=CELL,
            density=self.density[cells],
            predicted=self.predicted[cells],
            observed=self.observed[cells],
        )


@dataclass(frozen=True)
class Assessment:
    """A detector's present view. A score of 1 is the level at which an alert opens."""

    score: float = 0.0
    findings: tuple[Finding, ...] = ()
    undecided: frozenset[str] = frozenset()  # keys of findings that cannot be ruled out, for want of a count
    fields: SiteFields | None = None  # the latest; the same object until there are newer ones
    learning: bool = False  # no baseline yet, so only its absolute checks are on
