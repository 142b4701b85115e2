"""Alert events to an HTTP address."""

import http.client
import urllib.error
import urllib.request
from contextlib import AbstractContextManager

import msgspec

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.alerts.events import AlertEvent, written
from crowdtwin.twin.service.health import LinkHealth
from crowdtwin.twin.service.outbox import ALERTS_KEPT, DeliveryError, Outbox
from crowdtwin.twin.service.secrets import Secret
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.settings.service import WebhookSettings, check_url
from crowdtwin.twin.site.site import Site

_TIMEOUT = 5.0  # s


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Following one would drop the body, and show the token to another server."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class Webhook:
    """Posts each event on its own, in order and at least once."""

    def __init__(self, settings: WebhookSettings, site: Site, workers: Workers) -> None:
        self._url = Secret.WEBHOOK_URL.read() or settings.url or ""
        try:
            check_url(self._url)
        except ValueError as error:
            raise InputError(f"the webhook needs `url` or {Secret.WEBHOOK_URL}: {error}") from None
        self._headers = {"Content-Type": "application/json", "User-Agent": "crowdtwin"}
        if token := Secret.WEBHOOK_TOKEN.read():
            self._headers["Authorization"] = f"Bearer {token}"
        self._form, self._workers = TimeForm(site.timezone), workers
        self._opener = urllib.request.build_opener(_NoRedirects)
        self._outbox = Outbox("webhook", self._post, capacity=ALERTS_KEPT, batch=1)

    def announce(self, event: AlertEvent) -> None:
        self._outbox.put([event])

    def running(self) -> AbstractContextManager[None]:
        return self._outbox.running(self._workers)

    def health(self) -> list[LinkHealth]:
        return [self._outbox.health()]

    def _post(self, events: list[AlertEvent]) -> None:
        body = msgspec.json.encode(written(events[0], self._form))
        try:
            self._opener.open(
                urllib.request.Request(self._url, body, self._headers), timeout=_TIMEOUT
            ).close()
        except urllib.error.HTTPError as error:
            error.close()
            raise DeliveryError(f"the server answered {error.code}", error.code) from None
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise DeliveryError(f"the server cannot be reached ({type(cause).__name__})") from None
