"""Diagnostics for a site file or plan, and the error that carries them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from crowdtwin.ingest.errors import InputError

MAX_REPORTED = 100  # of one sort: looking for what each of thousands meant would take minutes; chosen


@dataclass(frozen=True)
class Diagnostic:
    """An error or a warning, with its place in a file."""

    file: Path
    place: str  # such as "line 12" or "feature 3 (door 'east')"; empty for the whole file
    cause: str  # and how to fix it
    # For programs: the keys that lead to it in the site file, or ("features", index) in the plan.
    keys: tuple[str | int, ...] = field(default=(), compare=False)

    def __str__(self) -> str:
        return f"{self.file}{self.place and ', '}{self.place}: {self.cause}"


class SiteError(InputError):
    """A site that cannot be used. The text gives each of `errors` on a line of its own."""

    def __init__(self, errors: Sequence[Diagnostic]) -> None:
        super().__init__(tuple(errors))
        self.errors = tuple(errors)

    def __str__(self) -> str:
        lines = list(map(str, self.errors[:MAX_REPORTED]))
        return "\n".join([*lines, "There may be more."] if len(lines) == MAX_REPORTED else lines)


def is_file(path: Path) -> bool:
    with suppress(OSError):  # such as for a name that is too long
        return path.is_file()
    return False


def read_limited(path: Path, limit: int, content: bytes | None = None) -> bytes:
    """A file of at most `limit` bytes, or the `content` that it is about to get. Raises SiteError."""
    try:
        if content is None:
            with path.open("rb") as file:
                content = file.read(limit + 1)
    except OSError as error:
        raise SiteError([Diagnostic(path, "", f"it cannot be read: {error.strerror}")]) from error
    if len(content) > limit:
        raise SiteError([Diagnostic(path, "", f"it is larger than the limit of {limit // 2**20} MiB")])
    return content
