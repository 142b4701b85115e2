"""Send requests to another server."""

import ssl
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx
import msgspec

from crowdtwin.twin.service.links.credentials import Credentials, is_loopback_url


def post_json(
    url: str, content: object, credentials: Credentials, *, timeout: float
) -> AbstractContextManager[httpx.Response]:
    """As `send_request`, with any secret as a bearer token."""
    headers = {"Content-Type": "application/json"}
    if credentials.secret:
        headers["Authorization"] = f"Bearer {credentials.secret}"
    return send_request("POST", url, headers, credentials, msgspec.json.encode(content), timeout=timeout)


@contextmanager
def send_request(
    method: str,
    url: str,
    headers: Mapping[str, str],
    credentials: Credentials,
    body: bytes | None = None,
    *,
    timeout: float,
) -> Iterator[httpx.Response]:
    """Yield the response, of any status, with its body unread. Raises httpx.HTTPError.

    It uses a bare transport, which follows no redirect and does not log the address: a redirect would show
    the token to another server, and a webhook's address may be a secret.
    """
    request = httpx.Request(
        method,
        url,
        headers={"User-Agent": "crowdtwin", **headers},
        content=body,
        extensions={"timeout": httpx.Timeout(timeout).as_dict()},
    )
    tls = credentials.tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # for plain HTTP, load no authorities
    with (
        httpx.HTTPTransport(verify=tls, proxy=_proxy_for(url)) as transport,
        closing(transport.handle_request(request)) as response,
    ):
        yield response


def root_cause(error: BaseException) -> BaseException:
    """The system's error behind one of httpx, if there is one. Only that says what went wrong."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, OSError):
        cause = cause.__cause__ or cause.__context__
    return cause or error


def _proxy_for(url: str) -> str | None:
    """The environment's proxy, which is never used for loopback."""
    address = urlsplit(url)
    proxy = getproxies().get(address.scheme)
    if not proxy or is_loopback_url(url) or proxy_bypass(address.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
