"""A zone or door that is renamed on the set-up page keeps all that is stored of it."""

import re

import numpy as np
import pytest
from shapely import box
from support.live import ROOMS, counts, live
from support.servers import eventually
from support.sites import door_count, feature, frame, level, write_site

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.times import HOUR, MINUTE, SECOND
from crowdtwin.twin.alerts.actions import Mute
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.service.live_site import LiveSite
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.renaming import Renaming
from crowdtwin.twin.state.situation import Schedule, ScheduleEntry, SetDoor

SMALL = ROOMS | {"zones": [{"id": "hall", "capacity": 20}, {"id": "annex"}]}


def named(folder, tag, has_plan):
    """A site with every kind of place, whose ids all end in `tag`."""
    zones = [{"id": f"hall{tag}", "capacity": 20}, {"id": f"room{tag}"}]
    doors = [
        {"id": f"main{tag}", "into": f"hall{tag}"},
        {"id": f"side{tag}", "into": f"hall{tag}"},
        {"id": f"back{tag}", "into": f"room{tag}"},
    ]
    plan = [
        feature("floor", box(0, 0, 30, 20)),
        feature("door", box(0, 0, 1, 20), id=f"west{tag}"),
        feature("zone", box(0, 0, 15, 20), id=f"left{tag}"),
    ]
    return load_site(write_site(folder / tag, plan if has_plan else None, zones=zones, doors=doors))


def eventful(site):
    """An engine with counts, a mute, a shut door, a past lecture, and open alerts of two kinds."""
    engine = Engine(site)
    lecture = ScheduleEntry(id="1", start=HOUR, end=2 * HOUR, kind="lecture", zone="hallOLD", door="mainOLD")
    engine.submit(Schedule(received=0, entries=(lecture,)))
    engine.submit(SetDoor(received=0, door="sideOLD", state="closed"))
    engine.submit(Mute(received=0, zone="roomOLD", seconds=86_400))
    for minute in range(0, 245, 5):
        engine.submit(door_count(60 * minute, "mainOLD", 3, 2))
        if minute < 180:
            engine.submit(level(60 * minute, "roomOLD", minute % 7))
            engine.submit(door_count(60 * minute, "backOLD", 1, 1))
    for second in range(5) if site.plan else ():
        engine.submit(frame(4 * 3600 - 5 + second, ["a"], [1 + second], [5]))
    engine.advance(4 * HOUR)
    engine.submit(engine.forecast_job([60]).run())
    engine.advance(4 * HOUR + 2 * MINUTE)
    return engine


@pytest.mark.parametrize("has_plan", [False, True])
def test_no_section_keeps_an_old_name_and_the_twin_goes_on_alike(tmp_path, has_plan):
    old, new = named(tmp_path, "OLD", has_plan), named(tmp_path, "NEW", has_plan)
    memory = (engine := eventful(old)).memory()
    assert {"capacity", "sensor"} <= {alert.kind for alert in engine.snapshot().alerts}
    renaming = Renaming.of(
        dict(zip(old.zone_ids, new.zone_ids, strict=True)),
        {one.id: other.id for one, other in zip(old.doors, new.doors, strict=True)},
    )
    renamed = renaming.in_memory(memory, old.zone_ids)

    for section, state in renamed.sections.items():
        for key, array in state.items():
            text = repr(array.tobytes() if array.dtype == np.uint8 else array.tolist())
            assert "OLD" not in re.sub(r'"message":"[^"]*"', "", text), f"{section}/{key}"

    def outcome(site, memory, tag):
        engine = Engine(site, memory)
        events = engine.advance(4 * HOUR + 3 * MINUTE)
        engine.submit(door_count(4 * 3600 + 300, f"main{tag}", 3, 2))
        events += engine.advance(4 * HOUR + 5 * MINUTE + SECOND)
        snapshot, forecast = engine.snapshot(), engine.forecast_job([3600]).run()
        told = [one.state for one in events if one.state != "update"], [one.id for one in snapshot.alerts]
        return (
            told,
            snapshot.occupancy.value,
            forecast.occupancy.value,
            len(snapshot.alerts),
            len(snapshot.mutes),
        )

    np.testing.assert_equal(outcome(new, renamed, "NEW"), outcome(old, memory, "OLD"))


def save(client, without=None, **names):
    draft = client.get("/api/setup/site").json()["draft"]
    draft["shapes"] = [shape for shape in draft["shapes"] if shape["id"] != without]
    for shape in draft["shapes"]:
        shape |= {key: names[shape[key]] for key in ("id", "into") if shape[key] in names}
    return client.put("/api/setup/site", json=draft)


@pytest.fixture
def client(tmp_path):
    with live(tmp_path, **SMALL) as client:
        client.post(
            "/api/observations", json=[{"door": "main", "in": 26, "out": 0}, {"zone": "annex", "count": 3}]
        )
        client.post("/api/actions/mute", json={"zone": "annex", "seconds": 600}).raise_for_status()
        assert len(client.get("/api/alerts").json()) == 1
        yield client


def peak(client, zone):
    return max(row["peak"] or 0 for row in client.get("/api/history", params={"zone": zone}).json())


def test_a_rename_keeps_the_count_the_history_the_mute_and_the_alert(client):
    (alert,) = client.get("/api/alerts").json()
    eventually(lambda: peak(client, "hall") == 26)
    assert save(client, hall="foyer", annex="hall", main="front").json()["opened"]
    assert counts(client) == {"foyer": 26, "hall": 3}
    assert (peak(client, "foyer"), peak(client, "hall")) == (26, 3)
    assert [mute["zone"] for mute in client.get("/api/mutes").json()] == ["hall"]
    (kept,) = client.get("/api/alerts").json()
    assert (kept["id"], kept["zone"], "foyer" in kept["message"]) == (alert["id"], "foyer", True)
    found = client.get("/api/alerts/history", params={"zone": "foyer"}).json()
    assert [(one["id"], one["zone"]) for one in found] == [(alert["id"], "foyer")]
    client.post("/api/observations", json={"door": "front", "in": 4, "out": 0})
    assert counts(client)["foyer"] == 30


def test_a_zone_takes_nothing_from_the_deleted_one_whose_name_it_gets(client):
    assert save(client, without="annex", hall="annex").json()["opened"]
    assert counts(client) == {"annex": 26}
    assert "annex" not in [mute["zone"] for mute in client.get("/api/mutes").json()]


def test_a_rename_that_cannot_start_is_undone(client, monkeypatch):
    running = LiveSite.running

    def refuse_the_new_site(twin):
        if "foyer" in twin.site.zone_ids:
            raise InputError("no room")
        return running(twin)

    monkeypatch.setattr(LiveSite, "running", refuse_the_new_site)
    assert save(client, hall="foyer").status_code == 422
    assert counts(client) == {"hall": 26, "annex": 3}


def test_a_zone_renamed_in_the_file_alone_is_unknown_until_it_is_counted(client, tmp_path):
    write_site(tmp_path, zones=[{"id": "foyer"}, {"id": "annex"}], doors=[{"id": "main", "into": "foyer"}])
    client.post("/api/reload").raise_for_status()
    assert counts(client) == {"foyer": None, "annex": 3}
    client.post("/api/actions/head-count", json={"zone": "foyer", "count": 26}).raise_for_status()
    assert counts(client)["foyer"] == 26
