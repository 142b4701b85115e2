"""A site's camera, ready for pictures. Importing this loads OpenCV."""

from collections.abc import Callable

import numpy as np
import shapely
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.video.camera import CameraPipeline, CameraPlacement
from crowdtwin.ingest.video.model import OnnxDetector
from crowdtwin.twin.site.settings.cameras import CameraEntry
from crowdtwin.twin.site.site import Site

_SLACK = 0.5  # m by which someone at a wall may be misplaced


def is_on_plan(site: Site, camera: CameraEntry) -> Callable[[Numbers, Numbers], NDArray[np.bool_]]:
    """A test of plan points, which leaves out the street beyond a window, and people on posters."""
    assert site.plan
    floor = site.plan.walkable(camera.storey or site.plan.storeys[0]).buffer(_SLACK)
    shapely.prepare(floor)
    return lambda x, y: shapely.contains_xy(floor, x, y)


def open_camera(site: Site, entry: CameraEntry) -> CameraPipeline:
    """Raises InputError for a model that cannot be run."""
    ground, model = entry.ground, entry.model
    if ground is None:
        return CameraPipeline(entry.id)
    placement = CameraPlacement(
        ground=ground,
        is_on_plan=is_on_plan(site, entry),
        storey=entry.storey or "",
        model=OnnxDetector(site.folder / model.path, model.size, model.person) if model else None,
    )
    return CameraPipeline(entry.id, placement)
