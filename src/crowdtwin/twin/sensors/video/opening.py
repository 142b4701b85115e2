"""A site's camera, ready for pictures. Importing this loads OpenCV."""

from crowdtwin.ingest.video.camera import CameraPipeline, CameraPlacement
from crowdtwin.ingest.video.model import OnnxDetector
from crowdtwin.twin.sensors.video.floor import is_on_plan
from crowdtwin.twin.site.settings.cameras import CameraEntry
from crowdtwin.twin.site.site import Site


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
