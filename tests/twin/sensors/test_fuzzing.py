"""No payload may raise, stall, or get a personal detail past its adapter."""

import copy
import json
import random
import re

import pytest
from support.payloads import HALF_PAST_EIGHT, NAMES, PATHS, TOPICS, encoded, example, format_of
from support.sites import hall, write_site

from crowdtwin.ingest.registry import format_named, format_names, read_payload
from crowdtwin.ingest.sources.payload import JsonPaths, Payload
from crowdtwin.ingest.sources.readings import PositionUnit
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.sensors.discovery import Discovery
from crowdtwin.twin.sensors.routing import route_payload
from crowdtwin.twin.site.reader import load_site

PRIVATE = "Ada Lovelace"
ODD = [
    *(None, True, 0, -1, 7, 0.5, 1e11, 1e308, -1e308, 10**400, 2**64, [], {}, [[]], [None]),
    *("", "nan", "1e999", "\x00", "\ud800", "9" * 5000, PRIVATE),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59", "1970-01-01T00:00:01Z"),
]
LINES, AREAS = ["1", "DoorIn", "Threshold", "Main door"], ["0", "1", "2", "all", "lobby", "Vestibule"]
PLACING = {
    PositionUnit.METRES: {"place": {"x": 10, "y": 10}},
    PositionUnit.PIXELS: {
        "ground_points": [[0, 999, 5, 0], [1999, 999, 15, 0], [1500, 0, 15, 10], [500, 0, 5, 10]]
    },
    PositionUnit.FRACTIONS: {
        "ground_points": [[0, 1, 5, 0], [1, 1, 15, 0], [0.6, 0.5, 15, 10], [0.4, 0.5, 5, 10]]
    },
    None: {},
}


def slots(content):
    """Each container in `content`, with each of its keys."""
    keys = content if isinstance(content, dict) else range(len(content)) if isinstance(content, list) else ()
    for key in keys:
        yield content, key
        yield from slots(content[key])


def mutated(body, rng):
    if body[:1] == b"{" and rng.random() < 0.8:
        content = json.loads(body)
        for within, key in rng.sample(list(slots(content)), rng.randint(1, 2)):
            within[key] = copy.deepcopy(rng.choice(ODD))
        return encoded(content)
    if words := list(re.finditer(rb'(?<=[>"])[^<>"\s]+(?=[<"])|^\w+$', body)) if rng.random() < 0.6 else []:
        word = rng.choice(words)
        return body[: word.start()] + str(rng.choice(ODD)).encode(errors="replace") + body[word.end() :]
    cut = rng.randrange(len(body))
    return body[:cut] + rng.randbytes(rng.randrange(4)) + body[cut + rng.choice([0, 1, 9, 9999]) :]


def source_for(name, door):
    entry = {"id": name, "format": format_of(name), "silence": 600}
    if name in PATHS:
        paths = {{"entered": "in", "left": "out"}.get(k, k): v for k, v in vars(PATHS[name]).items() if v}
        entry["paths"] = paths
    entry |= {
        "doors": dict.fromkeys(LINES, door),
        "zones": dict.fromkeys(AREAS[: 1 + len(name) % 6], "left"),
    }
    return entry | PLACING[format_named(entry["format"]).POSITIONS]


# The long run's door is not drawn, or its time would go on simulating the crowds that it counts in.
@pytest.mark.parametrize(
    ("rounds", "door"), [(60, "west"), pytest.param(2000, "side", marks=pytest.mark.soak)]
)
def test_mutated_payloads_get_through_to_the_engine_or_are_refused(tmp_path, rounds, door):
    sources, doors = [source_for(name, door) for name in NAMES], [{"id": "side", "into": "right"}]
    site = load_site(write_site(tmp_path, hall(), sources=sources, doors=doors))
    engine, discovery = Engine(site), Discovery()
    rng, now, taken, refused = random.Random(6), HALF_PAST_EIGHT, 0, 0
    for _ in range(rounds):
        now += rng.choice([SECOND // 10, SECOND])
        for source in site.settings.sources:
            body, topic = mutated(example(source.id), rng), TOPICS.get(source.id, "")
            decoded = route_payload([source], body, received=now, timezone=site.timezone, topic=topic)
            discovery.update(topic or source.id, body)
            taken, refused = taken + len(decoded.observations), refused + len(decoded.rejections)
            for observation in decoded.observations:
                engine.submit(observation)
        engine.advance(now)
    Engine(site, engine.memory())
    assert all(one.received == one.counted + one.repeats + one.rejected for one in engine.snapshot().sources)
    assert discovery.site_lines()
    assert min(taken, refused) > rounds


@pytest.mark.parametrize("name", [name for name in NAMES if example(name)[:1] == b"{"])
def test_text_is_never_quoted_and_only_ids_and_names_of_places_are_kept(name):
    names = re.compile(
        r"(track_?|o|@Object|sensor|^)id|^(name|line|Rule|camera)$|geometry_(name|id)|serial|_sn|eui", re.I
    )
    content = json.loads(example(name))
    for within, key in list(slots(content)):
        before, within[key] = within[key], PRIVATE
        report = read_payload(
            format_of(name), Payload(encoded(content), TOPICS.get(name, ""), paths=PATHS.get(name))
        )
        within[key] = before
        assert PRIVATE not in repr(report.faults)
        is_a_zone = within is content.get("after", {}).get("entered_zones")
        assert PRIVATE not in repr(report.readings) or is_a_zone or names.search(key)


@pytest.mark.parametrize(
    "body",
    [
        b"[" * 10**6,
        b'{"a":' * 10**5 + b"1" + b"}" * 10**5,
        b"[" + b"{}," * 10**6 + b"{}]",
        b" " * 2**23,
        b"<EventNotificationAlert>" + b"<a>" * 3000 + b"</a>" * 3000 + b"</EventNotificationAlert>",
        b"<EventNotificationAlert" * 10**5,
        encoded({"logics_data": {"logics": [{"name": "a", "records": [{}] * 50_000}]}}),
    ],
    ids=["open", "deep", "long", "large", "deep XML", "unclosed XML", "many records"],
)
def test_payloads_past_the_limits_are_refused_in_few_words(body):
    for name in format_names():
        report = read_payload(name, Payload(body, paths=JsonPaths(each="@", count="@")))
        assert report.readings == ()
        assert 0 < len(set(report.faults)) < 3
