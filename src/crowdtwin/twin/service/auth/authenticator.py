"""Authenticate a request by its token or session cookie."""

import asyncio
import base64
import ipaddress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from starlette.requests import HTTPConnection

from crowdtwin.twin.service.auth.sessions import Sessions
from crowdtwin.twin.service.auth.throttle import LoginThrottle
from crowdtwin.twin.service.auth.tokens import Right, Rights, Tokens, digest

_MAX_COOKIES = 8  # that are tried for one request; chosen


@dataclass(frozen=True)
class Caller:
    rights: Rights = frozenset()
    session: str | None = None  # its name, for a browser that is signed in


class Authenticator:
    """Finds a request's rights. Without any token, every caller has all rights. Use it on one event loop."""

    def __init__(self, tokens: Tokens, state: Path | None) -> None:
        self.is_open = not tokens
        self.sessions = Sessions(tokens, state)
        self._tokens = tokens
        self._throttle = LoginThrottle()

    async def identify(self, request: HTTPConnection, *, token_in_url: bool) -> Caller:
        """The caller; without rights if no token or cookie is valid. `token_in_url` allows `?token=`."""
        if self.is_open:
            return Caller(Rights(Right))
        token = request.query_params.get("token") if token_in_url else None
        token = token or _token_in(request.headers.get("authorization", ""))
        if token and (rights := await self.rights_of(token, request)):
            return Caller(rights)
        # A proxy's own sign-in may have put its password there, so the cookie still counts.
        return self.signed_in(request)

    def signed_in(self, request: HTTPConnection) -> Caller:
        # Services under other paths of the same host have cookies of the same name.
        pairs = (
            pair.strip().partition("=") for pair in ";".join(request.headers.getlist("cookie")).split(";")
        )
        cookies = [value for name, _, value in pairs if name == cookie_name(request)][:_MAX_COOKIES]
        session = next(filter(None, map(self.sessions.find, cookies)), None)
        return Caller(session.rights, session.name) if session else Caller()

    async def rights_of(self, token: str, request: HTTPConnection) -> Rights:
        """The token's rights, after any delay that the login throttle imposes; none for a wrong token."""
        address = address_of(request)
        tried = digest(token)
        delay = self._throttle.delay(address, tried)
        rights = self._tokens.by_digest.get(tried, Rights())
        if not rights:  # counted before the wait, so that guesses sent all at once are slowed too
            self._throttle.note(address, tried, is_right=False)
        if delay:
            await asyncio.sleep(delay)
        if rights:
            self._throttle.note(address, tried, is_right=True)
        return rights


def cookie_name(request: HTTPConnection) -> str:
    """Browsers share cookies among a host's ports, so two services there need different names."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"crowdtwin-{port}" if port.isascii() and port.isdecimal() else "crowdtwin"


def address_of(request: HTTPConnection) -> str:
    """The caller's address, by which it is throttled."""
    return _network(request.client.host if request.client else "")


@lru_cache(1024)
def _network(host: str) -> str:
    """One IPv6 machine can take any address of its /64."""
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))


def _token_in(authorization: str) -> str:
    """A bearer token, or Basic's password. A device without a password field may give it as the user."""
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() != "basic":
        return credentials.strip()
    try:
        user, _, password = base64.b64decode(credentials).decode().partition(":")
    except ValueError:
        return ""
    return password or user
