import os
import threading
import time
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from datetime import datetime, timedelta

import pytest
from support.live import counts, live
from support.servers import eventually
from support.sites import hall


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    with live(tmp_path_factory.mktemp("rooms"), timezone="Asia/Kolkata") as client:
        yield client


@pytest.mark.parametrize(
    "when", [time.time, lambda: time.time() - 3600, lambda: 0], ids=["now", "late", "epoch"]
)
def test_posted_counts_show_in_the_next_reply(tmp_path, when):
    with live(tmp_path) as client:
        assert counts(client) == {"hall": None, "annex": None}
        rows = [
            {"time": when(), "door": "main", "in": 9, "out": 2},
            {"time": when(), "zone": "annex", "count": 4},
        ]
        assert client.post("/api/observations", json=rows).json()["accepted"] == 2
        assert counts(client) == pytest.approx({"hall": 7, "annex": 4}, abs=0.5)


def test_senders_who_post_at_once_each_hear_of_their_own_rows(tmp_path):
    def post(sender):
        rows = [{"door": "main", "in": 1, "out": 0}] * (sender % 3) + [{"door": "attic", "in": 1, "out": 0}]
        reply = client.post(f"/api/observations?source=gate-{sender}", json=rows)
        return reply.status_code, reply.json()["accepted"], reply.json()["rejected"]

    with live(tmp_path) as client, ThreadPoolExecutor(30) as senders:
        assert list(senders.map(post, range(30))) == [(422, 0, 1), (200, 1, 1), (200, 2, 1)] * 10
        assert counts(client)["hall"] == 30


def test_neither_a_count_nor_its_retry_is_acknowledged_before_it_is_synced(tmp_path, monkeypatch):
    def post(gate):
        row = {"door": "main", "in": 2, "out": 0}
        url = f"/api/observations?source=gate-{gate}"
        return client.post(url, json=row, headers={"Idempotency-Key": "first"}).json()

    may_sync = threading.Event()
    with live(tmp_path) as client, ThreadPoolExecutor(20) as senders:
        monkeypatch.setattr(os, "fsync", lambda _: may_sync.wait())
        try:
            replies = [senders.submit(post, gate) for gate in [*range(10)] * 2]
            eventually(lambda: counts(client)["hall"] == 20)
            assert not wait(replies, 0.3, FIRST_COMPLETED).done
        finally:
            may_sync.set()
        assert sum(reply.result()["accepted"] for reply in replies) == 10
        assert sum(reply.result()["repeats"] for reply in replies) == 10
        assert counts(client)["hall"] == 20


@pytest.mark.parametrize("age", [0, 3600, None], ids=["now", "late", "epoch"])
def test_posted_tracks_show_in_the_next_reply(tmp_path, age):
    with live(tmp_path, hall()) as client:
        start = 0 if age is None else time.time() - age - 1
        rows = [
            {"time": start + step / 5, "id": name, "x": x + step / 5, "y": 10}
            for step in range(5)
            for name, x in (("a", 5), ("b", 8), ("c", 20))
        ]
        assert client.post("/api/observations", json=rows).json()["accepted"] == 15
        assert counts(client) == pytest.approx({"left": 2, "right": 1}, abs=0.2)


def test_a_bad_row_is_named_and_counted_and_its_neighbours_are_kept(rooms):
    rows = [{"zone": "hall", "count": "many"}, {"zone": "annex", "count": 3}, {"zone": "attic", "count": 1}]
    receipt = rooms.post("/api/observations?source=clicker", json=rows).json()
    assert receipt["accepted"] == 1
    unreadable, unknown = receipt["rejections"]
    assert unreadable["place"] == "row 1"
    assert "many" in unreadable["cause"]
    assert "attic" in unknown["cause"]
    assert counts(rooms)["annex"] == pytest.approx(3, abs=0.5)
    (source,) = (source for source in rooms.get("/api/sources").json() if source["id"] == "clicker")
    assert (source["rejected"], source["recent_rejections"]) == (2, receipt["rejections"])


@pytest.mark.parametrize(
    "body", [b"", b"{not json", b"\xff\xfe", b"[" * 10_000, b'[{"zone": "\\ud800", "count": 1}]']
)
def test_a_message_with_nothing_usable_is_refused_with_its_cause(rooms, body):
    reply = rooms.post("/api/observations", content=body)
    assert reply.status_code == 422
    assert reply.json()["rejections"][0]["cause"]
    assert rooms.get("/api/sources").status_code == 200


def test_forecasts_follow_input_and_times_carry_the_sites_offset(rooms):
    rooms.post("/api/observations", json={"zone": "hall", "count": 12})
    row = eventually(lambda: [row for row in rooms.get("/api/forecast").json() if row["count"]])[0]
    assert row["low"] <= row["count"] <= row["high"]
    for reply in (row, rooms.get("/api/occupancy").json()[0]):
        made = datetime.fromisoformat(reply["time"])
        assert made.utcoffset() == timedelta(hours=5.5)
        assert made.timestamp() == pytest.approx(time.time(), abs=60)


def test_capacity_flows_and_bias_are_served_with_their_basis(tmp_path):
    with live(tmp_path) as client:
        client.post("/api/observations", json={"door": "main", "in": 120, "out": 0})
        (hall,) = eventually(lambda: [row for row in client.get("/api/capacity").json() if row["chance"]])
        assert (hall["zone"], hall["seconds"], hall["basis"]) == ("hall", 0, "inferred")
        flows = client.get("/api/flows").json()
        assert {(row["place"], row["direction"]) for row in flows} == {("main", "in"), ("main", "out")}
        (bias,) = client.get("/api/bias").json()
        assert (bias["door"], bias["entered"]) == ("main", pytest.approx(1, abs=0.1))


def test_a_site_is_picked_by_name(rooms):
    assert rooms.get("/api/occupancy?site=test").status_code == 200
    assert rooms.post("/api/observations?site=other", json=[]).status_code == 404


def test_every_reply_has_a_schema_and_no_page_needs_the_internet(rooms):
    paths = rooms.get("/openapi.json").json()["paths"]
    assert {"/readyz", "/api/observations", "/api/occupancy", "/api/alerts"} <= paths.keys()
    for path, operations in paths.items():
        for operation in operations.values():
            kinds = operation["responses"]["200"]["content"]
            assert all(kind["schema"] for kind in kinds.values()), path
    assert [rooms.get(path).status_code for path in ("/docs", "/redoc")] == [404, 404]
