"""A connection to the broker that reconnects and subscribes again by itself."""

import socket
import sys
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from crowdtwin.base.records import packed, unpacked
from crowdtwin.twin.service.links.credentials import for_broker
from crowdtwin.twin.service.links.health import LinkMonitor
from crowdtwin.twin.service.links.tls import describe_failure
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.settings.service import MqttSettings
from crowdtwin.twin.state.memory import Memory

_SECTION = "subscriptions"
_COMMIT_TIMEOUT = 5.0  # s; chosen, well within the connection's keep-alive

# Chosen values.
_KEEPALIVE = 15  # s; the broker publishes the last will after one and a half of these
_MAX_RETRY_DELAY = 4  # s
_DRAIN_TIMEOUT = 3.0  # s for accepted messages to become durable
_MAX_FILTERS = 8  # in one SUBSCRIBE or UNSUBSCRIBE: the limit of AWS IoT Core
IsDurable = Callable[[], bool]  # whether a message that was taken may be acknowledged yet


class SubscriptionLog:
    """The topic filters that the broker may hold for the twin.

    A persistent session keeps its subscriptions until they are ended, and MQTT has no way to list them. One
    left over from an earlier site file would bring a second copy of each message that it matches. So a
    filter is stored before it is subscribed to, and dropped once the broker has confirmed its end.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._filters: set[str] = set()

    def load_state(self, memory: Memory) -> None:
        if stored := memory.section(_SECTION):
            self._filters = set(unpacked(stored["filters"], list[str]))

    def replace(self, wanted: Collection[str]) -> list[str]:
        """Store the filters that are about to be subscribed to. Returns the others, which must be ended."""
        if not self._filters.issuperset(wanted):
            self._filters.update(wanted)
            self._store.writer.await_commit(self._save(), _COMMIT_TIMEOUT)
        return sorted(self._filters.difference(wanted))

    def forget(self, ended: Collection[str]) -> None:
        self._filters.difference_update(ended)
        self._save()

    def _save(self) -> int:
        return self._store.journal.save_section(_SECTION, {"filters": packed(sorted(self._filters))})


class MqttConnection(Client):
    """Subscribes on every connect, and sends small packets at once. TLS files are relative to `folder`.

    A message for which `receive` returns a test is acknowledged by the first `acknowledge` that it passes.
    With a `session`, the broker keeps subscriptions and messages while the client is away.
    """

    def __init__(
        self,
        settings: MqttSettings,
        workers: Workers,
        *,
        folder: Path,
        name: str,
        client_id: str,
        subscriptions: Sequence[str],
        receive: Callable[[MQTTMessage], IsDurable | None],
        on_connected: Callable[[], None] = lambda: None,
        on_loss: Callable[[], None] = lambda: None,
        on_new_session: Callable[[], None] = lambda: None,
        session: SubscriptionLog | None = None,
    ) -> None:
        super().__init__(
            CallbackAPIVersion.VERSION2, client_id, clean_session=session is None, manual_ack=True
        )
        self.link = LinkMonitor(name)
        self.tried = threading.Event()  # set once it is subscribed, or has failed to connect
        self._settings = settings
        self._workers = workers
        self._subscriptions = subscriptions
        self._receive = receive
        self._on_connected = on_connected
        self._session = session
        self._unanswered: dict[int | None, Sequence[str]] = {}  # the filters of each request, by packet id
        self._refused: list[str] = []
        self._receiving = threading.Lock()
        self._is_leaving = False
        self._on_loss = on_loss
        self._on_new_session = on_new_session
        self._unacknowledged: deque[tuple[int, IsDurable | None]] = deque()  # by packet id, in order
        self._acknowledging = threading.Condition()
        credentials = for_broker(settings, folder)
        if settings.username:
            self.username_pw_set(settings.username, credentials.secret)
        if credentials.tls:
            self.tls_set_context(credentials.tls)
        self.reconnect_delay_set(1, _MAX_RETRY_DELAY)
        self.on_socket_open = self._opened
        self.on_connect = self._connected
        self.on_subscribe = self._subscribed
        self.on_unsubscribe = self._unsubscribed
        self.on_connect_fail = lambda *_: self._failed(describe_failure(sys.exception()))
        self.on_disconnect = self._disconnected
        self.on_message = self._received

    @contextmanager
    def running(self) -> Iterator[None]:
        self.connect_async(*self._settings.address, _KEEPALIVE)
        self.loop_start()
        try:
            yield
        finally:
            self._is_leaving = True
            with self._receiving, self._acknowledging:
                self._acknowledging.wait_for(lambda: not self._unacknowledged, _DRAIN_TIMEOUT)
            self.disconnect()
            self.loop_stop()

    def acknowledge(self) -> None:
        """Any thread may call this. MQTT wants acknowledgements in the order of the messages."""
        with self._acknowledging:
            waiting = self._unacknowledged
            while waiting and ((is_durable := waiting[0][1]) is None or is_durable()):
                self.ack(waiting.popleft()[0], 1)
            self._acknowledging.notify_all()

    def loop_forever(self, timeout: float = 1.0, retry_first_connection: bool = False) -> MQTTErrorCode:
        """The body of paho's thread, which would otherwise die unnoticed."""
        with self._workers.watching(self.link.health.name):
            return super().loop_forever(timeout, retry_first_connection)
        return MQTTErrorCode.MQTT_ERR_UNKNOWN

    def _opened(self, _client: Client, _data: object, stream: Any) -> None:
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

    def _connected(
        self, _client: Client, _data: object, flags: ConnectFlags, reason: ReasonCode, _: object
    ) -> None:
        if reason.is_failure:
            self._failed(f"refused the connection: {reason}")
            return
        if not flags.session_present:
            self._on_new_session()
        self._on_connected()
        obsolete = self._session.replace(self._subscriptions) if self._session else []
        self._unanswered = {}
        self._refused = []
        # New filters first: a message between the two is then a repeat, and not lost.
        for filters in _batches(self._subscriptions):
            self._unanswered[self.subscribe([(one, 1) for one in filters])[1]] = filters
        for filters in _batches(obsolete):
            self._unanswered[self.unsubscribe(list(filters))[1]] = filters

    def _subscribed(
        self, _client: Client, _data: object, packet: int, reasons: list[ReasonCode], _: object
    ) -> None:
        filters = self._unanswered.pop(packet, ())
        self._refused += [one for one, reason in zip(filters, reasons, strict=False) if reason.is_failure]
        self._report_if_answered()

    def _unsubscribed(self, _client: Client, _data: object, packet: int, _reasons: object, _: object) -> None:
        if self._session:
            self._session.forget(self._unanswered.pop(packet, ()))
        self._report_if_answered()

    def _report_if_answered(self) -> None:
        if self._unanswered:
            return
        if self._refused:
            self._failed(f"refused a subscription to {' and '.join(self._refused)}")
        else:
            self.link.mark_up()
            self.tried.set()

    def _received(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        with self._receiving:
            if self._is_leaving:
                return
            is_durable = self._receive(message)
            if message.qos:
                self._unacknowledged.append((message.mid, is_durable))
                self.acknowledge()

    def _disconnected(
        self, _client: Client, _data: object, _flags: object, reason: ReasonCode, _: object
    ) -> None:
        with self._acknowledging:  # the broker will send these again
            self._unacknowledged.clear()
            self._acknowledging.notify_all()
        self._on_loss()
        if reason.is_failure and self.link.health.up is not False:
            # A broker that wants TLS, or a client certificate, may hang up without saying why.
            hint = "" if self.link.health.up else ": it may want TLS, or another client certificate"
            self._failed(f"dropped the connection{hint}")

    def _failed(self, problem: str) -> None:
        host, port = self._settings.address
        self.link.mark_down(f"the broker at {host}:{port} {problem}")
        self.tried.set()


def _batches(filters: Sequence[str]) -> Iterator[Sequence[str]]:
    return (filters[first : first + _MAX_FILTERS] for first in range(0, len(filters), _MAX_FILTERS))
