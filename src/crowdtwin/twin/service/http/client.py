"""Calls to a running service, for the command line."""

import http.client
import json
import ssl
from urllib.error import HTTPError
from urllib.parse import urlencode

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.service.links.credentials import for_service
from crowdtwin.twin.service.links.posting import post_json
from crowdtwin.twin.service.links.secrets import Secret
from crowdtwin.twin.service.links.tls import describe_failure
from crowdtwin.twin.site.settings.service import LinkSettings, check_url

_TIMEOUT = 300.0  # s


def post(url: str, path: str, content: object, *, site: str | None, link: LinkSettings) -> bytes:
    """The reply's body. A refusal raises InputError with the service's own cause."""
    try:
        check_url(url)
    except ValueError as error:
        raise InputError(f"--url: {error}") from None
    credentials = for_service(url, link)
    query = f"?{urlencode({'site': site})}" if site else ""
    try:
        return post_json(url.rstrip("/") + path + query, content, credentials, timeout=_TIMEOUT)
    except HTTPError as error:
        with error:
            raise InputError(_cause(url, error)) from None
    except (OSError, http.client.HTTPException) as error:
        cause = getattr(error, "reason", error)
        if isinstance(cause, ssl.SSLError):
            raise InputError(f"{url} {describe_failure(cause)}: check --url and --ca") from None
        raise InputError(
            f"no twin answers at {url} ({cause}): start `crowdtwin serve`, or give --url"
        ) from None


def _cause(url: str, error: HTTPError) -> str:
    if error.code == http.client.UNAUTHORIZED:
        return f"{url} needs its token for operating: set {Secret.OPERATE_TOKEN}"
    try:
        return str(json.load(error)["detail"])
    except (ValueError, LookupError, TypeError):
        return f"{url} answered {error.code} {error.reason}"
