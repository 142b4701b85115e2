"""Every row is accounted for, wherever a user looks."""

import time

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.live import ROOMS, counts, live
from support.servers import eventually
from support.sites import write_site

from crowdtwin.twin.sensors.ledger import RowBalance
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.studies.replay.batch import ReplayOptions, replay_recordings


def test_the_reply_the_source_list_and_the_metrics_agree(tmp_path):
    row = {"door": "main", "in": 4, "out": 0, "time": time.time()}
    rows = [row, {"door": "attic", "in": 1, "out": 0}, {"zone": "annex", "count": "many"}]
    with live(tmp_path) as client:

        def post(body, **headers):
            reply = client.post("/api/observations?source=gate", json=body, headers=headers).json()
            return [reply[key] for key in ("received", "accepted", "repeats", "rejected")]

        def metrics():
            families = text_string_to_metric_families(client.get("/metrics").text)
            return [
                s.value for family in families for s in family.samples if s.labels.get("source") == "gate"
            ]

        assert (post(rows), post(rows)) == ([3, 1, 0, 2], [3, 0, 1, 2])
        five = [{"door": "main", "in": 2, "out": 0}] * 5
        assert [post(five, **{"Idempotency-Key": "k"}) for _ in range(2)] == [[5, 5, 0, 0], [5, 0, 5, 0]]
        assert counts(client)["hall"] == 14
        (source,) = client.get("/api/sources").json()
        assert [source[key] for key in ("received", "counted", "repeats", "rejected")] == [16, 6, 6, 4]
        eventually(lambda: metrics() == [16, 6, 6, 4])


def test_a_head_count_that_no_room_could_hold_is_refused_as_an_action_too(tmp_path):
    with live(tmp_path, zones=[{"id": "room", "capacity": 30}], doors=[]) as client:
        for path in ("observations", "actions/head-count"):
            reply = client.post(f"/api/{path}", json={"zone": "room", "count": 99_999})
            assert (reply.is_client_error, "50 times the zone's capacity" in reply.text) == (True, True)
        assert counts(client)["room"] is None


def test_a_replays_summary_has_each_sources_rows(tmp_path):
    site, file = load_site(write_site(tmp_path, **ROOMS)), tmp_path / "doors.csv"
    file.write_text("time,door,in,out\n0,main,0,0\n600,main,3,1\n600,main,3,1\n700,main,x,0\n800,attic,1,0\n")
    summary = replay_recordings(site, [file], tmp_path / "out", ReplayOptions(forecast=False))
    assert [*summary.sources.values()] == [RowBalance(received=5, counted=2, repeats=1, rejected=2)]


@pytest.mark.parametrize(
    ("second", "people", "repeats"),
    [(range(20, 50), 50, 10), (range(30, 50), 50, 0), (range(5, 25), 30, 20), (np.arange(0.5, 30), 60, 0)],
    ids=["overlapping", "following", "contained", "another counter"],
)
def test_exports_of_one_counter_are_joined(tmp_path, second, people, repeats):
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for file, times in zip(files, (range(30), second), strict=True):
        file.write_text("time,door,in,out\n" + "".join(f"{2 * time:g},main,1,0\n" for time in times))
    site = load_site(write_site(tmp_path, **ROOMS))
    summary = replay_recordings(site, files, tmp_path / "out", ReplayOptions(forecast=False))
    total = sum(summary.sources.values(), RowBalance())
    assert total == RowBalance(received=people + repeats, counted=people, repeats=repeats)
