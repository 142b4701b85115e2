"""Open, check and save one site's files for the set-up page."""

import io
import os
import threading
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cachetools import FIFOCache

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.ingest.registry import format_named, format_names
from crowdtwin.twin.authoring.editor.backdrop import OWN_NAME, Picture, encode, read_picture
from crowdtwin.twin.authoring.editor.edits import SiteEdit
from crowdtwin.twin.authoring.editor.folder import NotSavedError, replacing, write_barrier
from crowdtwin.twin.authoring.editor.renaming import renaming_of
from crowdtwin.twin.authoring.editor.rewriting import is_removable
from crowdtwin.twin.authoring.editor.site_files import EditProblem, EditResult, SiteFiles
from crowdtwin.twin.state.renaming import Renaming

_MAX_UNSAVED_BYTES = 128 * 2**20  # bytes of pictures that are loaded but not saved; chosen


@dataclass(frozen=True, kw_only=True)
class SensorTransport:
    """How a sensor's messages come in. The page shows it, and cannot change it."""

    topic: str | None = None
    push: str | None = None
    is_live_camera: bool = False
    is_removable: bool


@dataclass(frozen=True, kw_only=True)
class OpenedSite:
    name: str
    timezone: str
    draft: SiteEdit
    read_only: str | None  # why it cannot be saved
    wiring: dict[str, SensorTransport]  # by sensor
    formats: dict[str, str | None]  # with the unit of their positions
    with_more: list[int]  # the shapes that have more to them in the files than the draft holds


class Editor:
    """`reload` has the twin take up the files and the new names, and raises InputError if it cannot."""

    def __init__(self, file: Path, reload: Callable[[Renaming], None]) -> None:
        self._file = file
        self._reload = reload
        self._lock = threading.RLock()
        self._opened: SiteFiles | None = None
        self._unsaved = FIFOCache[str, Picture](_MAX_UNSAVED_BYTES, lambda picture: len(picture.content))

    def open(self) -> OpenedSite:
        opened = self._current()
        site = opened.reading.site
        units = {name: format_named(name).POSITIONS for name in format_names()}
        return OpenedSite(
            name=site.name,
            timezone=site.timezone.key,
            draft=opened.draft,
            read_only=write_barrier(self._file.parent, opened.files),
            wiring=_wiring(opened),
            formats={name: unit and unit.name.lower() for name, unit in units.items()},
            with_more=opened.shapes_with_more(),
        )

    def check(self, draft: SiteEdit) -> list[EditProblem]:
        return self._outcome(draft)[1].findings

    def save(self, draft: SiteEdit) -> EditResult:
        """Write the files and reload, if the outcome is usable. Raises NotSavedError and InputError."""
        with self._lock:
            opened, outcome = self._outcome(draft)
            files = self._new_pictures(draft) | outcome.files
            if cause := write_barrier(self._file.parent, [*opened.files, *files]):
                raise NotSavedError(cause)
            if outcome.is_usable:
                if not opened.is_current():  # the check of a large plan takes seconds
                    raise self._changed()
                with replacing(files):
                    self._reload(renaming_of(opened.draft, draft))
            return outcome

    def archive(self, draft: SiteEdit) -> bytes:
        """The site file, the plan and the pictures as a save would leave them, zipped."""
        opened, outcome = self._outcome(draft)
        if not outcome.is_usable:
            raise InputError(f"mend the site first: {outcome.findings[0].cause}")
        folder = self._file.parent
        files = opened.files | outcome.files
        for backdrop in draft.backdrops:
            with suppress(InputError):  # a site is usable without it
                files[folder / backdrop.image] = self.picture(backdrop.image).content
        with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
            for path, content in files.items():
                name = Path(os.path.relpath(path, folder))
                archive.writestr(path.name if ".." in name.parts else name.as_posix(), content)
        return zipped.getvalue()

    def load_picture(self, content: bytes) -> Picture:
        """Hold a picture until a draft that names it is saved. Raises InputError."""
        with self._lock:  # one at a time, since a large one takes hundreds of megabytes
            picture = encode(content)
            self._unsaved[picture.name] = picture
            return picture

    def picture(self, name: str) -> Picture:
        """Raises InputError."""
        if picture := self._unsaved.get(name):
            return picture
        self._require_in_folder(name)
        return read_picture(self._file.parent / name)

    def _require_in_folder(self, name: str) -> None:
        """A request may name only what the site file names, and what was loaded here."""
        is_named = any(one.image == name for one in (self._opened or self._current()).draft.backdrops)
        if not (is_named or (OWN_NAME.fullmatch(name) and (self._file.parent / name).is_file())):
            raise InputError(f"there is no picture {quoted(name)}: load it again")

    def _new_pictures(self, draft: SiteEdit) -> dict[Path, bytes]:
        waiting = (self._unsaved[one.image] for one in draft.backdrops if one.image in self._unsaved)
        return {self._file.parent / picture.name: picture.content for picture in waiting}

    def _outcome(self, draft: SiteEdit) -> tuple[SiteFiles, EditResult]:
        with self._lock:
            opened = self._opened or self._current()
            if opened.draft.revision != draft.revision or not opened.is_current():
                raise self._changed()
            for name in {one.image for one in draft.backdrops} - self._unsaved.keys():
                self._require_in_folder(name)
            return opened, opened.rewritten(draft)

    def _current(self) -> SiteFiles:
        with self._lock:
            if self._opened is None or not self._opened.is_current():
                self._opened = SiteFiles(self._file)
            return self._opened

    def _changed(self) -> NotSavedError:
        return NotSavedError(f"{self._file.name} or its plan has been changed since it was opened here")


def _wiring(opened: SiteFiles) -> dict[str, SensorTransport]:
    settings = opened.reading.site.settings
    content = opened.reading.document.content
    wiring = {
        source.id: SensorTransport(topic=source.topic, push=source.address, is_removable=is_removable(keys))
        for source, keys in zip(settings.sources, content.get("sources", ()), strict=True)
    }
    for camera, keys in zip(settings.cameras, content.get("cameras", ()), strict=True):
        is_live = camera.url is not None or camera.device is not None
        wiring[camera.id] = SensorTransport(is_live_camera=is_live, is_removable=is_removable(keys))
    return wiring
