import time
from datetime import datetime

import pytest
from support.live import live
from support.servers import eventually

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.service.inputs import schedule

TOMORROW = int(time.time()) + 86_400


def write(folder, **minutes):
    rows = [f"{name},{TOMORROW + 60 * at},{TOMORROW + 60 * at + 600},hall" for name, at in minutes.items()]
    (folder / "draft").write_text("\n".join(["id,start,end,zone", *rows]))
    (folder / "draft").replace(folder / "schedule.csv")


def starts(client):
    entries = client.get("/api/schedule").json()
    return {e["id"]: (datetime.fromisoformat(e["start"]).timestamp() - TOMORROW) / 60 for e in entries}


def test_live_changes_outlast_a_restart_and_edits_to_other_rows(tmp_path):
    write(tmp_path, moved=0, cancelled=20, edited=40, deleted=60)
    with live(tmp_path, state=tmp_path, schedule="schedule.csv") as client:
        assert starts(client) == {"moved": 0, "cancelled": 20, "edited": 40, "deleted": 60}
        change = {"entries": [{"id": "moved", "start": TOMORROW + 300}], "cancel": ["cancelled"]}
        client.post("/api/actions/schedule", json=change)
    write(tmp_path, moved=0, cancelled=20, edited=45)
    with live(tmp_path, state=tmp_path, schedule="schedule.csv") as client:
        assert starts(client) == {"moved": 5, "edited": 45}


def test_a_saved_file_is_taken_up_and_a_broken_one_changes_nothing(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(schedule, "POLL_INTERVAL", 0.05)
    write(tmp_path, talk=0)
    with live(tmp_path, schedule="schedule.csv") as client:
        (tmp_path / "schedule.csv").unlink()
        eventually(lambda: "stays as it was" in caplog.text)
        assert starts(client) == {"talk": 0}
        write(tmp_path, talk=15)
        eventually(lambda: starts(client) == {"talk": 15})


def test_a_file_that_cannot_be_read_stops_the_start(tmp_path):
    (tmp_path / "schedule.csv").write_text("no,such,columns\n1,2,3\n")
    with pytest.raises(InputError, match=r"schedule\.csv"), live(tmp_path, schedule="schedule.csv"):
        pass


def test_a_holiday_posted_without_an_end_lasts_a_day(tmp_path):
    with live(tmp_path) as client:
        client.post(
            "/api/actions/schedule", json={"entries": [{"id": "a", "kind": "Holiday", "start": TOMORROW}]}
        )
        (entry,) = client.get("/api/schedule").json()
    assert datetime.fromisoformat(entry["end"]).timestamp() == TOMORROW + 86_400
