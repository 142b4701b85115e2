"""Keep a broker's retained messages equal to the twin's state."""

import threading
from collections.abc import Callable, Mapping, Sequence

from paho.mqtt.client import MQTTMessage, topic_matches_sub


class Retained:
    """Owns every topic under its filters, so it also clears what an earlier run left behind."""

    def __init__(self, filters: Sequence[str], publish: Callable[[str, bytes], object]) -> None:
        self.filters, self._publish = filters, publish
        self._lock = threading.Lock()
        self._held: dict[str, bytes] = {}  # by the broker, as far as is known

    def forget(self) -> None:
        """Call on every connect: the broker may have lost its messages."""
        with self._lock:
            self._held = {}

    def notice(self, message: MQTTMessage) -> None:
        """Learn what the broker holds, from what it sends to a subscription to the filters."""
        is_ours = any(topic_matches_sub(pattern, message.topic) for pattern in self.filters)
        if is_ours and message.retain and message.payload:
            with self._lock:
                self._held.setdefault(message.topic, bytes(message.payload))

    def match(self, wanted: Mapping[str, bytes]) -> None:
        with self._lock:
            held, self._held = self._held, dict(wanted)
        for topic, payload in {**dict.fromkeys(held, b""), **wanted}.items():
            if held.get(topic) != payload:
                self._publish(topic, payload)  # an empty one clears the topic
