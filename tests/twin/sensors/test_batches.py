"""The same rows give the same twin, however they are cut into observations, messages and advances."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from support.counters import DAY, MINUTE, MONDAY, Building
from support.sites import door_count, write_site

from crowdtwin.ingest.observations import DoorCounts, ZoneLevels
from crowdtwin.ingest.times import microseconds
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.site.reader import load_site

ROOMS = ("hall", "cafe", "office")
DOORS = {"main": ("hall", None), "side": ("hall", None), "inner": ("cafe", "hall"), "staff": ("office", None)}
STEP = 20 * MINUTE


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    doors = [
        {"id": door, "into": into} | ({"from": outer} if outer else {})
        for door, (into, outer) in DOORS.items()
    ]
    zones = [{"id": room, "capacity": 25} for room in ROOMS]
    return load_site(write_site(tmp_path_factory.mktemp("site"), zones=zones, doors=doors))


def days_of_rows(seed, days=3):
    """An observation for each time, with spikes, gaps, repeats, an unknown door, totals or a slow clock."""
    random = np.random.default_rng(seed)
    names = np.array([*DOORS, "attic"])
    times = np.arange(MONDAY, MONDAY + days * DAY, STEP)
    busy = np.sin((times % DAY / 3600 - 7) * np.pi / 12).clip(min=0)
    entered = random.poisson(8 * busy[:, None], (len(times), len(names)))
    people = np.stack([entered, random.binomial(np.roll(entered, 3, axis=0), 0.95)]).astype(float)
    people[random.random(people.shape) < 0.004] = 65535
    is_sent = random.random(entered.shape) > 0.02
    is_sent[random.integers(80, 120) :][:20, random.integers(len(DOORS))] = False
    are_totals = seed % 2 == 0
    people = people.cumsum(axis=1) if are_totals else people
    for step, time in enumerate(times.tolist()):
        rows = np.flatnonzero(is_sent[step])
        stamp = {"time": microseconds(time), "received": microseconds(time + 400 * (seed % 3 == 0))}
        counts = DoorCounts(
            source="doors",
            **stamp,
            doors=names[rows],
            entered=people[0, step, rows],
            left=people[1, step, rows],
            running_total=are_totals,
        )
        yield counts
        if random.random() < 0.05:
            yield replace(counts, received=counts.received + microseconds(20))
        if random.random() < 0.03:
            stamp["received"] += microseconds(60)
            levels = random.poisson(20 * busy[step], len(ROOMS)).astype(float)
            yield ZoneLevels(source="levels", **stamp, zones=np.array(ROOMS), counts=levels)


def cut(observation, random):
    columns = {name: column for name, column in vars(observation).items() if isinstance(column, np.ndarray)}
    rows = len(next(iter(columns.values())))
    edges = [0, *np.flatnonzero(random.random(rows - 1) < 0.6) + 1, rows]
    return [
        replace(observation, **{name: column[first:last] for name, column in columns.items()})
        for first, last in pairwise(edges)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_an_engine_does_not_mind_how_rows_are_cut_or_when_it_is_advanced(site, seed):
    random = np.random.default_rng(seed)
    observations = list(days_of_rows(seed))
    whole = Engine(site)
    pieces = Engine(site)
    events = []
    for observation in observations:
        whole.submit(observation)
        for piece in cut(observation, random):
            pieces.submit(piece)
        if random.random() < 0.5:
            events += pieces.advance(observation.received)
    end = observations[-1].received
    assert {event.kind for event in events} >= {"capacity", "sensor"}
    assert events + pieces.advance(end) == whole.advance(end)
    np.testing.assert_equal(pieces.memory().sections, whole.memory().sections)


@pytest.mark.parametrize("seed", range(3, 6))
def test_a_batch_gives_what_its_rows_give_in_smaller_messages(site, tmp_path, seed):
    random = np.random.default_rng(seed)
    whole = Building(tmp_path, site=site)
    pieces = Building(tmp_path, site=site)
    for observation in days_of_rows(seed):
        whole.feed(observation)
        pieces.feed_at_once(*cut(observation, random))
        np.testing.assert_equal(vars(pieces.figures), vars(whole.figures))
        assert pieces.faults == whole.faults
    np.testing.assert_equal(pieces.memory(), whole.memory())


def test_a_flood_of_counts_loses_nobody_and_delays_an_alert_by_a_hundredth_of_a_second_at_most(site):
    engine = Engine(site)
    times = MONDAY + np.arange(1000) / 10_000
    people = [0] * 900 + [1] * 100
    for time, entered in zip(times, people, strict=True):
        engine.submit(door_count(time, "staff", entered, 0))
    first, *_ = engine.advance(microseconds(MONDAY + 1))
    assert engine.occupancy().value[ROOMS.index("office")] == 100
    assert first.kind == "capacity"
    assert 0 <= first.time - microseconds(times[925]) <= 10_000  # the 26th person
