"""Overload, health and metrics."""

import threading

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.live import ROOMS, live
from support.servers import eventually, free_port
from support.sites import write_site

from crowdtwin.ingest.observations import TrackFrame, ZoneLevels, rows_in
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.service.runtime.forecast_scheduler import ForecastScheduler
from crowdtwin.twin.service.runtime.inbox import Inbox
from crowdtwin.twin.service.runtime.load import LoadShedder
from crowdtwin.twin.service.workers import BusyError, WorkerError, Workers
from crowdtwin.twin.site.reader import load_site


def frame(seconds, ids, source="camera"):
    at, ids = int(seconds * SECOND), np.array(list(ids), str)
    return TrackFrame(
        source=source, time=at, received=at, ids=ids, x=np.zeros(len(ids)), y=np.zeros(len(ids))
    )


def level(seconds):
    at = int(seconds * SECOND)
    return ZoneLevels(source="s", time=at, received=at, zones=np.array(["hall"]), counts=np.ones(1))


def work(shedder, items, began, ended):
    kept = shedder.admit(items, int(began * SECOND))
    shedder.done(kept, int(ended * SECOND))
    assert all(one is item or one.rows == rows_in(item) for one, item in zip(kept, items, strict=True))
    return [place for place, item in enumerate(items) if item is kept[place]]


def test_forecasts_go_first_then_stale_frames_and_it_says_so(caplog):
    shedder = LoadShedder("hall")
    assert work(shedder, [frame(0, range(9)), frame(0.2, range(9))], 0.3, 0.8) == [0, 1]
    assert shedder.load.thinning is None
    assert work(shedder, [frame(0.4, range(9)), frame(0.6, range(9))], 0.8, 1.3) == [0, 1]
    assert (shedder.load.thinning, shedder.load.lag) == ("forecasts", 0.9)

    backlog = [frame(1, range(99)), level(1), frame(1, "ab", "other"), frame(2, range(5, 99)), level(2)]
    assert work(shedder, [*backlog, frame(3.5, range(9, 99)), frame(3.7, range(9, 99))], 4, 4.1) == [
        1,
        2,
        4,
        5,
        6,
    ]
    assert (shedder.load.thinning, shedder.load.dropped_frames) == ("frames", 2)

    work(shedder, [], 20, 20)
    assert (shedder.load.thinning, shedder.load.notice) == (None, None)
    said = [record.getMessage() for record in caplog.records]
    assert [word in line for word, line in zip(("less often", "skips", "caught up"), said, strict=True)] == [
        True
    ] * 3


def test_a_sensor_that_sends_each_person_alone_loses_nobody():
    backlog = [frame(0, "a"), frame(0, "b"), frame(0.1, "a"), frame(0.2, ""), frame(0.3, "c")]
    assert work(LoadShedder("hall"), backlog, 5, 5) == [1, 2, 3, 4]


def test_frames_never_crowd_counts_out():
    inbox = Inbox(capacity=10)
    inbox.offer([frame(0, range(99))], timeout=0)
    with pytest.raises(BusyError):
        inbox.offer([frame(1, range(99))], timeout=0)
    inbox.offer([level(1)], timeout=0)
    assert len(inbox.take(0).items) == 2


def test_forecasts_are_skipped_while_the_engine_is_behind(tmp_path):
    driver = Driver(load_site(write_site(tmp_path, None, **ROOMS)))
    engine = Engine(driver.site)
    driver.prepare(engine)
    driver.ask = lambda question: question(engine)
    forecasts = ForecastScheduler(driver, 1)
    for thinned in (False, True):
        driver.inputs_taken += 1
        forecasts.step()
        assert (len(driver.inbox.take(0).items), driver.shedder.load.skipped_forecasts) == (
            not thinned,
            thinned,
        )
        for _ in range(2):
            work(driver.shedder, [level(0)], 0.9, 0.9)


def test_a_thread_that_ends_by_itself_is_a_failure():
    workers = Workers()
    with workers.running("camera", lambda: None, lambda: None):
        assert workers.failed.wait(10)
    with pytest.raises(WorkerError, match="camera"):
        workers.check()


def test_a_stuck_engine_fails_both_probes_until_it_moves_again(tmp_path, monkeypatch):
    with live(tmp_path) as client:
        freed, advance = threading.Event(), Engine.advance
        monkeypatch.setattr("crowdtwin.twin.service.runtime.driver._BATCH_TIMEOUT", 0.05)
        monkeypatch.setattr(Engine, "advance", lambda *args: freed.wait() and advance(*args))
        try:
            eventually(lambda: "stuck" in client.get("/healthz").text)
            eventually(lambda: client.get("/readyz").status_code == 503)
        finally:
            freed.set()
        eventually(lambda: client.get("/readyz").status_code == 200)


def test_prometheus_reads_the_metrics(tmp_path):
    name = "old hall"
    with live(tmp_path, name=name, webhook={"url": f"http://127.0.0.1:{free_port()}"}) as client:
        client.post("/api/observations", json=[{"zone": "hall", "count": 4}, {"zone": "nowhere", "count": 1}])

        def figures():
            families = text_string_to_metric_families(client.get("/metrics").text)
            samples = [s for f in families for s in f.samples if s.labels.get("link", "webhook") == "webhook"]
            return {s.name: s.value for s in samples if s.labels.get("site") == name}

        eventually(lambda: figures()["crowdtwin_rejected_total"] == 1)
        found = figures()
        assert (found["crowdtwin_ready"], found["crowdtwin_rows_total"]) == (1, 2)
        assert found["crowdtwin_step_seconds_sum"] > 0
        assert (found["crowdtwin_dropped_frames_total"], found["crowdtwin_link_waiting"]) == (0, 0)
        assert "crowdtwin_link_up" not in found  # never tried, so unknown
