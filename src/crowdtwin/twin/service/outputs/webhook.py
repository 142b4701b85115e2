"""Alert events to an HTTP address."""

from contextlib import AbstractContextManager

import httpx
import msgspec

from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.alerts.events import AlertEvent, written
from crowdtwin.twin.service.links.credentials import Credentials, for_webhook
from crowdtwin.twin.service.links.health import LinkHealth
from crowdtwin.twin.service.links.posting import post_json, root_cause
from crowdtwin.twin.service.links.tls import describe_failure
from crowdtwin.twin.service.outputs.outbox import DeliveryError, Outbox
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.settings.service import WebhookSettings
from crowdtwin.twin.site.site import Site

_TIMEOUT = 5.0  # s; chosen


class Webhook:
    """Posts each event on its own, in order and at least once."""

    name = "the webhook"

    def __init__(self, settings: WebhookSettings, site: Site, store: Store, workers: Workers) -> None:
        self._url, self._credentials = for_webhook(settings, site.folder)
        self._form = TimeForm(site.timezone)
        self._workers = workers
        self._outbox = Outbox(store.spool("webhook"), self._post, batch=1)

    def announce(self, event: AlertEvent) -> None:
        self._outbox.put(msgspec.json.encode(written(event, self._form)))

    def running(self) -> AbstractContextManager[None]:
        return self._outbox.running(self._workers)

    def health(self) -> list[LinkHealth]:
        return [self._outbox.health()]

    def _post(self, events: list[bytes]) -> None:
        for event in events:
            post_to_webhook(self._url, self._credentials, event)


def post_to_webhook(url: str, credentials: Credentials, body: bytes) -> None:
    """Post JSON. Raises DeliveryError."""
    try:
        with post_json(url, msgspec.Raw(body), credentials, timeout=_TIMEOUT) as reply:
            if not reply.is_success:
                raise DeliveryError(f"the server answered {reply.status_code}", reply.status_code)
    except httpx.HTTPError as error:
        raise DeliveryError(f"the server {describe_failure(root_cause(error))}") from None
