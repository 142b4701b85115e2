"""Browsers that are signed in. Each has a small file, so that a restart signs nobody out."""

import hmac
import logging
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from crowdtwin.twin.service.auth.tokens import Right, Rights, Tokens

log = logging.getLogger(__name__)

FOLDER = ".sessions"  # in the state folder; no site's name begins with a dot
MAX_SESSIONS = 1000  # of viewers, and as many of operators; chosen

_HOUR = 3600  # s
_DAY = 86_400  # s
_NOTED_INTERVAL = 600  # s between two writes of a session's last use; chosen


class Lifetime(NamedTuple):
    unused: int  # s; an open page is use
    longest: int


# Chosen values.
VIEWING = Lifetime(30 * _DAY, 365 * _DAY)
OPERATING = Lifetime(12 * _HOUR, 30 * _DAY)


class _Record(msgspec.Struct, kw_only=True):
    version: Literal[1] = 1
    operates: bool
    began: float
    used: float

    @property
    def end(self) -> float:
        lifetime = OPERATING if self.operates else VIEWING
        return min(self.used + lifetime.unused, self.began + lifetime.longest)


@dataclass(frozen=True)
class Session:
    name: str
    rights: Rights


class Sessions:
    """A session's name is a digest of its cookie and its token together.

    So the folder gives neither away, and a session ends when its token is withdrawn.
    """

    def __init__(self, tokens: Tokens, state: Path | None, clock: Callable[[], float] = time.time) -> None:
        self._tokens = {token: rights for token, rights in tokens.by_digest.items() if Right.VIEW in rights}
        self._folder = state and state / FOLDER
        self._clock = clock
        self._records: dict[str, _Record] = {}
        for path in self._folder.glob("*") if self._folder else ():
            with suppress(OSError, msgspec.DecodeError):  # a damaged one costs only a sign-in
                self._records[path.name] = msgspec.json.decode(path.read_bytes(), type=_Record)
        self._end_expired()

    def begin(self, token: bytes) -> tuple[str, Lifetime]:
        """A new cookie for the digest of a token that may view."""
        self._end_expired()
        cookie = secrets.token_urlsafe(32)
        operates = Right.OPERATE in self._tokens[token]
        now = self._clock()
        alike = [name for name, record in self._records.items() if record.operates == operates]
        if len(alike) >= MAX_SESSIONS:
            self.end(min(alike, key=lambda name: self._records[name].used))
        self._store(_name(cookie, token), _Record(operates=operates, began=now, used=now))
        return cookie, OPERATING if operates else VIEWING

    def find(self, cookie: str) -> Session | None:
        sessions = (Session(_name(cookie, token), rights) for token, rights in self._tokens.items())
        return next((session for session in sessions if self.use(session.name)), None)

    def use(self, name: str) -> bool:
        """Whether a session still holds. If so, it is renewed."""
        record = self._records.get(name)
        now = self._clock()
        if record is None or now >= record.end:
            return False
        if now - record.used >= _NOTED_INTERVAL:
            self._store(name, msgspec.structs.replace(record, used=now))
        return True

    def end(self, name: str) -> None:
        del self._records[name]
        if self._folder:
            with _best_effort():
                (self._folder / name).unlink(missing_ok=True)

    def _end_expired(self) -> None:
        for name in [name for name, record in self._records.items() if self._clock() >= record.end]:
            self.end(name)

    def _store(self, name: str, record: _Record) -> None:
        self._records[name] = record
        if self._folder:
            with _best_effort():
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                draft = self._folder / f"{name}.new"
                draft.write_bytes(msgspec.json.encode(record))
                draft.replace(self._folder / name)


def _name(cookie: str, token: bytes) -> str:
    return hmac.digest(token, cookie.encode(errors="replace"), "sha256").hex()


@contextmanager
def _best_effort() -> Iterator[None]:
    """A full disk must keep no operator out."""
    try:
        yield
    except OSError as error:
        log.warning("A sign-in or sign-out will not outlast a restart: %s", error.strerror)
