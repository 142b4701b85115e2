"""Tell the text forms of a recording apart, and give each what it needs of the site."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.ingest.recordings.frames import Head
from crowdtwin.ingest.recordings.juelich import is_juelich, read_juelich
from crowdtwin.ingest.recordings.mot import is_mot, read_mot
from crowdtwin.ingest.tables import Recording, read_recording
from crowdtwin.twin.site.site import Site


def read_text(path: Path, site: Site) -> Recording:
    """Read Jülich text, MOTChallenge text or CSV. Raises InputError."""
    head = Head.of(path)
    if head and is_juelich(head):
        return read_juelich(head)
    if head and is_mot(head):
        return _read_boxes(head, site)
    return read_recording(path, site.timezone)


def _read_boxes(head: Head, site: Site) -> Recording:
    cameras, lead = site.settings.cameras, f"{head.path} reads as MOTChallenge boxes, which need"
    if len(cameras) != 1:
        raise InputError(f"{lead} a site with one camera, and this one has {len(cameras)}")
    camera = cameras[0]
    if not camera.fps or camera.ground is None:
        raise InputError(f"{lead} `fps` and `ground_points` for camera {quoted(camera.id)} in the site file")
    boxes = read_mot(head, camera.ground, camera.fps)
    if camera.storey is None:
        return boxes
    return replace(boxes, rows=boxes.rows | {"storey": np.full(len(boxes), camera.storey, object)})
