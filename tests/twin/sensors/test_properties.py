"""Drawn buildings behind drawn counters and faults: the rows balance, and nobody is lost or doubled."""

import json
import random
from collections import Counter
from dataclasses import dataclass
from datetime import UTC
from itertools import pairwise

import numpy as np
import pytest
from support.counters import DAY, HOUR, MINUTE, MONDAY
from support.sites import write_site

from crowdtwin.ingest.messages import decode_message
from crowdtwin.ingest.times import microseconds
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.counts import Increments

DOORS = ("main", "side")
IN, OUT = (1, 0), (0, 1)


def crossings(rng):
    """A day's times and directions, by shift workers, residents and an event's audience."""
    visits = []
    for start in rng.sample([1, 6, 14], rng.randint(0, 2)):
        visits += [(rng.gauss(start, 0.1), rng.gauss(start + 8, 0.05)) for _ in range(rng.randint(10, 40))]
    for _ in range(rng.randint(5, 25)):  # out by day, home at night
        visits.append((rng.uniform(15, 22), rng.uniform(6, 10)))
    if rng.random() < 0.5:  # the audience leaves several to a second
        visits += [(rng.uniform(18, 19), rng.uniform(21, 21.01)) for _ in range(rng.randint(30, 90))]
    pairs = [((came * HOUR, IN), (went * HOUR, OUT)) for came, went in visits]
    return sorted((MONDAY + time, way) for pair in pairs for time, way in pair)


@dataclass
class Message:
    time: float  # true
    row: dict
    is_needed: bool = False  # without it, or with it out of order, totals lose people


def each_crossing(rng, passed):
    digits, is_numbered = rng.choice([0, 3]), rng.random() < 0.5
    reboot = rng.randrange(10, 200)
    for number, (time, (entered, left)) in enumerate(passed):
        sequence = {"sequence": number % reboot + 1} if is_numbered else {}
        yield Message(round(time, digits), {"in": entered, "out": left, **sequence})


def intervals(rng, passed):
    period, is_stated = rng.choice([10 * MINUTE, 15 * MINUTE]), rng.random() < 0.5
    for end in range(MONDAY, MONDAY + DAY + 1, period):
        entered, left = (
            sum(end - period < time <= end for time, w in passed if w == way) for way in (IN, OUT)
        )
        yield Message(end, {"in": entered, "out": left} | ({"start": end - period} if is_stated else {}))


def totals(rng, passed):
    """They wrap soon after the start, or are reset once, from a value that is clear of a small one."""
    modulus = rng.choice([10_000, 2**16, 2**32])
    reports = list(intervals(rng, passed))
    reset = rng.choice([None, rng.randrange(2, len(reports) - 1)])
    total = np.array([rng.randrange(1000, 3000) if reset else modulus - rng.randrange(1, 40) for _ in "io"])
    for number, report in enumerate(reports):
        total = (total * (number != reset) + (report.row["in"], report.row["out"])) % modulus
        row = {"in": int(total[0]), "out": int(total[1]), "running_total": True}
        is_near_reset = reset is not None and -3 <= number - reset <= 0
        yield Message(report.time, row, is_near_reset or number in (0, len(reports) - 1))


def deliveries(rng, messages):
    """When each row arrives, and the messages that never do."""
    loss, repeats, delays = (rng.choice([0, 0.1]) for _ in range(3))
    # A counter needs a few reports to show that its clock has stepped, so a reset is kept clear of that.
    stepped_at = MONDAY + rng.uniform(2, 14) * HOUR
    is_clear = not any(m.is_needed and -HOUR < m.time - stepped_at < 4 * HOUR for m in messages)
    step = rng.choice([0, 0, HOUR, -HOUR - 7, -MONDAY + 11]) * is_clear
    sent, lost, lags = [], [], {}
    for message in messages:
        shift = step * (message.time > stepped_at)
        row = message.row | {"time": message.time + shift}
        row |= {"start": row["start"] + shift} if "start" in row else {}
        if rng.random() < loss and not message.is_needed:
            lost.append(message)
            continue
        is_late = rng.random() < delays and not message.is_needed
        lag = lags.setdefault(message.time, rng.uniform(MINUTE, 25 * MINUTE) if is_late else 0.6)
        sent.append((message.time + lag + len(sent) * 1e-5, row))
        if rng.random() < repeats:
            sent.append((message.time + lag + rng.uniform(3, 20), row))
    return sent, lost


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    doors = [{"id": door, "into": "hall"} for door in DOORS]
    return load_site(write_site(tmp_path_factory.mktemp("site"), zones=[{"id": "hall"}], doors=doors))


@pytest.mark.parametrize(
    "seed", [*range(20), *(pytest.param(n, marks=pytest.mark.soak) for n in range(20, 300))]
)
def test_rows_balance_and_counts_are_exact(site, seed):
    rng = random.Random(seed)
    counters = {f"counter {number}": rng.choice(DOORS) for number in range(rng.randint(1, 4))}
    passed = {name: [] for name in counters}
    for crossing in crossings(rng):
        passed[rng.choice(list(counters))].append(crossing)
    arrivals, expected, unreadable = [], Counter(), Counter()
    for name, door in counters.items():
        kind = rng.choice([each_crossing, intervals, totals])
        sent, lost = deliveries(rng, list(kind(rng, passed[name])))
        arrivals += [(time, name, row | {"door": door}) for time, row in sent]
        expected.update((name, "in" if way == IN else "out") for _, way in passed[name])
        for message in lost if kind is not totals else ():
            expected.subtract({(name, way): message.row[way] for way in ("in", "out")})
        for row in ({"door": door, "in": "n/a", "out": 0}, {"door": "attic", "in": 1, "out": 0}):
            arrivals.append((MONDAY + rng.uniform(0, DAY), name, row))
            unreadable[name] += 1
    arrivals.sort(key=lambda arrival: arrival[0])

    counted, rows = Counter(), Counter()
    cuts = [0, *sorted(rng.sample(range(len(arrivals)), 3)), len(arrivals)]
    memory = None
    for first, last in pairwise(cuts):
        engine = Engine(site, memory)
        watch(engine, counted)
        for seconds, name, row in arrivals[first:last]:
            now = microseconds(seconds)
            decoded = decode_message(json.dumps(row).encode(), source=name, received=now, timezone=UTC)
            for item in (*decoded.observations, *decoded.rejections):
                engine.submit(item)
            engine.advance(now)
        for source in engine.snapshot().sources if last > first else ():
            assert source.received == source.counted + source.repeats + source.rejected
            rows.update({(source.id, "received"): source.received, (source.id, "rejected"): source.rejected})
        memory = engine.memory()

    assert +counted == +expected
    assert {name: rows[name, "received"] for name in counters} == Counter(name for _, name, _ in arrivals)
    assert {name: rows[name, "rejected"] for name in counters} == unreadable


def watch(engine, counted):
    """Add up the increments that the engine's estimators are given."""
    take = engine.sensors.take

    def noted(observations):
        increments = take(observations)
        for one in (one for rows in increments if isinstance(rows, Increments) for one in rows):
            assert one.start <= one.end <= one.received
            counted.update({(one.source, "in"): one.people[0], (one.source, "out"): one.people[1]})
        return increments

    engine.sensors.take = noted
