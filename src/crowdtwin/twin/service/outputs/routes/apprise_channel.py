"""Messages by email, ntfy, Teams, Slack, SMS and the other services of Apprise."""

import logging
import re
import threading
from collections.abc import Iterator
from copy import copy

import apprise
from apprise.attachment.memory import AttachMemory

from crowdtwin.base.records import from_json, to_json
from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.service.links.credentials import check_private
from crowdtwin.twin.service.links.secrets import read_tokens
from crowdtwin.twin.service.outputs.outbox import DeliveryError
from crowdtwin.twin.service.outputs.routes.messages import (
    Attachment,
    RouteMessage,
    alert_link,
    alert_message,
    digest,
)
from crowdtwin.twin.service.outputs.routes.policy import Dispatch
from crowdtwin.twin.site.settings.routes import RouteEntry
from crowdtwin.twin.site.site import Site

_MAX_RECIPIENTS = 20  # of one route; chosen

_TYPES = {
    "critical": apprise.NotifyType.FAILURE,
    "warning": apprise.NotifyType.WARNING,
    "info": apprise.NotifyType.INFO,
    "ended": apprise.NotifyType.SUCCESS,
}
# Chats act on these even in plain text: @everyone, Slack's <!channel> and <link|label>, and Teams' <at>.
_MARKUP = re.compile(r"(?<![\w.])@(?=\w)|<(?=[!@#]|at>|\w+:)", re.IGNORECASE)
_STATUS = re.compile(r"error=(\d{3})\b")


def _status_alone(record: logging.LogRecord) -> bool:
    """Cut a record down to the status that a server answered, and drop one without."""
    status = _STATUS.search(record.getMessage())
    record.msg = status and status[0]
    record.args = ()
    return status is not None


# Their logs quote addresses and parts of them.
logging.getLogger("apprise").addFilter(_status_alone)
logging.getLogger("apprise").propagate = False
logging.getLogger("urllib3").setLevel(logging.ERROR)


class AppriseChannel:
    """Sends all that has queued up as one message, so that neither an outage nor a flood fills a phone."""

    batch = 1000
    max_retry_delay = 60.0  # providers lock an account that keeps failing

    def __init__(self, site: Site, route: RouteEntry, plugin: apprise.NotifyBase) -> None:
        self.service = str(plugin.service_name)
        self._site = site
        self._link = route.link
        self._attaches = bool(plugin.attachment_support)
        self._apprise = apprise.Apprise(plugin)
        self._lock = threading.Lock()

    def encode(self, dispatch: Dispatch) -> bytes:
        return to_json(alert_message(self._site, dispatch))

    def send_spooled(self, items: list[bytes]) -> None:
        self.send_document(digest(self._site, [from_json(item, RouteMessage) for item in items]), None)

    def send_document(self, message: RouteMessage, attachment: Attachment | None) -> None:
        """A service that takes no files, such as SMS, gets the text alone."""
        link = self._link and alert_link(self._link, self._site, message.alert)
        attach = None
        if attachment and self._attaches:
            attach = AttachMemory(attachment.content, attachment.name, attachment.media_type)
        with self._lock:
            result = self._apprise.notify(
                title=_inert(message.title),
                body="\n".join(filter(None, [_inert(message.text), link])),
                notify_type=_TYPES[message.tone],
                body_format=apprise.NotifyFormat.TEXT,
                attach=attach,
            )
        with result:
            if not result:
                status = _STATUS.search(" ".join(entry.message for entry in result.logs()))
                outcome = f"answered {status[1]}" if status else "cannot be reached, or refused the message"
                raise DeliveryError(f"the {self.service} server {outcome}")


def apprise_channels(site: Site, route: RouteEntry) -> list[AppriseChannel]:
    """Raises InputError, which quotes no address."""
    variable = f"{route.variable}_URL"
    plugins = [
        plugin
        for number, url in enumerate(read_tokens(variable), 1)
        for plugin in _by_recipient(_plugin(url, f"address {number} of {variable}", route))
    ]
    if not plugins:
        raise InputError(
            f"route {route.id} has no address: set {variable} to an Apprise URL, or give `webhook`"
        )
    if len(plugins) > _MAX_RECIPIENTS:
        raise InputError(f"{variable} has over {_MAX_RECIPIENTS} recipients: use a group, or more routes")
    return [AppriseChannel(site, route, plugin) for plugin in plugins]


def _plugin(url: str, name: str, route: RouteEntry) -> apprise.NotifyBase:
    # A redirect would show the secret to another server.
    asset = apprise.AppriseAsset(
        app_id="crowdtwin", app_desc="crowdtwin", http_redirects=False, image_url_mask="", image_url_logo=""
    )
    plugin = apprise.Apprise.instantiate(url, asset=asset)
    if plugin is None:
        raise InputError(f"{name} is no address that Apprise can use: write it as in ntfys://HOST/TOPIC")
    if plugin.protocol and plugin.secure_protocol and plugin.host and not plugin.secure:
        host = getattr(plugin, "smtp_host", None) or plugin.host
        check_private(host, name, "use its scheme that ends in s", is_trusted=route.trusted_network)
    return plugin


def _by_recipient(plugin: apprise.NotifyBase) -> Iterator[apprise.NotifyBase]:
    """Apart, so that a retry for one who cannot be reached repeats nothing for the others."""
    targets = getattr(plugin, "targets", None)
    if not isinstance(targets, list) or len(targets) < 2:
        yield plugin
        return
    for target in targets:
        one = copy(plugin)
        one.targets = [target]  # type: ignore[attr-defined]
        yield one


def _inert(text: str) -> str:
    """An invisible character breaks each mention, and the text reads the same."""
    return _MARKUP.sub("\\g<0>\N{WORD JOINER}", text)
