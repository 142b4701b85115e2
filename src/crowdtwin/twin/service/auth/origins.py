"""Protection against cross-site requests and DNS rebinding."""

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from crowdtwin.twin.service.links.credentials import is_loopback_url

_FORWARDING = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


def check_local(request: HTTPConnection) -> None:
    """For a service without tokens. A page can point its own name at this machine, but not choose `Host`."""
    if not is_loopback_url(f"http://{request.headers.get('host', '')}"):
        raise HTTPException(403, "without a token, the service answers only as localhost or 127.0.0.1")
    if any(name in request.headers for name in _FORWARDING):
        raise HTTPException(403, "without a token, the service does not answer through a proxy")


def check_origin(request: HTTPConnection) -> None:
    """A link from elsewhere may open a page in the whole window. Nothing else from elsewhere is answered."""
    headers = request.headers
    # A plain request may have come through a proxy that speaks TLS.
    schemes = ("https",) if is_secure(request) else ("http", "https")
    own = [f"{scheme}://{headers.get('host', '').lower()}" for scheme in schemes]
    is_link = request.scope.get("method") == "GET" and headers.get("sec-fetch-dest") == "document"
    # Images, scripts and frames are fetched without an Origin.
    is_embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link
    if is_embedded or headers.get("origin", own[0]).lower() not in own:
        raise HTTPException(403, "requests from other web pages are refused; a proxy must pass `Host` on")


def is_secure(request: HTTPConnection) -> bool:
    return request.scope["scheme"] in ("https", "wss")
