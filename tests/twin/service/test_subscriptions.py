"""Each message counts once, on a broker that sends a copy for each filter that it matches."""

import itertools
import random
import re

import pytest
from paho.mqtt.client import topic_matches_sub
from support.live import counts, live
from support.servers import Mosquitto, MqttClient, eventually

from crowdtwin.twin.service.mqtt.sensors import disjoint


class Duplicating(Mosquitto):
    extra = "allow_duplicate_messages true\nlog_type all\n"


def counter(topic):
    return {"id": "door", "format": "generic", "paths": {"in": "in"}, "topic": topic, "door": "main"}


def room(topic, name="room"):
    return {"id": name, "format": "generic", "paths": {"count": "inside"}, "topic": topic, "zone": "annex"}


def await_broker(client):
    eventually(lambda: all(link["up"] for link in client.get("/api/links").json()[:2]))


def hall_after(peer, client, topic, marker):
    """The hall's count once a message for 3 people, and any copy of it, has been taken."""
    await_broker(client)
    peer.publish(topic, '{"in": 3}')
    peer.publish("crowdtwin/test/in/marker", f'{{"zone": "annex", "count": {marker}}}')
    eventually(lambda: counts(client)["annex"] == pytest.approx(marker, abs=0.5))
    return counts(client)["hall"]


def test_a_changed_topic_ends_the_old_subscription_across_restarts(tmp_path):
    with Duplicating(tmp_path) as broker, MqttClient(broker.port) as peer:
        for run, topic in enumerate(["a/door", "a/#", "a/+"], 1):
            with live(
                tmp_path, state=tmp_path / "state", mqtt=broker.settings, sources=[counter(topic)]
            ) as client:
                assert hall_after(peer, client, "a/door", run) == pytest.approx(3 * run, abs=0.5)


def test_overlapping_filters_count_a_message_once_and_go_eight_to_a_request(tmp_path):
    sources = [counter("a/+/in"), room("a/door/+"), *(room(f"b/{n}", f"room-{n}") for n in range(16))]
    with Duplicating(tmp_path) as broker, MqttClient(broker.port) as peer:
        with live(tmp_path, mqtt=broker.settings, sources=sources) as client:
            assert hall_after(peer, client, "a/door/in", 1) == pytest.approx(3, abs=0.5)
        requests = re.findall(
            r"Received SUBSCRIBE from crowdtwin/test/in\n(.*?)Sending SUBACK",
            (broker.folder / "log").read_text(),
            re.DOTALL,
        )
    assert [request.count("(QoS 1)") for request in requests] == [8, 8, 2]


def test_filters_are_joined_only_where_they_overlap():
    filters = ["a/#", "a/b", "a/+/c", "b/+", "b/#", "c/+", "c/d/e/#", "d/+/c", "d/b/+", "e/1", "e/2"]
    assert disjoint(filters) == ["a/#", "b/#", "c/+", "c/d/e/#", "d/+/+", "e/1", "e/2"]


def test_each_wanted_topic_matches_exactly_one_subscription():
    rng = random.Random(3)
    topics = ["/".join(("x", *rest)) for size in range(5) for rest in itertools.product("ab", repeat=size)]
    for _ in range(100):
        filters = [
            "/".join(["x", *rng.choices("ab+", k=rng.randrange(4)), *rng.choices("#", k=rng.random() < 0.2)])
            for _ in range(rng.randint(2, 5))
        ]
        subscribed = disjoint(filters)
        for topic in topics:
            if any(topic_matches_sub(one, topic) for one in filters):
                assert sum(topic_matches_sub(one, topic) for one in subscribed) == 1, (filters, topic)
