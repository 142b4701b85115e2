"""What the tracking sources see, as the page gets it."""

import numpy as np
from numpy.typing import NDArray

from crowdtwin.sim.plane import Plane
from crowdtwin.twin.state.insight import InView


def describe_coverage(in_view: InView, plane: Plane) -> dict[str, object]:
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
