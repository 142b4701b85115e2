import numpy as np
import pytest
from support.counters import DAY, HALL, HOUR, MINUTE, MONDAY, visitors
from support.sites import door_count, write_site

from crowdtwin.ingest.times import microseconds
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.site.reader import load_site

DAYS = 9
DOWN = MONDAY + (DAYS - 1) * DAY + 9 * HOUR
UP = DOWN + 6 * HOUR
MINUTES = np.array(visitors(DAYS, step=MINUTE))
TOTALS = np.column_stack([MINUTES[:, 0], MINUTES[:, 1:3].cumsum(axis=0), MINUTES[:, 3]])
# Every ten minutes, off the clock's own beat, with one in ten lost.
SENT = [row for row in TOTALS[6::10].tolist() if np.random.default_rng(int(row[0])).random() > 0.1]


def hear(engine, rows, received):
    for time, entered, left, _ in rows:
        engine.submit(door_count(time, "main", entered, left, running_total=True, received=received(time)))
    return engine.advance(microseconds(received(rows[-1][0])))


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    engine = Engine(load_site(write_site(tmp_path_factory.mktemp("shop"), **HALL)))
    hear(engine, [row for row in SENT if row[0] < DOWN], lambda time: time + 2)
    return lambda: Engine(engine.site, engine.memory())


def restarted(grown):
    engine = grown()
    engine.advance(microseconds(DOWN))
    return engine


@pytest.mark.parametrize("backlog", ["lost", "in order", "newest first", "stamped on arrival"])
def test_catching_up_after_six_hours_raises_no_crowd_alert(grown, backlog):
    engine = restarted(grown)
    events = engine.advance(microseconds(UP - 1))
    assert np.isnan(engine.snapshot().occupancy.value[0])
    held = [row for row in SENT if DOWN <= row[0] < UP]
    if backlog == "stamped on arrival":
        events += hear(engine, [[UP + n, *row[1:]] for n, row in enumerate(held)], lambda time: time)
    elif backlog != "lost":
        events += hear(engine, held if backlog == "in order" else held[::-1], lambda time: UP)
    later = [row for row in SENT if UP + MINUTE <= row[0] < UP + 2 * HOUR]
    events += hear(engine, later, lambda time: time + 2)
    assert [(event.kind, event.state) for event in events if event.state != "update"] == [
        ("sensor", "open"),
        ("sensor", "close"),
    ]
    assert engine.snapshot().occupancy.value[0] == pytest.approx(later[-1][3], abs=3)


def test_a_real_crowd_in_the_same_totals_does_raise_one(grown):
    rows = [[time, entered + 150 * (time > UP), *rest] for time, entered, *rest in SENT if time >= DOWN]
    assert "surge" in {event.kind for event in hear(restarted(grown), rows, lambda time: time + 2)}
