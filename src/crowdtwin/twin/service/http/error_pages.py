"""What a browser is shown in place of an error's JSON: a page that says why and, where it can, recovers."""

import base64
import hashlib
import json
from contextlib import suppress
from html import escape
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse
from starlette.types import Message, Send

from crowdtwin.twin.service.auth.tokens import PUBLIC

# The page holds all that it needs, as the service may be unable to serve anything else.
_STYLE = """
:root { color-scheme: light dark; font: 1rem/1.4 system-ui, sans-serif }
body { display: grid; min-height: 100dvh; margin: 0; place-content: center; overflow-wrap: anywhere;
  background: light-dark(#e9edf2, #0c121a); color: light-dark(#16202c, #e8eef6) }
main { max-width: 30rem; padding: 1.5rem }
a { color: light-dark(#0a6cc2, #6cc3ff) }
"""
# A plain refresh would end on the browser's own error page if the service were down just then.
_RETRY = """
async function retry() {
  const asked = { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(10000) };
  const reply = await fetch(location.href, asked).catch(() => null);
  if (reply && ![429, 502, 503, 504].includes(reply.status)) location.reload();
  else setTimeout(retry, 2000);
}
setTimeout(retry, 2000);
"""
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} · crowdtwin</title>
<style>{style}</style>
<main><h1>{title}</h1><p role="alert">{cause}.</p>{way_on}</main>
"""
_TEMPORARY = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE)


def wants_page(request: HTTPConnection) -> bool:
    return request.scope.get("method") == "GET" and "text/html" in request.headers.get("accept", "")


def way_up(request: HTTPConnection) -> str:
    """The service's root, relative to the request, so that it holds behind a proxy that adds a prefix."""
    steps: int = request.scope["raw_path"].count(b"/") - 1
    return "../" * steps


def with_error_pages(request: HTTPConnection, send: Send) -> Send:
    """A `send` that turns an error's JSON into a page with the same status."""
    status = 0  # of an error that is being held back
    body = bytearray()
    root = None if request.scope["path"].startswith(PUBLIC) else way_up(request)

    async def send_page(message: Message) -> None:
        nonlocal status
        if message["type"] == "http.response.start" and message["status"] >= HTTPStatus.BAD_REQUEST:
            is_json = Headers(raw=list(message.get("headers", ()))).get("content-type") == "application/json"
            status = message["status"] if is_json else 0
        if not status:
            await send(message)
        elif message["type"] == "http.response.body":
            body.extend(message.get("body", b""))
            if not message.get("more_body"):
                page = _page(HTTPStatus(status), bytes(body), root)
                await send({"type": "http.response.start", "status": status, "headers": page.raw_headers})
                await send({"type": "http.response.body", "body": page.body})

    return send_page


def _page(status: HTTPStatus, body: bytes, root: str | None) -> HTMLResponse:
    """Without `root` it has no link: the dashboard is not for the public."""
    cause = status.description
    with suppress(ValueError, KeyError):
        cause = str(json.loads(body)["detail"]).replace(status.phrase, cause)
    if status in _TEMPORARY:
        title = "Not available just now"
        way_on = f"<p>This page tries again by itself.</p><script>{_RETRY}</script>"
    else:
        title = "Not found" if status is HTTPStatus.NOT_FOUND else "This cannot be shown"
        way_on = "" if root is None else f'<p><a href="./{root}">Go to the dashboard</a></p>'
    cause = escape(cause[:1].upper() + cause[1:].rstrip("."))
    policy = f"default-src 'none'; connect-src 'self'; style-src {_hash(_STYLE)}; script-src {_hash(_RETRY)}"
    content = _PAGE.format(title=title, style=_STYLE, cause=cause, way_on=way_on)
    return HTMLResponse(content, status, {"Content-Security-Policy": policy})


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
