"""A site's camera, ready for pictures. Importing this loads OpenCV."""

from crowdtwin.ingest.video.camera import Camera, Placement
from crowdtwin.ingest.video.model import ModelFinder
from crowdtwin.twin.sensors.video.floor import is_on_plan
from crowdtwin.twin.site.settings.cameras import CameraEntry
from crowdtwin.twin.site.site import Site


def open_camera(site: Site, entry: CameraEntry) -> Camera:
    """Raises InputError for a model that cannot be run."""
    ground, model = entry.ground, entry.model
    if ground is None:
        return Camera(entry.id)
    placement = Placement(
        ground=ground,
        is_on_plan=is_on_plan(site, entry),
        storey=entry.storey or "",
        model=ModelFinder(site.folder / model.path, model.size, model.person) if model else None,
    )
    return Camera(entry.id, placement)
