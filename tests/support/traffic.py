"""Counters and an operator who keep a twin busy, and note what it has acknowledged."""

import itertools
import json
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

import httpx
from support.harness import SITE, lasting_client, repeating
from support.live import counts
from support.servers import eventually

# Each way to send has a room of its own, into which it counts one person a message.
BY_HTTP = ("keyed", "timed", "pushed")
UNTIMED = ("bare", "vendor")  # by MQTT, the same bytes every time
ROOMS = (*BY_HTTP, *UNTIMED, "totals", "increments")
_BACKLOG_TIMEOUT = 300  # s

SITE_KEYS = {
    "zones": [*({"id": room} for room in ROOMS), {"id": "stage", "capacity": 100}],
    "doors": [{"id": f"{room} door", "into": room} for room in ROOMS],
    "sources": [
        {"id": "pushed", "format": "generic", "paths": {"in": "n", "time": "at"}, "door": "pushed door"},
        {"id": "vendor", "format": "generic", "paths": {"in": "@"}, "door": "vendor door", "topic": "gate"},
    ],
}


def _one(room, **more):
    return {"door": f"{room} door", "in": 1, "out": 0, **more}


class Traffic(ExitStack):
    """HTTP senders repeat a message until it is acknowledged. MQTT senders leave that to their client."""

    def __init__(self, harness, rest):
        super().__init__()
        self._twin, self._rest = harness.twin, rest
        self.sent, self.tests_acknowledged = dict.fromkeys(ROOMS, 0), set()
        self.increments_taken_at = []  # by the broker
        self._numbers, self._untimed, self._is_over = itertools.count(), threading.Lock(), False
        self._sensor = self.enter_context(lasting_client(harness.broker, "counters"))
        self._sensor.on_publish = self._note_taken
        self._increments = set()

    @contextmanager
    def flowing(self):
        self._send_total()  # the baseline
        eventually(lambda: counts(self._twin.client)["totals"] == 0)
        with ExitStack() as parts:
            for step in (self._keyed, self._timed, self._pushed, self._publish):
                parts.enter_context(repeating(step, self._rest))
            parts.enter_context(repeating(self._operate, 10 * self._rest))
            parts.push(lambda error, *_: setattr(self, "_is_over", error is not None))
            yield

    @contextmanager
    def without_untimed(self):
        """Hold back the messages that a broker cannot be killed under, once all of them are counted."""
        with self._untimed:
            eventually(lambda: self.missing(UNTIMED) == dict.fromkeys(UNTIMED, 0), _BACKLOG_TIMEOUT)
            yield

    def missing(self, rooms=ROOMS):
        """People sent and not counted; negative if some were counted twice."""
        counted = counts(self._twin.client)
        return {room: self.sent[room] - (counted[room] or 0) for room in rooms}

    def settle(self):
        """Wait until all that the broker still has is in."""
        self.sent["totals"] += 1
        self._send_total()
        eventually(lambda: self.missing()["totals"] <= 0, _BACKLOG_TIMEOUT)

    def _insist(self, room, path, body, **options):
        while not (self._twin.post(path, body, **options) or self._is_over):
            time.sleep(0.1)
        self.sent[room] += 1

    def _keyed(self):
        self._insist("keyed", "observations", _one("keyed"), headers={"Idempotency-Key": str(time.time())})

    def _timed(self):
        self._insist("timed", "observations", _one("timed", time=time.time()))

    def _pushed(self):
        self._insist("pushed", "push/pushed", {"n": 1, "at": time.time()})

    def _publish(self):
        for room in ("totals", "increments"):
            self.sent[room] += 1
        self._send_total()
        self._increments.add(self._send(_one("increments", time=time.time())).mid)
        if self._untimed.acquire(blocking=False):
            self._send(_one("bare"))
            self._sensor.publish("gate", "1", qos=1)
            for room in UNTIMED:
                self.sent[room] += 1
            self._untimed.release()

    def _send_total(self):
        self._send(_one("totals", time=time.time(), running_total=True) | {"in": self.sent["totals"]})

    def _send(self, row):
        return self._sensor.publish(f"{SITE}/in/counters", json.dumps(row), qos=1)

    def _note_taken(self, _client, _data, packet, *_):
        if packet in self._increments:
            self.increments_taken_at.append(time.time())

    def _operate(self):
        """Open a test alert, and take each earlier one a step further."""
        twin, by = self._twin, f"operator {next(self._numbers)}"
        twin.post("observations", {"zone": "stage", "count": 150})
        with suppress(httpx.HTTPError):
            for alert in twin.get("alerts"):
                if not alert["acknowledged"] or alert["test"]:
                    action = "mark-false" if alert["acknowledged"] else "acknowledge"
                    twin.post(f"actions/{action}", {"alert": alert["id"]})
        if twin.post("actions/test-alert", {"by": by}):
            self.tests_acknowledged.add(by)

    def end_tests(self):
        for alert in self._twin.get("alerts"):
            action = "mark-false" if alert["test"] else "acknowledge"
            assert self._twin.post(f"actions/{action}", {"alert": alert["id"]})
