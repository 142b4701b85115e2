"""Replace the files of a site's folder atomically: all of them, or none."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import crowdtwin

_PACKAGE = Path(crowdtwin.__file__).resolve().parent
_ANYONE_WRITES = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


class NotSavedError(Exception):
    """The site is valid, but its files must not or cannot be replaced. The text says why."""


def is_packaged(folder: Path) -> bool:
    return folder.resolve().is_relative_to(_PACKAGE)


def write_barrier(folder: Path, files: Iterable[Path]) -> str | None:
    """Why these files of a site cannot be written, if they cannot."""
    folder = folder.resolve()
    if is_packaged(folder):
        return "this site is the demo's, which is part of the installed program"
    if not _is_writable(folder):
        return "the site's folder is read-only for the service"
    for file in files:
        if not file.resolve().is_relative_to(folder):
            return f"{file.name} lies outside the site's folder"
        if file.exists() and not (_is_writable(file) and _is_writable(file.resolve().parent)):
            return f"{file.name} is read-only for the service"
    return None


def _is_writable(path: Path) -> bool:
    """The system lets its administrator write anywhere, but what is marked read-only is meant to stay."""
    return os.access(path, os.W_OK) and bool(path.stat().st_mode & _ANYONE_WRITES)


@contextmanager
def replacing(files: Mapping[Path, bytes]) -> Iterator[None]:
    """Replace the files, in their order, and put the old ones back if the block raises."""
    new = {path.resolve(): content for path, content in files.items()}
    old = {path: path.read_bytes() for path in new if path.exists()}
    replaced: list[Path] = []
    try:
        try:
            _replace(new, replaced)
        except OSError as error:
            raise NotSavedError(f"the files cannot be written ({error.strerror})") from error
        yield
    except Exception:
        _replace({path: old[path] for path in replaced if path in old}, [])
        for path in set(replaced) - old.keys():
            path.unlink()
        raise


def _replace(files: Mapping[Path, bytes], replaced: list[Path]) -> None:
    """All are on the disk before the first takes its name, so a full disk changes nothing."""
    drafts = {path: path.with_name(f".{path.name}.{os.urandom(4).hex()}") for path in files}
    try:
        for path, draft in drafts.items():
            with draft.open("xb") as file:
                if path.exists():
                    shutil.copymode(path, draft)
                file.write(files[path])
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
            replaced.append(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
