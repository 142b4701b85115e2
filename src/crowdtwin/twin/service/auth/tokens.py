"""The service's tokens, the rights that each gives, and the right that each request needs."""

import hashlib
from collections.abc import Mapping
from enum import StrEnum
from typing import Self

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.service.links.secrets import Secret

OBSERVATIONS = "/api/observations"
PUSH = "/api/push/"
SETUP = "/api/setup"
SIGN_IN = "/signin"
SESSION = "/api/session"
SIGN_OUT = "/api/session/signout"
LIVENESS = "/healthz"
PUBLIC = "/public/"
PROBES = (LIVENESS, "/readyz")

_READING = ("GET", "HEAD")

MIN_TOKEN_LENGTH = 16  # characters; chosen
HOW_TO_MAKE = "make one with `openssl rand -hex 24`"
_MIN_SYMBOLS = 6  # different ones; 16 random hexadecimal digits have fewer in one of 5,000 cases; chosen


class Right(StrEnum):
    VIEW = "view"
    OPERATE = "operate"
    SEND = "send"


Rights = frozenset[Right]


def right_for(method: str, path: str) -> Right | None:
    """None for the public page, the probes, the pages' own code, and signing in and out."""
    if path.startswith(PUBLIC):
        return None
    if path == OBSERVATIONS or path.startswith(PUSH):
        return Right.SEND
    if path.startswith((SETUP, "/setup")):
        return Right.OPERATE
    if method in _READING:
        return None if path in (*PROBES, SIGN_IN) or path.startswith("/static/") else Right.VIEW
    return None if method == "POST" and path in (SESSION, SIGN_OUT) else Right.OPERATE


_GIVEN = {
    Secret.VIEW_TOKEN: Rights({Right.VIEW}),
    Secret.OPERATE_TOKEN: Rights({Right.VIEW, Right.OPERATE}),
    Secret.SEND_TOKEN: Rights({Right.SEND}),
    Secret.TOKEN: Rights(Right),
}


class Tokens:
    """Kept as digests, so that the time a look-up takes tells nothing about a token."""

    def __init__(self, rights: Mapping[str, Rights]) -> None:
        self.by_digest = {digest(token): given for token, given in rights.items()}

    def __bool__(self) -> bool:
        return bool(self.by_digest)

    @classmethod
    def from_environment(cls) -> Self:
        """Raises InputError for a token that is weak, or that stands in two variables."""
        variables: dict[str, Secret] = {}
        for variable in _GIVEN:
            for token in variable.read_all():
                if len(token) < MIN_TOKEN_LENGTH or len(set(token)) < _MIN_SYMBOLS:
                    raise InputError(
                        f"{variable} is easy to guess: give at least {MIN_TOKEN_LENGTH} random characters "
                        f"without spaces; {HOW_TO_MAKE}"
                    )
                if variables.setdefault(token, variable) is not variable:
                    raise InputError(f"{variable} is the same as {variables[token]}: give each its own")
        return cls({token: _GIVEN[variable] for token, variable in variables.items()})


def digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
