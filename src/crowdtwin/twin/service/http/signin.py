"""Signing in and out. The guard answers these itself, whichever site is meant."""

import logging
from dataclasses import dataclass
from importlib.resources import files

from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse

from crowdtwin.twin.service import wire
from crowdtwin.twin.service.auth.gate import Caller, Gate, address_of, cookie_name
from crowdtwin.twin.service.auth.rights import SESSION, SIGN_IN, SIGN_OUT, Right, Rights
from crowdtwin.twin.service.auth.tokens import digest
from crowdtwin.twin.service.http.origins import is_secure
from crowdtwin.twin.service.http.replies import refusals

log = logging.getLogger(__name__)

_PAGE = files("crowdtwin.twin.service.dashboard") / "static" / "signin" / "index.html"
_POLICY = {"Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'"}

router = APIRouter(tags=["access"], responses=refusals(401, 403, 413, 422))


class SignIn(wire.Request):
    token: str


@dataclass(frozen=True)
class Standing:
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
async def session(request: Request) -> Standing:
    caller: Caller = request.state.caller
    return _standing(caller.rights, signed_in=caller.session is not None)


@router.post(SESSION)
async def sign_in(given: SignIn, request: Request, response: Response) -> Standing:
    """Exchange a token for a cookie."""
    gate: Gate = request.state.gate
    if gate.is_open:
        return _standing(Rights(Right), signed_in=False)
    token = given.token.strip()
    rights = await gate.rights_of(token, request)
    if not rights:
        raise HTTPException(401, "that is not one of this service's tokens", {"WWW-Authenticate": "Bearer"})
    if Right.VIEW not in rights:
        raise HTTPException(403, "that token is for sensors: give the one for viewing or for operating")
    _end_session(request)
    cookie, lifetime = gate.sessions.begin(digest(token))
    secure = is_secure(request) or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(cookie_name(request), cookie, lifetime.longest, secure=secure, httponly=True)
    log.info("%s signed in, and may %s", address_of(request), " and ".join(sorted(rights)))
    return _standing(rights, signed_in=True)


@router.post(SIGN_OUT)
async def sign_out(request: Request, response: Response) -> Standing:
    """End the session, also for any copy of its cookie."""
    _end_session(request)
    response.delete_cookie(cookie_name(request), httponly=True)
    return _standing(Rights(Right if request.state.gate.is_open else ()), signed_in=False)


def _standing(rights: Rights, *, signed_in: bool) -> Standing:
    return Standing([right for right in Right if right in rights], signed_in)


def _end_session(request: Request) -> None:
    gate: Gate = request.state.gate
    if name := gate.signed_in(request).session:
        gate.sessions.end(name)
