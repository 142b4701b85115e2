"""The plan's overlays as the page gets them: the detectors' force fields, and the sensors' coverage."""

import numpy as np
from numpy.typing import NDArray

from crowdtwin.detectors.findings import SiteFields
from crowdtwin.detectors.grid import CELL
from crowdtwin.sim.plane import Plane
from crowdtwin.twin.service.dashboard.wire import PLACE, points, signed_bytes
from crowdtwin.twin.state.plan_view import CoverageState

FORCES = np.dtype([*PLACE, ("density", "u1"), ("predicted", "i1", 2), ("observed", "i1", 2)])

# Chosen values.
_FORCE_UNIT = 0.05  # m/s²
_DENSITY_UNIT = 0.05  # people per m²
_MAX_CELLS = 10_000  # beyond which every other one is left out, along each axis: the fields are smooth


def write_forces(fields: SiteFields, plane: Plane) -> bytes:
    cells = np.flatnonzero(fields.density > _DENSITY_UNIT / 2)
    apart = CELL if len(cells) <= _MAX_CELLS else 2 * CELL
    centres = fields.grid.centres(cells)
    kept = (centres.real % apart < CELL) & (centres.imag % apart < CELL)
    cells = cells[kept]
    centres = centres[kept]
    rows = np.zeros(len(cells), FORCES)
    rows["density"] = (fields.density[cells] / _DENSITY_UNIT).round().clip(max=255)
    forces = fields.predicted[cells], fields.observed[cells]
    rows["predicted"], rows["observed"] = signed_bytes(forces, _FORCE_UNIT)
    return points(plane, centres.real, centres.imag, rows, time=fields.time, size=apart)


def size_of(fields: SiteFields) -> int:
    """Bytes of memory."""
    return fields.density.nbytes + fields.predicted.nbytes + fields.observed.nbytes


def describe_coverage(in_view: CoverageState, plane: Plane) -> dict[str, object]:
    """Each drawn area's source, in the plan's order, and the learned cells as a path for each storey."""
    return {
        "drawn": [{"source": owner, "live": owner in in_view.live} for owner in in_view.owners],
        "live": _paths(in_view.live_cells, plane),
        "lost": _paths(in_view.lost_cells, plane),
    }


def _paths(cells: NDArray[np.bool_], plane: Plane) -> list[str]:
    return [_path(storey, plane) for storey in np.hsplit(cells, len(plane.storeys))]


def _path(cells: NDArray[np.bool_], plane: Plane) -> str:
    """A box for each run of cells along a row, with y pointing down."""
    rows, edges = np.nonzero(np.diff(cells, prepend=False, append=False))
    runs = np.column_stack(
        [edges[::2] + plane.origin_x, -(rows[::2] + plane.origin_y), edges[1::2] - edges[::2]]
    )
    return "".join(f"M{x},{y}h{length}v-1h-{length}Z" for x, y, length in runs.astype(int).tolist())
