"""The folder in which a site's state is kept between runs."""

import sqlite3
from pathlib import Path
from typing import Self

import platformdirs

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.service.escaping import escaped


class StateInUseError(InputError):
    """Another process holds the site's state."""


def default_state() -> Path:
    return platformdirs.user_state_path("crowdtwin")


class StateFolder:
    """One site's part of a state folder. Entering it locks out every other writer."""

    def __init__(self, state: Path, site_name: str) -> None:
        self.path = state / escaped(site_name, lambda letter: not (letter.isalnum() or letter in "-_ "))

    def __enter__(self) -> Self:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite's lock works on every system, and the system lifts it when its holder dies.
        try:
            self._lock = sqlite3.connect(self.path / "lock", timeout=0, check_same_thread=False)
            self._lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise InputError(f"{self.path} cannot be written to: {error}") from error
            raise StateInUseError(
                f"{self.path} is in use by another crowdtwin: stop that one, or give another --state"
            ) from error
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.close()
