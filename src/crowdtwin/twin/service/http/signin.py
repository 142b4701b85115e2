"""Signing in and out. `AccessMiddleware` routes these requests here, whichever site they name."""

import logging
import re
from dataclasses import dataclass
from importlib.resources import files

from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse

from crowdtwin.twin.service import schema
from crowdtwin.twin.service.auth.authenticator import Authenticator, Caller, address_of, cookie_name
from crowdtwin.twin.service.auth.origins import is_secure
from crowdtwin.twin.service.auth.tokens import SESSION, SIGN_IN, SIGN_OUT, Right, Rights, digest
from crowdtwin.twin.service.http.replies import error_responses

log = logging.getLogger(__name__)

_PAGE = files("crowdtwin.twin.service.dashboard") / "static" / "signin" / "index.html"
_POLICY = {"Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'"}
_PREFIX = re.compile(r"(/[\w.~%+@!-]+){1,16}", re.ASCII)

router = APIRouter(tags=["access"], responses=error_responses(401, 403, 413, 422))


class SignIn(schema.RequestBody):
    token: str


@dataclass(frozen=True)
class SessionInfo:
    """What the caller may do, and whether that rests on a sign-in."""

    may: list[Right]
    signed_in: bool


def create_app() -> FastAPI:
    async def refuse(_: Request, __: Exception) -> JSONResponse:  # FastAPI's own reply would quote the token
        return JSONResponse({"detail": 'give {"token": "..."}, with Content-Type: application/json'}, 422)

    app = FastAPI(openapi_url=None, exception_handlers={RequestValidationError: refuse})
    app.include_router(router)
    return app


@router.get(SIGN_IN, include_in_schema=False)
async def page() -> HTMLResponse:
    return HTMLResponse(_PAGE.read_bytes(), headers=_POLICY)


@router.get(SESSION)
async def session(request: Request) -> SessionInfo:
    caller: Caller = request.state.caller
    return _session_info(caller.rights, signed_in=caller.session is not None)


@router.post(SESSION)
async def sign_in(given: SignIn, request: Request, response: Response) -> SessionInfo:
    """Exchange a token for a cookie."""
    authenticator: Authenticator = request.state.authenticator
    if authenticator.is_open:
        return _session_info(Rights(Right), signed_in=False)
    token = given.token.strip()
    rights = await authenticator.rights_of(token, request)
    if not rights:
        raise HTTPException(401, "that is not one of this service's tokens", {"WWW-Authenticate": "Bearer"})
    if Right.VIEW not in rights:
        raise HTTPException(403, "that token is for sensors: give the one for viewing or for operating")
    _end_session(request)
    cookie, lifetime = authenticator.sessions.begin(digest(token))
    secure = is_secure(request) or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(
        cookie_name(request),
        cookie,
        lifetime.longest,
        path=_cookie_path(request),
        secure=secure,
        httponly=True,
    )
    log.info("%s signed in, and may %s", address_of(request), " and ".join(sorted(rights)))
    return _session_info(rights, signed_in=True)


@router.post(SIGN_OUT)
async def sign_out(request: Request, response: Response) -> SessionInfo:
    """End the session, also for any copy of its cookie."""
    _end_session(request)
    response.delete_cookie(cookie_name(request), path=_cookie_path(request), httponly=True)
    return _session_info(Rights(Right if request.state.authenticator.is_open else ()), signed_in=False)


def _cookie_path(request: Request) -> str:
    """The path under which a proxy has put the service, so that the host's other services get no cookie.

    The pages send it themselves. It bears on the caller's own cookie alone, so it needs no trust.
    """
    prefix = request.headers.get("x-forwarded-prefix", "").rstrip("/")
    return f"{prefix}/" if _PREFIX.fullmatch(prefix) else "/"


def _session_info(rights: Rights, *, signed_in: bool) -> SessionInfo:
    return SessionInfo([right for right in Right if right in rights], signed_in)


def _end_session(request: Request) -> None:
    authenticator: Authenticator = request.state.authenticator
    if name := authenticator.signed_in(request).session:
        authenticator.sessions.end(name)
