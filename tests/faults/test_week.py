"""Replay days of counts and tracks through the whole service, on a clock that the test moves."""

import gc
import sys
import threading
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from support.counters import DAY, HOUR, MINUTE, visitors
from support.harness import megabytes
from support.live import counts, live
from support.walkers import FRAME_GAP, Walkers

from crowdtwin.twin.service.runtime import checkpointer, clock

BERLIN = ZoneInfo("Europe/Berlin")
SPRING, AUTUMN = datetime(2026, 3, 29, tzinfo=BERLIN), datetime(2026, 10, 25, tzinfo=BERLIN)  # changes
SET_BACK = 3 * MINUTE  # the system's clock, for an hour


class Time:
    """True seconds since the epoch, and the system's two clocks."""

    def __init__(self, now):
        self.now, self.error = now, 0

    def install(self, monkeypatch):
        monkeypatch.setattr(clock, "system_time", lambda: round((self.now + self.error) * 1e6))
        monkeypatch.setattr(clock, "uptime", lambda: round(self.now * 1e6))


def engine_seconds():
    (engine,) = (thread for thread in threading.enumerate() if thread.name == "engine")
    return time.clock_gettime(time.pthread_getcpuclockid(engine.ident))


def film(client, moment, walkers, seconds):
    """The camera then falls silent until the next day, which is an alert."""
    start = moment.now - walkers.elapsed
    for _ in range(round(seconds / FRAME_GAP)):
        moment.now += FRAME_GAP
        client.post("/api/observations?source=camera", content=walkers.frame(start))
        client.get("/api/situation")  # so that the engine keeps up with the clock


@pytest.mark.parametrize(
    ("change", "days", "step", "people"),
    [
        pytest.param(AUTUMN, 1, 10 * MINUTE, 0, id="a day"),
        pytest.param(SPRING, 7, 5 * MINUTE, 30, id="a week in spring", marks=pytest.mark.soak),
        pytest.param(AUTUMN, 7, 5 * MINUTE, 30, id="a week in autumn", marks=pytest.mark.soak),
    ],
)
def test_clock_changes_lose_nobody_and_nothing_grows(tmp_path, monkeypatch, change, days, step, people):
    start, rows = change.timestamp() - days // 2 * DAY, np.array(visitors(days, step=step))
    moment, walkers = Time(start), Walkers(people) if people else None
    moment.install(monkeypatch)
    monkeypatch.setattr(checkpointer, "SAMPLE_INTERVAL", 0.05)
    monkeypatch.setattr(checkpointer, "SAVE_INTERVAL", 2)
    keys = {"zones": [{"id": "shop"}], "doors": [{"id": "main", "into": "shop"}], "timezone": BERLIN.key}
    errors, daily = [], []
    with live(tmp_path, walkers and walkers.plan(), state=tmp_path, **keys) as client:
        for number, (_, entered, left, present) in enumerate(rows.tolist(), 1):
            elapsed = number * step
            moment.now, moment.error = start + elapsed, -SET_BACK * (elapsed % (2 * DAY) // HOUR == 12)
            # Local time without an offset, so that an hour comes twice or not at all.
            stamp = datetime.fromtimestamp(moment.now, BERLIN).replace(tzinfo=None).isoformat()
            row = {"time": stamp, "door": "main", "in": entered, "out": left}
            assert client.post("/api/observations", json=row).json()["accepted"] == 1
            errors.append(abs(counts(client)["shop"] - present))
            if walkers and elapsed % DAY == 15 * HOUR:
                film(client, moment, walkers, MINUTE)
            if elapsed % DAY == 0:
                gc.collect()
                daily.append((megabytes(), sys.getallocatedblocks(), engine_seconds()))
        incidents = client.get("/api/alerts/history").json()
        past = client.get("/api/history", params={"zone": "shop", "from": start, "step": HOUR}).json()

    memory, objects, seconds = np.transpose(daily)
    seconds = np.diff(seconds, prepend=0)
    print(f"\nMB by day: {memory.round()}\nthe engine's processor seconds by day: {seconds.round(2)}")
    assert max(errors) <= 1
    silences = ["camera has fallen silent"] * days if people else []
    assert [one["message"].partition(",")[0] for one in incidents] == silences
    hours = [datetime.fromisoformat(row["time"]) for row in past]
    assert len(hours) == 24 * days
    assert len({hour.utcoffset() for hour in hours}) == 2
    if days > 1:
        assert memory[-1] < 1.05 * memory[2]  # the heap keeps some of what has been freed
        assert objects[-1] < 1.01 * objects[2]
        assert seconds[-3:].mean() < 1.5 * seconds[1:4].mean()
