"""The folder in which a site's memory is kept between runs."""

import sqlite3
from pathlib import Path
from typing import Self

import platformdirs

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.service.names import escaped
from crowdtwin.twin.state.memory import Memory, MemoryFileError


def default_state() -> Path:
    return platformdirs.user_state_path("crowdtwin")


class StateFolder:
    """One site's part of a state folder. Entering it locks out every other writer."""

    def __init__(self, state: Path, site_name: str) -> None:
        self.path = state / escaped(site_name, lambda letter: not (letter.isalnum() or letter in "-_ "))
        self.memory_file = self.path / "memory.npz"

    def __enter__(self) -> Self:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite's lock works on every system, and the system lifts it when its holder dies.
        try:
            self._lock = sqlite3.connect(self.path / "lock", timeout=0, check_same_thread=False)
            self._lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise InputError(f"{self.path} cannot be written to: {error}") from error
            raise InputError(
                f"{self.path} is in use by another crowdtwin: stop that one, or give another --state"
            ) from error
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.close()

    def load(self) -> Memory:
        """What was saved, if anything. A file that cannot be read is an error, so it is never replaced."""
        if not self.memory_file.exists():
            return Memory()
        try:
            return Memory.load(self.memory_file)
        except MemoryFileError as error:
            raise MemoryFileError(f"{error}. To start from nothing learned, move the file away.") from error

    def save(self, memory: Memory) -> None:
        memory.save(self.memory_file)
