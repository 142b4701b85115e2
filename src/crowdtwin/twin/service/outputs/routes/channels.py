"""Where a route sends: each recipient of its Apprise addresses, or its webhook."""

from collections.abc import Sequence
from typing import Protocol

import msgspec

from crowdtwin.ingest.times import SECOND, TimeForm
from crowdtwin.twin.alerts.events import written
from crowdtwin.twin.service.links.credentials import for_webhook
from crowdtwin.twin.service.outputs.routes.messages import Attachment, RouteMessage
from crowdtwin.twin.service.outputs.routes.policy import Dispatch
from crowdtwin.twin.service.outputs.webhook import post_to_webhook
from crowdtwin.twin.site.settings.routes import RouteEntry
from crowdtwin.twin.site.settings.service import WebhookSettings
from crowdtwin.twin.site.site import Site


class Channel(Protocol):
    """The methods that send raise DeliveryError. Any thread may call them."""

    service: str  # the kind of server, which tells nothing of its address
    batch: int  # spooled items that it takes at once
    max_retry_delay: float  # s

    def encode(self, dispatch: Dispatch) -> bytes:
        """The item to spool."""

    def send_spooled(self, items: list[bytes]) -> None: ...

    def send_document(self, message: RouteMessage, attachment: Attachment | None) -> None: ...


class WebhookChannel:
    """Posts each event on its own, as the API gives it."""

    service = "webhook"
    batch = 1
    max_retry_delay = 2.0

    def __init__(self, site: Site, route: RouteEntry, settings: WebhookSettings) -> None:
        self._site = site
        variables = f"{route.variable}_URL", f"{route.variable}_TOKEN"
        self._url, self._credentials = for_webhook(settings, site.folder, *variables)

    def encode(self, dispatch: Dispatch) -> bytes:
        event = msgspec.to_builtins(written(dispatch.event, TimeForm(self._site.timezone)))
        if dispatch.unanswered_for is not None:
            event["unanswered_for"] = round(dispatch.unanswered_for / SECOND)
        return msgspec.json.encode(event)

    def send_spooled(self, items: list[bytes]) -> None:
        for item in items:
            post_to_webhook(self._url, self._credentials, item)

    def send_document(self, message: RouteMessage, attachment: Attachment | None) -> None:
        body = {
            "site": self._site.name,
            "title": message.title,
            "text": message.text,
            "attachment": attachment,
        }
        self.send_spooled([msgspec.json.encode(body)])


def channels_of(site: Site, route: RouteEntry) -> Sequence[Channel]:
    """Raises InputError, which quotes no address."""
    if route.webhook:
        return [WebhookChannel(site, route, route.webhook)]
    # Imported here, so that a site without such a route starts no slower.
    from crowdtwin.twin.service.outputs.routes.apprise_channel import apprise_channels

    return apprise_channels(site, route)
