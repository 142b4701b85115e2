"""A site's camera entries, as pipelines from pictures to observations."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import shapely

from crowdtwin.base.arrays import Mask, Numbers
from crowdtwin.twin.site.settings.cameras import CameraEntry
from crowdtwin.twin.site.site import Site

if TYPE_CHECKING:
    from crowdtwin.ingest.video.camera import CameraPipeline

_SLACK = 0.5  # chosen: m by which someone at a wall may be misplaced


def is_on_plan(site: Site, camera: CameraEntry) -> Callable[[Numbers, Numbers], Mask]:
    """A test of plan points, which leaves out the street beyond a window, and people on posters."""
    assert site.plan
    floor = site.plan.walkable(camera.storey or site.plan.storeys[0]).buffer(_SLACK)
    shapely.prepare(floor)
    return lambda x, y: shapely.contains_xy(floor, x, y)


def open_camera(site: Site, entry: CameraEntry) -> "CameraPipeline":
    """Raises InputError for a model that cannot be run."""
    # Only a site with video pays for loading OpenCV.
    from crowdtwin.ingest.video.camera import CameraPipeline, CameraPlacement
    from crowdtwin.ingest.video.model import OnnxDetector

    ground = entry.ground
    model = entry.model
    if ground is None:
        return CameraPipeline(entry.id)
    placement = CameraPlacement(
        ground=ground,
        is_on_plan=is_on_plan(site, entry),
        storey=entry.storey or "",
        model=OnnxDetector(site.folder / model.path, model.size, model.person) if model else None,
    )
    return CameraPipeline(entry.id, placement)
