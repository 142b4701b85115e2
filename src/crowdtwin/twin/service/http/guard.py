"""What every request and WebSocket must pass before it reaches the API or the page."""

import base64
import hmac
from collections.abc import Callable

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crowdtwin.ingest.messages import LARGEST_MESSAGE
from crowdtwin.twin.service.loopback import is_loopback_url
from crowdtwin.twin.service.wire import LARGEST_REQUEST

PROBES = ("/healthz", "/readyz")  # they tell nothing about the site, so they need no token
OBSERVATIONS, PUSH = "/api/observations", "/api/push/"

_CHALLENGE = {"WWW-Authenticate": 'Basic realm="crowdtwin"'}  # a browser then asks for the token
_SAFETY_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"x-frame-options", b"SAMEORIGIN")]
_POLICY_VIOLATION = 1008  # a WebSocket close code


class Guard:
    def __init__(self, app: ASGIApp, *, token: str | None, is_ready: Callable[[], bool]) -> None:
        self._app, self._token, self._is_ready = app, token, is_ready

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_SAFETY_HEADERS]
            await send(message)

        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        limit = LARGEST_MESSAGE if scope["path"].startswith((OBSERVATIONS, PUSH)) else LARGEST_REQUEST
        refusal = self._refusal(scope["path"], Headers(scope=scope), limit)
        if refusal is None:
            await self._app(scope, _limited(receive, limit), send_safely)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": _POLICY_VIOLATION})
        else:
            reply = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            await reply(scope, receive, send_safely)

    def _refusal(self, path: str, headers: Headers, limit: int) -> HTTPException | None:
        host = headers.get("host", "").lower()
        # A page elsewhere can point its own name at this machine, but it cannot know the token.
        if self._token is None and not is_loopback_url(f"http://{host}"):
            return HTTPException(403, "without a token, the service answers only as localhost or 127.0.0.1")
        if headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            return HTTPException(403, "requests from other web pages are refused")
        if path in PROBES:
            return None
        if self._token and not hmac.compare_digest(_token_in(headers), self._token.encode()):
            return HTTPException(401, "give the token, as a bearer token or as the password", _CHALLENGE)
        if int(headers.get("content-length", 0)) > limit:
            return _too_large(limit)
        if not self._is_ready():
            return HTTPException(503, "the twin is starting", {"Retry-After": "1"})
        return None


def _token_in(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return credentials.encode()
    try:
        return base64.b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""


def _limited(receive: Receive, limit: int) -> Receive:
    """Stop a body that comes in chunks, and so declares no length, as soon as it passes the limit."""
    size = 0

    async def receive_within_limit() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > limit:
            raise _too_large(limit)
        return message

    return receive_within_limit


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"the body is over the limit of {limit // 2**20} MiB: send it in parts")
