"""Calls to a running service, for the command line."""

import ssl
from urllib.parse import urlencode

import httpx

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.service.links.credentials import for_service
from crowdtwin.twin.service.links.posting import post_json, root_cause
from crowdtwin.twin.service.links.secrets import Secret
from crowdtwin.twin.service.links.tls import describe_failure
from crowdtwin.twin.site.settings.service import LinkSettings, check_url

_TIMEOUT = 300.0  # s; chosen


def post(url: str, path: str, content: object, *, site: str | None, link: LinkSettings) -> bytes:
    """The reply's body. A refusal raises InputError with the service's own cause."""
    try:
        check_url(url)
    except ValueError as error:
        raise InputError(f"--url: {error}") from None
    credentials = for_service(url, link)
    query = f"?{urlencode({'site': site})}" if site else ""
    try:
        with post_json(url.rstrip("/") + path + query, content, credentials, timeout=_TIMEOUT) as reply:
            reply.read()
    except httpx.HTTPError as error:
        cause = root_cause(error)
        if isinstance(cause, ssl.SSLError):
            raise InputError(f"{url} {describe_failure(cause)}: check --url and --ca") from None
        raise InputError(
            f"no twin answers at {url} ({cause}): start `crowdtwin serve`, or give --url"
        ) from None
    if not reply.is_success:
        raise InputError(_refusal(url, reply))
    return reply.content


def _refusal(url: str, reply: httpx.Response) -> str:
    if reply.status_code == httpx.codes.UNAUTHORIZED:
        return f"{url} needs its token for operating: set {Secret.OPERATE_TOKEN}"
    try:
        return str(reply.json()["detail"])
    except (ValueError, LookupError, TypeError):
        return f"{url} answered {reply.status_code} {reply.reason_phrase}"
