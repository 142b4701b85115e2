"""The names of a site's recordings, by which old ones are found and deleted."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from crowdtwin.ingest.recordings.journal import is_journal
from crowdtwin.ingest.times import from_datetime, to_datetime
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.recording import SUFFIX

log = logging.getLogger(__name__)

_STAMP = "%Y-%m-%dT%H%M%S.%f"


def recording_name(site: Site, began: int) -> str:
    return f"{site.name}-{to_datetime(began, site.timezone):{_STAMP}}{SUFFIX}"


def expire(folder: Path, site: Site, *, before: int) -> None:
    """Delete the site's recordings that began before a time. One that has been renamed is kept."""
    for path, began in _recordings(folder, site):
        if began < before and is_journal(path):
            try:
                path.unlink()
                log.info("The recording %s has expired, and is deleted", path.name)
            except OSError as error:
                log.error("The recording %s has expired, but cannot be deleted: %s", path, error.strerror)


def _recordings(folder: Path, site: Site) -> Iterator[tuple[Path, int]]:
    for path in folder.glob(f"*{SUFFIX}"):
        if path.name.startswith(f"{site.name}-"):
            with suppress(ValueError):
                stamp = path.name[len(site.name) + 1 : -len(SUFFIX)]
                yield path, from_datetime(datetime.strptime(stamp, _STAMP).replace(tzinfo=site.timezone))
