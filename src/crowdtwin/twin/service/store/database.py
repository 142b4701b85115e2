"""The SQLite file that holds all of a site's state, and the encoding of its blobs."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.recordings.packing import pack, unpack
from crowdtwin.twin.state.migrations.upgrade import FORMAT_VERSION

_APPLICATION = int.from_bytes(b"ctwn")
# Chosen values.
_LOG_KEPT = 4 * 2**20  # bytes of the write-ahead log that stay allocated, which a full disk cannot take
TABLES_OF_FORMAT_2 = (
    """CREATE TABLE actions (
        number INTEGER PRIMARY KEY, time INTEGER NOT NULL, action TEXT NOT NULL, sender TEXT NOT NULL,
        via TEXT, alert TEXT, words TEXT NOT NULL, details BLOB NOT NULL
    )""",
    "CREATE TABLE routed (alert TEXT PRIMARY KEY, state BLOB NOT NULL)",
    "CREATE TABLE usage_columns (number INTEGER PRIMARY KEY, ids BLOB NOT NULL)",
    """CREATE TABLE usage (
        number INTEGER PRIMARY KEY AUTOINCREMENT, day INTEGER NOT NULL, start INTEGER NOT NULL,
        end INTEGER NOT NULL, columns INTEGER NOT NULL, is_exported INTEGER NOT NULL, arrays BLOB NOT NULL
    )""",
    "CREATE INDEX usage_by_day ON usage (day, start, end, columns, is_exported)",
    """CREATE TABLE calendar (
        start INTEGER, end INTEGER, kind TEXT, zone TEXT, PRIMARY KEY (start, end, kind, zone)
    )""",
    "CREATE TABLE weekly_reports (report TEXT PRIMARY KEY, week TEXT NOT NULL)",
)
_SCHEMA = f"""
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {FORMAT_VERSION};
    BEGIN;
    CREATE TABLE memory (section TEXT PRIMARY KEY, arrays BLOB NOT NULL);
    CREATE TABLE journal (number INTEGER PRIMARY KEY, entry BLOB NOT NULL);
    CREATE TABLE spool (
        output TEXT, number INTEGER, is_spare INTEGER NOT NULL, item BLOB NOT NULL,
        PRIMARY KEY (output, number)
    );
    CREATE TABLE incidents (
        id TEXT PRIMARY KEY, opened INTEGER NOT NULL, closed INTEGER, kind TEXT NOT NULL,
        worst TEXT NOT NULL, zone TEXT, words TEXT NOT NULL, event BLOB NOT NULL
    );
    CREATE INDEX incidents_in_order ON incidents (opened, id);
    CREATE TABLE events (incident TEXT, seq INTEGER, event BLOB NOT NULL, PRIMARY KEY (incident, seq));
    CREATE TABLE reviews (incident TEXT, time INTEGER, frame BLOB NOT NULL, PRIMARY KEY (incident, time));
    CREATE TABLE zone_lists (number INTEGER PRIMARY KEY, zones BLOB NOT NULL);
    CREATE TABLE occupancy (
        step INTEGER, time INTEGER, run INTEGER, zone_list INTEGER NOT NULL, sums BLOB NOT NULL,
        PRIMARY KEY (step, time, run)
    );
    {";".join(TABLES_OF_FORMAT_2)};
    COMMIT;
    PRAGMA journal_mode = WAL;
"""
# The twin can run without the other tables, and reading through them would slow its start.
_CHECKED = ("memory", "journal", "spool", "incidents", "events")

_FASTEST = 1  # of zlib's levels
_Value = TypeVar("_Value")


class StateError(InputError):
    """A state that this release cannot use. It has been left as it was."""


class Database:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "state.sqlite"
        self.log_path = folder / "state.sqlite-wal"

    def prepare(self) -> None:
        """Make the file if there is none, and check it. Call this while holding the folder's lock."""
        try:
            if not self.path.exists():
                self._create()
            with self.reading() as connection:
                self._check(connection)
        except sqlite3.Error as error:
            if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise self.damaged(error) from error
            raise StateError(f"{self.path} cannot be used: {error}") from error

    def damaged(self, cause: object) -> StateError:
        return StateError(
            f"{self.path} is damaged ({cause}). Restore its folder from a backup, "
            "or move the folder away to start from nothing learned."
        )

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """A view of one moment. It holds up no writer."""
        with closing(sqlite3.connect(f"{self.path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            connection.execute("BEGIN")
            yield connection

    def for_writing(self) -> sqlite3.Connection:
        """A commit on it outlives the process at once, and a power cut once `log_path` has been synced."""
        connection = sqlite3.connect(self.path, timeout=1, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute(f"PRAGMA journal_size_limit = {_LOG_KEPT}")
        connection.execute("PRAGMA wal_autocheckpoint = 0")  # it would sync inside some alert's commit
        connection.execute("SELECT count(*) FROM memory").fetchall()  # opens the log
        return connection

    def empty_log(self, connection: sqlite3.Connection, *, if_long: bool = False) -> None:
        """Move the log into the file, so that it is written from its start. It may not succeed."""
        with suppress(sqlite3.DatabaseError, OSError):
            if not if_long or self.log_path.stat().st_size > _LOG_KEPT:
                connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
                connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")  # the first write syncs too

    def _create(self) -> None:
        """It appears whole or not at all, so a file without its tables is known to be damaged."""
        draft = self.path.with_suffix(".draft")
        for leftover in (self.log_path, *draft.parent.glob(f"{draft.name}*")):
            leftover.unlink(missing_ok=True)
        with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
            connection.executescript(_SCHEMA)
        draft.replace(self.path)

    def _check(self, connection: sqlite3.Connection) -> None:
        if connection.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
            raise self.damaged("it is no crowdtwin state")
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise StateError(f"{self.path} has format {version}, from a later release: upgrade crowdtwin")
        for table in _CHECKED:
            if (verdict := connection.execute(f"PRAGMA quick_check({table})").fetchone()[0]) != "ok":
                raise self.damaged(verdict.splitlines()[-1])


def to_blob(value: object) -> bytes:
    return zlib.compress(pack(value), _FASTEST)


def from_blob(blob: bytes, kind: type[_Value]) -> _Value:
    """Raises ValueError."""
    try:
        return unpack(zlib.decompress(blob), kind)
    except zlib.error as error:
        raise ValueError(error) from None
