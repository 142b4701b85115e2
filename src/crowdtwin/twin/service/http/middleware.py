"""ASGI middleware for every request: origin checks, authentication, limits and security headers."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from urllib.parse import quote, urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from crowdtwin.twin.service.auth.authenticator import Authenticator, Caller, address_of
from crowdtwin.twin.service.auth.origins import check_local, check_origin
from crowdtwin.twin.service.auth.throttle import RATES, RateLimiter
from crowdtwin.twin.service.auth.tokens import LIVENESS, PUBLIC, SESSION, SIGN_IN, SIGN_OUT, Right, right_for
from crowdtwin.twin.service.http import signin
from crowdtwin.twin.service.http.bodies import RETRY_SOON, BodyLimiter
from crowdtwin.twin.service.http.connections import ADMITTED
from crowdtwin.twin.service.http.error_pages import wants_page, way_up, with_error_pages

MAX_PAGES = 250  # open WebSockets; chosen

TIME = "Crowdtwin-Time"  # on each reply: the service's clock, in seconds since the epoch
DEADLINE = "Crowdtwin-Deadline"  # on a request: the time by that clock after which it is no longer wanted

_POLICY_VIOLATION = 1008  # a WebSocket close code
_SAFETY_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "SAMEORIGIN",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'",
}


class AccessMiddleware:
    """Admits or refuses each request and WebSocket before `app` sees it."""

    def __init__(self, app: ASGIApp, authenticator: Authenticator, *, is_ready: Callable[[], bool]) -> None:
        self._app = app
        self._authenticator = authenticator
        self._is_ready = is_ready
        self._signin = signin.create_app()
        self._rates = RateLimiter()
        self._bodies = BodyLimiter()
        self._pages = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        send = _with_common_headers(request, send)
        if wants_page(request):
            send = with_error_pages(request, send)
        right = right_for(scope.get("method", "GET"), scope["path"])
        app = self._signin if scope["path"] in (SIGN_IN, SESSION, SIGN_OUT) else self._app
        with ExitStack() as held:
            try:
                caller = await self._admit(request, right)
                if scope["type"] == "websocket":
                    held.callback(self._open_page())
                    send = self._while_signed_in(caller.session, send) if caller.session else send
                else:
                    receive = held.enter_context(self._bodies.limited(request, right, receive))
            except HTTPException as refusal:
                app = _refusing(request, refusal)
            await app(scope, receive, send)

    async def _admit(self, request: HTTPConnection, right: Right | None) -> Caller:
        """Raises HTTPException."""
        scope = request.scope
        caller = Caller()
        if self._authenticator.is_open:
            check_local(request)
        is_public = scope["path"].startswith(PUBLIC)
        if not is_public:
            check_origin(request)
        if {".", ".."} & set(scope["path"].split("/")):  # what passes it on might take it for another path
            raise HTTPException(404, "Not Found")
        if right:
            caller = await self._authenticator.identify(request, token_in_url=right is Right.SEND)
            _check_right(caller, right)
        if (right or is_public) and not self._rates.allows(address_of(request), right):
            cause = f"over {RATES[right].steady:,} such requests a second come from your address"
            raise HTTPException(429, cause, RETRY_SOON)
        if is_public:  # it has its own answer while the twin starts
            return caller
        if right:
            scope[ADMITTED] = True
        if scope["path"] != LIVENESS and not self._is_ready():
            raise HTTPException(503, "the twin is starting", RETRY_SOON)
        _check_deadline(request)
        if "token" in request.query_params:
            others = [pair for pair in request.query_params.multi_items() if pair[0] != "token"]
            scope["query_string"] = urlencode(others).encode()
        request.state.authenticator = self._authenticator
        request.state.caller = caller
        return caller

    def _open_page(self) -> Callable[[], None]:
        """Returns what to call when it has closed."""
        if self._pages >= MAX_PAGES:
            raise HTTPException(503, f"{MAX_PAGES} pages are open already")
        self._pages += 1

        def close() -> None:
            self._pages -= 1

        return close

    def _while_signed_in(self, session: str, send: Send) -> Send:
        async def send_if_signed_in(message: Message) -> None:
            if message["type"] == "websocket.send" and not self._authenticator.sessions.use(session):
                await send({"type": "websocket.close", "code": _POLICY_VIOLATION})
                raise ConnectionError("the session has ended")  # how ASGI says that a page has gone
            await send(message)

        return send_if_signed_in


def _check_right(caller: Caller, right: Right) -> None:
    if not caller.rights:
        # Some sensors send their password only when challenged. A browser would show its own dialog.
        challenge = {"WWW-Authenticate": f'{"Basic" if right is Right.SEND else "Bearer"} realm="crowdtwin"'}
        raise HTTPException(401, f"this needs a token that may {right}", challenge)
    if right not in caller.rights:
        raise _WrongTokenError(403, f"this token may not {right}")


def _check_deadline(request: HTTPConnection) -> None:
    """An action that lay in a buffer while the service was frozen must not be carried out when it wakes."""
    try:
        is_late = time.time() > float(request.headers.get(DEADLINE, "inf"))
    except ValueError:
        raise HTTPException(422, f"give {DEADLINE} in seconds since the epoch") from None
    if is_late:
        raise HTTPException(412, "it reached the service too late: try again")


class _WrongTokenError(HTTPException):
    """Another token would do."""


def _refusing(request: HTTPConnection, refusal: HTTPException) -> ASGIApp:
    scope = request.scope
    if scope["type"] == "websocket":
        return WebSocketClose(_POLICY_VIOLATION)
    if not (wants_page(request) and (refusal.status_code == 401 or isinstance(refusal, _WrongTokenError))):
        return JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
    # Both addresses are relative, so that they hold behind a proxy that adds a prefix.
    kept = [pair for pair in request.query_params.multi_items() if pair[0] != "token"]
    back = f".{quote(scope['path'])}" + (f"?{urlencode(kept)}" if kept else "")
    return RedirectResponse(f"{way_up(request)}{SIGN_IN[1:]}?{urlencode({'next': back})}", 303)


def _with_common_headers(request: HTTPConnection, send: Send) -> Send:
    async def send_safely(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(raw=list(message.get("headers", ())))
            for name, value in _SAFETY_HEADERS.items():
                headers.setdefault(name, value)
            if "frame-ancestors *" in headers["Content-Security-Policy"]:  # the public widget
                del headers["X-Frame-Options"]
            headers[TIME] = f"{time.time():.1f}"
            # Starlette's redirect for a slash too many is absolute, and would drop a proxy's prefix.
            if message["status"] == 307 and (target := urlsplit(headers["location"])).netloc:
                headers["location"] = f"./{way_up(request)}{target.path[1:]}?{target.query}".rstrip("?")
            message = {**message, "headers": headers.raw}
        await send(message)

    return send_safely
