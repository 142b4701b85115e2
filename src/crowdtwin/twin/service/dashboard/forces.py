"""The detectors' force fields as the page gets them: ten bytes for each cell with people near it."""

import numpy as np

from crowdtwin.detectors.findings import SiteFields
from crowdtwin.detectors.scanning.grid import CELL
from crowdtwin.sim.plane import Plane
from crowdtwin.twin.service.dashboard.wire import PLACE, points, signed_bytes

FORCES = np.dtype([*PLACE, ("density", "u1"), ("predicted", "i1", 2), ("observed", "i1", 2)])

_FORCE_UNIT = 0.05  # m/s²
_DENSITY_UNIT = 0.05  # people per m²
_MOST_CELLS = 10_000  # beyond which every other one is left out, along each axis: the fields are smooth


def write_forces(fields: SiteFields, plane: Plane) -> bytes:
    cells = np.flatnonzero(fields.density > _DENSITY_UNIT / 2)
    apart = CELL if len(cells) <= _MOST_CELLS else 2 * CELL
    centres = fields.grid.centres(cells)
    kept = (centres.real % apart < CELL) & (centres.imag % apart < CELL)
    cells, centres = cells[kept], centres[kept]
    rows = np.zeros(len(cells), FORCES)
    rows["density"] = (fields.density[cells] / _DENSITY_UNIT).round().clip(max=255)
    forces = fields.predicted[cells], fields.observed[cells]
    rows["predicted"], rows["observed"] = signed_bytes(forces, _FORCE_UNIT)
    return points(plane, centres.real, centres.imag, rows, time=fields.time, size=apart)


def size_of(fields: SiteFields) -> int:
    """Bytes of memory."""
    return fields.density.nbytes + fields.predicted.nbytes + fields.observed.nbytes
