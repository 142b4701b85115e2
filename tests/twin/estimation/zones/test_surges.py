import numpy as np
import pytest
from support.counters import DAY, HALL, HOUR, MONDAY, entry, visitors
from support.sites import door_count, write_site

from crowdtwin.detectors.checks.surge import SurgeDetector
from crowdtwin.detectors.detector import DetectorContext, DetectorSettings
from crowdtwin.detectors.evidence import CountEvidence, Evidence, Excess, FalseAlert
from crowdtwin.detectors.findings import Kind
from crowdtwin.ingest.times import microseconds
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.situation import Mode, Schedule, SetMode

DAYS = 9
TODAY = MONDAY + (DAYS - 1) * DAY
ROWS = visitors(DAYS)


def alerts(engine, rows, *actions):
    for action in actions:
        engine.submit(action)
    for time, entered, left, _ in rows:
        engine.submit(door_count(time, "main", entered, left))
    events = engine.advance(microseconds(rows[-1][0]))
    return [event for event in events if event.kind is Kind.SURGE]


def with_crowd(rows, time, people=120):
    return [[at, entered + people * (at == time), left, there] for at, entered, left, there in rows]


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """Makes restarted twins that have seen eight days, one of them with a crowd at 10:00."""
    site = load_site(write_site(tmp_path_factory.mktemp("shop"), **HALL))
    engine = Engine(site)
    young = alerts(engine, with_crowd(ROWS[:-48], MONDAY + 2 * DAY + 10 * HOUR))
    assert not young
    assert not engine.snapshot().learning
    return lambda: Engine(site, engine.memory())


def test_a_young_twin_says_that_it_is_learning(tmp_path):
    engine = Engine(load_site(write_site(tmp_path, **HALL)))
    assert not alerts(engine, with_crowd(ROWS[:96], MONDAY + DAY + 10 * HOUR))
    assert engine.snapshot().learning


def test_an_ordinary_day_is_no_surge(grown):
    assert not alerts(grown(), ROWS[-48:])


def test_a_crowd_is_one_alert_that_closes(grown):
    opened, *_, closed = alerts(grown(), with_crowd(ROWS[-48:], TODAY + 10 * HOUR))
    assert (opened.time, opened.zone, opened.id) == (microseconds(TODAY + 10 * HOUR), "hall", closed.id)
    assert (closed.state, opened.evidence[0].observed > 3 * opened.evidence[0].predicted) == ("close", True)


@pytest.mark.parametrize(
    "told",
    [
        Schedule(
            received=microseconds(TODAY), entries=(entry(TODAY + 10 * HOUR, TODAY + 11 * HOUR, zone="hall"),)
        ),
        SetMode(received=microseconds(TODAY + 9 * HOUR), mode=Mode.EVENT),
    ],
    ids=["schedule", "mode"],
)
def test_what_was_told_is_no_surge(grown, told):
    assert not alerts(grown(), with_crowd(ROWS[-48:], TODAY + 10 * HOUR), told)


def test_a_backlog_is_no_surge(grown):
    before = ROWS[-48:-26]
    lost = np.array(ROWS[-26:-6])
    after = ROWS[-6:]
    assert not alerts(grown(), [*before, [lost[-1, 0], *lost[:, 1:].sum(axis=0)], *after])


def test_a_stuck_counter_is_no_surge(grown):
    stuck = ROWS[-22]
    assert not alerts(grown(), [row if row[0] < stuck[0] else [row[0], *stuck[1:]] for row in ROWS[-48:]])


def test_wild_counts_raise_the_threshold_until_the_budget_holds():
    detector = SurgeDetector(DetectorContext(settings=DetectorSettings(), timezone=None, simulator=None), {})
    chance = np.random.default_rng(0)
    opened = []
    was_open = False
    for hour in range(80 * 24):
        excess = Excess(
            door="main", zone=None, observed=99, baseline=9, minutes=30, deviations=chance.exponential(2)
        )
        counts = CountEvidence(excesses=(excess,) * (hour % 4 == 0), watched=2)
        found = detector.assess(
            Evidence(time=microseconds(hour * HOUR), tracked=None, zones=None, counts=counts)
        )
        opened += [hour] * (bool(found.findings) and not was_open)
        was_open = bool(found.findings)
    assert 0.3 < sum(hour >= 20 * 24 for hour in opened) / 60 <= 0.55


def test_a_surge_marked_false_raises_the_bar_at_its_door_within_bounds():
    def alerts_for(door, observed, deviations):
        context = DetectorContext(settings=DetectorSettings(), timezone=None, simulator=None)
        excess = Excess(
            door=door, zone=None, observed=observed, baseline=9, minutes=30, deviations=deviations
        )
        evidence = Evidence(
            time=0,
            tracked=None,
            zones=None,
            counts=CountEvidence(excesses=(excess,), watched=2),
            false_alerts=(FalseAlert("surge", None, 0, 50, door="main"),),
        )
        return len(SurgeDetector(context, {}).assess(evidence).findings)

    assert alerts_for("main", 60, 4) == 0
    assert alerts_for("side", 60, 4) == 1
    assert alerts_for("main", 66, 4) == 1
    assert alerts_for("main", 60, 6.5) == 1  # twice the threshold of 2.94


@pytest.mark.parametrize("restarts", [False, True])
def test_crossings_that_a_broker_kept_for_a_stopped_twin_are_no_surge(tmp_path, restarts):
    """A gate that reports each person, without a time. Within one run, such a lump is a crowd."""
    site = load_site(write_site(tmp_path, **HALL))
    chance = np.random.default_rng(0)
    engine = Engine(site)
    noon = TODAY + 12 * HOUR
    usual = MONDAY + np.repeat(range(DAYS), 30) * DAY + chance.uniform(9, 15, 30 * DAYS) * HOUR
    alerts(engine, [(time, 1, 0, None) for time in np.sort(usual[usual < noon - HOUR])])
    engine = Engine(site, engine.memory()) if restarts else engine
    lump = [(noon + 60 + number / 100, 1, 0, None) for number in range(80)]
    assert bool(alerts(engine, [*lump, (noon + HOUR / 2, 0, 1, None)])) != restarts
