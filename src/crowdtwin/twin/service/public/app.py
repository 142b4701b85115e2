"""Answer everything under `/public/`, from memory and without a token.

No part of a visitor's request reaches a site. This application asks each site for its feed by a fixed request
of its own, once in a while however many visitors there are, so it costs the same in a cluster.
"""

import asyncio
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import httpx
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from crowdtwin.twin.service.auth.tokens import PUBLIC

FEED_ROUTE = "/api/public"  # of a site's own application

# Chosen values.
_ASK_EVERY = 2.0  # s
_ASK_TIMEOUT = 15.0  # s, which is longer than a reload makes a request wait
_FEED_MAX_AGE = 30  # s in a browser's or a proxy's cache
_FILE_MAX_AGE = 600  # s, likewise

_NOTHING = "There is no information here at the moment."
_FEED = "feed.json"
_WIDGET = "widget"
_STATIC = Path(__file__).with_name("static")
_SHARED = Path(__file__).parents[1] / "dashboard" / "static"
_FILES = {
    "": (_STATIC / "page.html", "text/html"),
    _WIDGET: (_STATIC / "widget.html", "text/html"),
    "public.js": (_STATIC / "public.js", "text/javascript"),
    "public.css": (_STATIC / "public.css", "text/css"),
    "icon.svg": (_SHARED / "icon.svg", "image/svg+xml"),
    "inter.woff2": (_SHARED / "vendor" / "inter.woff2", "font/woff2"),
}


class _CachedFeed:
    def __init__(self, site: ASGIApp) -> None:
        self._transport = httpx.ASGITransport(site)
        self._lock = asyncio.Lock()
        self._asked_at = -math.inf
        self._body: bytes | None = None

    async def body(self) -> bytes | None:
        """None if the site has no public page, or does not answer."""
        async with self._lock:
            if time.monotonic() >= self._asked_at + _ASK_EVERY:
                self._body = None
                with suppress(TimeoutError):
                    async with asyncio.timeout(_ASK_TIMEOUT):
                        request = httpx.Request("GET", f"http://site{FEED_ROUTE}")
                        reply = await self._transport.handle_async_request(request)
                        self._body = await reply.aread() if reply.is_success else None
                self._asked_at = time.monotonic()
            return self._body


class PublicApp:
    def __init__(self, sites: Mapping[str, ASGIApp]) -> None:
        self._feeds = {name: _CachedFeed(site) for name, site in sites.items()}
        self._files = {name: (path.read_bytes(), kind) for name, (path, kind) in _FILES.items()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
            return
        site, slash, name = scope["path"].removeprefix(PUBLIC).partition("/")
        is_offered = site in self._feeds and (name == _FEED or name in self._files)
        feed = await self._feeds[site].body() if is_offered and scope["method"] in ("GET", "HEAD") else None
        reply: Response
        if feed is None:
            # The same for a site that is private, down or not there. A lobby screen tries again by itself.
            reply = PlainTextResponse(_NOTHING, 404, {"Refresh": str(_FEED_MAX_AGE)})
        elif not slash:
            query = scope["query_string"].decode("latin-1")
            reply = RedirectResponse(f"./{quote(site)}/?{query}".removesuffix("?"))
        elif name == _FEED:
            reply = _cacheable(feed, "application/json", _FEED_MAX_AGE)
        else:
            reply = _cacheable(*self._files[name], _FILE_MAX_AGE)
        framing = "*" if name == _WIDGET else "'none'"
        reply.headers.update(
            {
                "Content-Security-Policy": f"default-src 'self'; base-uri 'none'; frame-ancestors {framing}",
                "Access-Control-Allow-Origin": "*",
                "Access-Control-Expose-Headers": "Date",
                "Cross-Origin-Resource-Policy": "cross-origin",
            }
        )
        await reply(scope, receive, send)


def _cacheable(body: bytes, media_type: str, seconds: int) -> Response:
    return Response(body, headers={"Cache-Control": f"public, max-age={seconds}"}, media_type=media_type)
