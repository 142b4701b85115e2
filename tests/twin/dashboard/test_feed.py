import json
import struct
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.live import client_for
from support.stage import Stage, alert, figures, two_storeys
from websockets.sync.client import connect

from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.dashboard import sections
from crowdtwin.twin.dashboard.history import History
from crowdtwin.twin.state.figures import Basis


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return two_storeys(tmp_path_factory.mktemp("site"))


def socket_to(url):
    return connect(f"{url.replace('http', 'ws')}/live", proxy=None)


def unpack(update):
    found = {}
    while update:
        name, length = struct.unpack_from("<12sI", update)
        found[name.decode().strip()], update = update[16 : 16 + length], update[16 + length :]
    return found


def next_update(socket):
    socket.send("next")
    return unpack(socket.recv())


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


def test_a_snapshot_is_encoded_once_for_all_pages_and_sent_once_to_each(site, monkeypatch):
    encoded, encode = [], sections.people
    monkeypatch.setattr(sections, "people", lambda *args: encoded.append(args) or encode(*args))
    stage = Stage(site)
    stage.stalled = True
    stage.place([3], [4])
    with stage.served() as url:
        assert not encoded
        for _ in range(3):
            with socket_to(url) as socket:
                first = socket.recv()
                assert set(unpack(first)) == {"site", "state", "history", "people"}
                assert b"badge" not in first
                assert next_update(socket) == {}
    assert len(encoded) == 1


@given(st.lists(st.tuples(st.floats(0, 30), st.floats(0, 20), st.integers(0, 1), st.booleans()), max_size=20))
def test_people_keep_their_places_to_a_millimetre_in_twelve_bytes(site, people):
    x, y, storey, seen = np.array(people).reshape(-1, 4).T
    stage = Stage(site)
    stage.place(x, y, storey=storey, seen=seen > 0)
    body = sections.people(stage.snapshot.people, site.space.plane)
    _, left, bottom, unit = struct.unpack_from("<4d", body)
    rows = np.array(list(struct.iter_unpack("<IHHbbBB", body[32:]))).reshape(-1, 7)
    np.testing.assert_allclose(rows[:, 1:3] * unit + (left, bottom), np.column_stack([x, y]), atol=1e-3)
    assert (rows[:, 5] == storey).all()
    assert ((rows[:, 6] == 255) == seen).all()


def test_history_keeps_a_fixed_span(site):
    history, snapshot = History(site), Stage(site).snapshot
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
