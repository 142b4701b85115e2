"""The right that each request needs. A new route is covered by its method, without being named here."""

from enum import StrEnum

OBSERVATIONS, PUSH, SETUP = "/api/observations", "/api/push/", "/api/setup"
SIGN_IN, SESSION, SIGN_OUT = "/signin", "/api/session", "/api/session/signout"
PROBES = ("/healthz", "/readyz")

_READING = ("GET", "HEAD")


class Right(StrEnum):
    VIEW = "view"
    OPERATE = "operate"
    SEND = "send"


Rights = frozenset[Right]


def right_for(method: str, path: str) -> Right | None:
    """None for what tells nothing about a site: the probes, the pages' own code, and signing in and out."""
    if path == OBSERVATIONS or path.startswith(PUSH):
        return Right.SEND
    if path.startswith((SETUP, "/setup")):
        return Right.OPERATE
    if method in _READING:
        return None if path in (*PROBES, SIGN_IN) or path.startswith("/static/") else Right.VIEW
    return None if method == "POST" and path in (SESSION, SIGN_OUT) else Right.OPERATE
