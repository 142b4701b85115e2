"""Post JSON to another server."""

import urllib.request

import msgspec

from crowdtwin.twin.service.links.credentials import Credentials, is_loopback_url


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Following one would drop the body, and show the token to another server."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def post_json(
    url: str, content: object, credentials: Credentials, *, timeout: float, max_bytes: int | None = None
) -> bytes:
    """The reply's body. Raises urllib's errors, also for any status but success."""
    headers = {"Content-Type": "application/json", "User-Agent": "crowdtwin"}
    if credentials.secret:
        headers["Authorization"] = f"Bearer {credentials.secret}"
    request = urllib.request.Request(url, msgspec.json.encode(content), headers)
    proxies = urllib.request.ProxyHandler({} if is_loopback_url(url) else None)  # None: the environment's
    https = urllib.request.HTTPSHandler(context=credentials.tls)
    with urllib.request.build_opener(proxies, https, _NoRedirects).open(request, timeout=timeout) as reply:
        return bytes(reply.read(max_bytes))
