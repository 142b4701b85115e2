import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from support.dashboard import Stage, alert, figures, two_storeys
from support.live import client_for
from support.plan import believe, fields_round, framed, moments, next_update, socket_to

from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.service.dashboard import feed, scenes
from crowdtwin.twin.service.dashboard.feed import ChartHistory, FeedCursor
from crowdtwin.twin.state.figures import Basis


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return two_storeys(tmp_path_factory.mktemp("site"))


def test_a_stuck_page_holds_nobody_up_and_then_gets_only_the_latest(site):
    stage = Stage(site)
    with stage.served() as url, socket_to(url) as stuck, socket_to(url) as lively:
        stuck.recv(), lively.recv()
        for kind in ("stall", "surge", "crush"):
            stage.show(alerts=(alert(kind),))
            while kind.encode() not in next_update(lively).get("state", b""):
                pass
        with pytest.raises(TimeoutError):
            stuck.recv(timeout=0)
        state = json.loads(next_update(stuck)["state"])
    assert [event["kind"] for event in state["alerts"]] == ["crush"]


def test_a_page_that_asks_on_but_never_reads_is_sent_no_more_than_its_line_holds(site, monkeypatch):
    sent, update = Counter(), FeedCursor.update
    monkeypatch.setattr(
        FeedCursor, "update", lambda page, wanted: sent.update([page]) or update(page, wanted)
    )
    monkeypatch.setattr(feed, "_INTERVAL", 0.02)
    stage = Stage(site)
    stage.place(*np.full((2, 70_000), 5))  # 1 MB an update
    with (
        stage.served() as url,
        socket_to(url, max_queue=1, close_timeout=0) as stuck,
        socket_to(url) as lively,
    ):
        for _ in range(100):
            stuck.send("next people")
        lively.recv()
        for _ in range(100):
            next_update(lively)
        assert min(sent.values()) < 30
        assert max(sent.values()) == 101


def test_a_section_is_encoded_only_on_request_once_for_all_pages_and_sent_once_to_each(site, monkeypatch):
    encoded = []
    monkeypatch.setattr(scenes, "write_forces", lambda *args: encoded.append(args) or b"")
    stage = Stage(site)
    stage.stalled = True
    stage.place([3], [4])
    believe(stage, fields=fields_round(site, 3, 4, predicted=0, observed=0))
    with stage.served() as url:
        for pages_before in range(3):
            with socket_to(url) as socket:
                assert set(dict(framed(socket.recv()))) == {"site", "state", "history", "blind"}
                assert b"badge" not in next_update(socket, "people", "nonsense")["people"]
                assert len(encoded) == min(pages_before, 1)
                assert set(next_update(socket, "people", "forces")) == {"forces"}
                assert next_update(socket, "forces") == {}
                assert set(next_update(socket, "people")) == {"people"}
    assert len(encoded) == 1


def test_the_past_is_served_for_times_in_memory_and_never_cached(site):
    stage = Stage(site)
    stage.stalled = True
    stage.place([3], [4])
    with stage.served() as url, client_for(url) as client:
        seconds = stage.snapshot.time / SECOND
        reply = client.get("/live/past", params={"time": seconds})
        assert (len(moments(reply.content)), reply.headers["cache-control"]) == (1, "no-store")
        assert client.get("/live/past", params={"time": seconds - 60}).content == b""
        assert client.get("/live/ahead").content == b""
        for time in ("nan", "inf", "1e300", "-1", "soon"):
            assert client.get("/live/past", params={"time": time}).status_code == 422


def test_history_keeps_a_fixed_span(site):
    history, snapshot = ChartHistory(site), Stage(site).snapshot
    for tick in range(20_000):
        history.record(
            replace(snapshot, time=tick * SECOND // 5, occupancy=figures([tick] * 3, Basis.MEASURED))
        )
    kept = history.describe()
    assert np.ptp(kept["times"]) == pytest.approx(kept["span"], rel=0.02)
    assert (kept["counts"] == np.round(kept["times"] * 5)).all()


def test_only_the_pages_own_files_are_served(site):
    with Stage(site).served() as url, client_for(url) as client:
        assert "default-src 'self'" in client.get("/").headers["content-security-policy"]
        assert client.get("/static/app.js").headers["content-type"].startswith("text/javascript")
        for name in ("missing.js", "%2e%2e/routes.py", "plan"):
            assert client.get(f"/static/{name}").status_code == 404
