"""What release 1 stored opens whole. `release-1/make.py` has the inputs behind each expected figure.

These tests use only the public API and HTTP, so that they outlast any change inside.
"""

import csv
import json
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from support.harness import Hook
from support.servers import LOOPBACK, eventually

from crowdtwin.twin import (
    Engine,
    Memory,
    ReplayOptions,
    Schedule,
    ScheduleEntry,
    TimeForm,
    decode_message,
    load_site,
    microseconds,
    replay_recordings,
)
from crowdtwin.twin.forecast.flow.tracked.estimator import FlowModelEstimator
from crowdtwin.twin.state.migrations.upgrade import upgrade_memory
from crowdtwin.twin.state.situation import Situation

HOUR = 3600
SITES = ["counters", "makers", "tracks"]


@pytest.fixture(params=["upgraded", "opened again"])
def opened(request, release):
    """The state at its first start in this release, or at its second."""

    def open_site(name):
        twin = release(name)
        if request.param == "opened again":
            with twin.serving():
                pass
        return twin

    return open_site


def holds(now, then):
    """Whether a reply has all that an earlier one had. It may have gained keys."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def capacity_alerts(alerts):
    return {alert["zone"]: alert for alert in alerts if alert["kind"] == "capacity"}


def test_counts_go_on_from_the_checkpoint_and_the_journal(opened):
    twin, zones = opened("counters"), ("hall", "annex", "cafe", "store", "lab")
    with twin.serving():
        assert twin.counts(*zones) == [120, 7, 30, 8, 9]
        for row in (
            {"door": "main", "in": 20, "out": 5, "time": twin.start + 20},  # in the checkpoint
            {"door": "main", "in": 30, "out": 0, "time": twin.start + 50},  # the rest in the journal
            {"door": "main", "in": 4, "out": 1, "sequence": 2},
            {"door": "side", "in": 5009, "out": 4002, "running_total": True},
        ):
            twin.post("observations", row)
        twin.post("observations", {"door": "main", "in": 2, "out": 0}, key="two more")
        assert twin.counts(*zones) == [120, 7, 30, 8, 9]
        twin.post("observations", {"door": "main", "in": 1, "out": 0, "sequence": 3})
        twin.post("observations", {"door": "side", "in": 5012, "out": 4003, "running_total": True})
        assert twin.counts("hall", "annex") == [121, 9]


def test_a_total_that_rose_while_the_twin_was_down_loses_nobody(opened):
    twin = opened("counters")
    with twin.serving():
        twin.post("observations", {"door": "side", "in": 5012, "out": 4003, "running_total": True})
        assert twin.counts("annex") == [9]


def test_what_operators_set_is_still_in_force(opened):
    twin = opened("counters")
    with twin.serving():
        assert holds(twin.get("situation"), {"mode": "event", "doors": {"side": "in_only"}})
        assert holds(twin.get("mutes"), [{"zone": "lab", "kind": None}, {"zone": None, "kind": "surge"}])
        assert holds(twin.get("mutes"), twin.replies["mutes"])
        # The schedule file still has the talk at 15:00, and the tour that was cancelled.
        talk, show = {"id": "talk", "start": "2024-01-29T15:30:00+00:00", "people": 80}, {"id": "show"}
        assert holds(twin.get("schedule"), [talk, show])
        assert holds(twin.get("schedule"), twin.replies["schedule"])


def test_alerts_stay_open_acknowledged_dismissed_or_muted(opened):
    twin = opened("counters")
    before = capacity_alerts(twin.replies["alerts/history"])
    with twin.serving():
        for _ in range(3):  # past the time for which an alert is held without being found again
            twin.post("observations", [{"zone": "cafe", "count": 30}, {"zone": "lab", "count": 9}])
            twin.post("observations", {"door": "main", "in": 0, "out": 0})
            twin.skip(15)
        assert twin.counts("hall", "cafe", "store", "lab") == [120, 30, 8, 9]
        alerts = capacity_alerts(twin.get("alerts"))
        assert {zone: (alert["id"], alert["acknowledged"]) for zone, alert in alerts.items()} == {
            "hall": (before["hall"]["id"], True),
            "cafe": (before["cafe"]["id"], False),
        }
        assert holds(alerts["hall"]["notes"], [{"action": "acknowledged", "by": "front desk"}])
        assert before["store"]["id"] in [alert["id"] for alert in twin.get("alerts?closed=true")]
        logged = twin.get(f"actions?alert={before['hall']['id']}")
        assert [(row["action"], row["by"], row["via"]) for row in logged] == [
            ("acknowledge", "front desk", None)
        ]
        twin.post("actions/acknowledge", {"alert": alerts["cafe"]["id"]})
        numbers = [event["seq"] for event in twin.get(f"alerts/{alerts['cafe']['id']}/events")]
        assert numbers == list(range(max(len(numbers), 2)))


@pytest.mark.parametrize("name", SITES)
def test_the_history_reads_as_it_did(release, name):
    twin = release(name)
    with twin.serving():
        incidents = {incident["id"]: incident for incident in twin.get("alerts/history")}
        assert len(twin.replies["alerts/history"]) == {"counters": 5, "makers": 0, "tracks": 1}[name]
        for then in twin.replies["alerts/history"]:
            assert holds(incidents[then["id"]], {key: then[key] for key in ("opened", "kind", "worst")})
            events = twin.replies[path := f"alerts/{then['id']}/events"]
            assert holds(twin.get(path)[: len(events)], events)
        path = f"history?from={twin.start}&step=10"
        rows = {(row["time"], row["zone"]): row for row in twin.get(path)}
        known = [row for row in twin.replies[path] if row["count"] is not None]
        assert known
        assert holds([rows[row["time"], row["zone"]] for row in known], known)


def test_the_history_is_in_the_utilisation_report(release):
    twin = release("counters")
    rows = twin.replies[f"history?from={twin.start}&step=10"]
    with twin.serving():
        rooms = twin.get(f"utilisation?from={rows[0]['time'][:10]}&to={rows[-1]['time'][:10]}")["period"][
            "rooms"
        ]
    peaks = {room["id"]: room["peak"] for room in rooms}
    known = [row for row in rows if row["peak"] and row["zone"] in peaks]
    assert known
    assert all(peaks[row["zone"]] >= row["peak"] for row in known)


def test_spooled_alerts_are_delivered(release):
    twin = release("counters")
    events = [event for path, reply in twin.replies.items() if path.endswith("/events") for event in reply]
    assert len(events) == 8
    with Hook() as hook:
        with (twin.folder / "site.yaml").open("a") as file:
            file.write(f"webhook: {{url: 'http://{LOOPBACK}:{hook.port}'}}\n")
        with twin.serving():
            eventually(lambda: len(hook.events) >= len(events))
    assert all(any(holds(sent, event) for sent in hook.events) for event in events)


def test_the_learned_days_shape_the_forecast(opened):
    twin = opened("counters")
    with twin.serving():
        rows = [row for row in twin.get("forecast/day") if row["zone"] == "shop"]
    by_hour = {
        round((datetime.fromisoformat(row["time"]).timestamp() + row["horizon"] - twin.start) / HOUR + 7): row
        for row in rows
    }
    assert by_hour[12]["count"] == pytest.approx(60, abs=6)
    assert by_hour[18]["count"] == pytest.approx(0, abs=6)


def test_makers_sources_keep_their_baselines_and_receipts(opened):
    twin, zones = opened("makers"), ("hall", "wing", "foyer", "office")
    with twin.serving():
        assert twin.counts(*zones) == [22, 5, 15, 7]
        twin.post("push/right", {"in": 2}, key="first")  # in the checkpoint
        twin.post("push/right", {"in": 3}, key="second")  # in the journal
        twin.post("push/slow", {"in": 1, "at": twin.start + 55 - HOUR})
        twin.post("push/slow", {"in": 1, "at": twin.start + 40 - HOUR})
        assert twin.counts(*zones) == [22, 5, 15, 7]
        twin.post("push/totals", {"in": 5036, "out": 4009})
        twin.post("push/left", {"in": 712})
        twin.post("push/right", {"in": 1}, key="third")
        twin.post("push/south", {"count": 4})
        assert twin.counts(*zones) == [27, 5, 18, 10]


def test_a_slow_clock_is_still_corrected(opened):
    twin = opened("makers")
    with twin.serving():
        twin.post("actions/head-count", {"zone": "wing", "count": 5})
        twin.skip(60)
        # Taken at its word, this person came before the head count, and would be in it already.
        twin.post("push/slow", {"in": 1, "at": twin.restarted + 60 - HOUR})
        assert twin.counts("wing") == [6]


def test_a_tracked_site_keeps_its_learning_and_its_review(release):
    twin = release("tracks")
    (alert,) = twin.replies["alerts/history"]
    with twin.serving() as service:
        assert holds(twin.get("situation"), {"doors": {"west": "in_only"}})
        assert holds(twin.get("alerts"), [{"id": alert["id"], "kind": "dispersal", "severity": "critical"}])
        assert max(np.max(frame["density"]) for frame in twin.get(f"alerts/{alert['id']}/review")) > 0
        skill = {(row["horizon"], row["zone"]): row["verified"] for row in twin.get("skill")}
        assert len(skill) == 8
        assert skill[5, "left"] > 30
        twin.post("observations?source=camera", {"ids": ["a"], "x": [5], "y": [5]})
        assert twin.counts("right") == [0]  # not unknown: the camera has seen people there before
        eventually(lambda: not service.latest().learning)


def submit(engine, message, source="http"):
    now = engine.now + microseconds(0.25)
    body = json.dumps(message).encode()
    for item in decode_message(body, source=source, received=now, timezone=engine.site.timezone).observations:
        engine.submit(item)
    engine.advance(now)


def people(engine):
    rows = engine.snapshot().rows(TimeForm())
    return {row.zone: round(row.count) for row in rows if row.count is not None}


def test_a_saved_memory_of_counters_goes_on(release):
    engine = release("counters").engine()
    assert people(engine) == {"hall": 120, "annex": 7, "cafe": 30, "store": 8, "lab": 9, "shop": 0}
    submit(engine, {"door": "main", "in": 4, "out": 1, "sequence": 2})
    submit(engine, {"door": "side", "in": 5012, "out": 4003, "running_total": True})
    assert holds(people(engine), {"hall": 120, "annex": 9})
    snapshot = engine.snapshot()
    assert (snapshot.situation.mode, len(snapshot.situation.schedule), len(snapshot.mutes)) == ("event", 2, 2)
    assert {alert.zone for alert in snapshot.alerts if alert.kind == "capacity"} == {"hall", "cafe"}
    shop = engine.forecast_job([5 * HOUR]).run().occupancy.value[0, snapshot.zones.index("shop")]
    assert shop == pytest.approx(60, abs=6)


def test_a_saved_memory_keeps_what_took_weeks_to_learn():
    folder = Path(__file__).parent / "release-1" / "learned"
    memory = Memory.load(folder / "memory.npz")
    engine, now = Engine(load_site(folder / "site.yaml"), memory), microseconds(1_706_511_600)
    show = ScheduleEntry(
        id="new",
        start=now + microseconds(HOUR),
        end=now + microseconds(3 * HOUR),
        zone="theatre",
        kind="show",
    )
    engine.submit(Schedule(received=now, entries=(show,)))
    engine.advance(now)
    bias = engine.snapshot().biases["shopfront"]
    assert bias.left / bias.entered == pytest.approx(1 / 0.9, abs=0.02)
    assert engine.forecast_job([2 * HOUR]).run().occupancy.value[0, 1] == pytest.approx(150, abs=15)
    assert len(engine.memory().sections["detector.surge"]["peaks"]) == 1


def test_a_saved_memory_of_makers_sources_goes_on(release):
    assert people(release("makers").engine()) == {"hall": 22, "wing": 5, "foyer": 15, "office": 7}


def test_a_saved_memory_of_tracks_expects_the_usual_arrivals(release):
    """Someone came each second and needed 8 s for each half, so an empty hall fills again."""
    twin = release("tracks")
    taught, new = twin.engine(), Engine(twin.site)
    new.advance(taught.now)
    ahead = []
    for engine in (taught, new):
        for _ in range(4):
            submit(engine, {"ids": [], "x": [], "y": []}, "camera")
        ahead.append(np.nan_to_num(engine.forecast_job([20]).run().occupancy.value[0, 1]))  # the east half
    assert ahead == [pytest.approx(8, abs=3), pytest.approx(0, abs=1)]


def test_arrivals_move_to_the_flow_model(release):
    """Two trains brought 200 people, all in the fifth sixteenth of their window of 120 s."""
    with np.load(Path(__file__).parent / "release-1" / "tracks" / "memory.npz") as file:
        habits = {key.split("/")[1]: file[key] for key in file if key.startswith("habits/")}
    door = str(habits["arrivals.places.door"][0])
    learned = {"kind": ["train"], "door": [door], "people": [200.0 * (np.arange(16) == 4)], "entries": [2.0]}
    habits |= {f"arrivals.timetable.{name}": np.array(value) for name, value in learned.items()}
    flow = FlowModelEstimator(release("tracks").site.space, upgrade_memory({"habits": habits}, 1)["flow"])
    train = ScheduleEntry(id="next", kind="train", door=door, start=60_000_000, end=120_000_000)
    ((_, entry),) = flow.expected_arrivals(0, Situation(schedule=(train,)), 300).entries
    assert entry.people == pytest.approx([100])
    assert np.interp([30, 37.5], entry.offsets, entry.arrived) == pytest.approx([0, 1], abs=0.02)


def test_what_tracks_taught_is_read_array_for_array():
    """A step that changes one of these arrays must say here what has become of it."""
    path = Path(__file__).parent / "release-1" / "tracks" / "memory.npz"
    sections = Memory.load(path).sections
    with np.load(path) as file:
        keys = [key for key in file if key.startswith(("agents/", "habits/", "detector.", "skill/"))]
        assert len(keys) == 73
        for key in keys:
            section, name = key.split("/")
            if name.startswith("arrivals.timetable."):  # see test_arrivals_move_to_the_flow_model
                continue
            if name.startswith("arrivals."):
                section = "flow"
                name = name.replace("arrivals.places", "origins").replace("arrivals", "inflow")
            # The errors of blends without the flow model say nothing of those with it.
            kept = np.s_[:, :6] if key == "skill/tables" else np.s_[...]
            np.testing.assert_array_equal(sections[section][name][kept], file[key][kept], err_msg=key)


@pytest.mark.parametrize("name", SITES)
def test_no_learned_array_is_passed_over(release, name):
    """An engine that has done nothing saves the arrays that it loaded."""
    twin = release(name)
    loaded = Memory.load(twin.folder / "memory.npz")
    Engine(twin.site, loaded).memory().save(twin.folder / "again.npz")
    saved = Memory.load(twin.folder / "again.npz")
    assert saved.sections.keys() >= {"zones", "skill", "situation", "alerts"}
    for section in loaded.sections.keys() & saved.sections.keys():
        for key, array in loaded.sections[section].items():
            again = saved.sections[section][key]
            if (key.startswith("filter.") or section == "flow") and not array.size:  # made at the first start
                continue
            if key.startswith(("origins.", "inflow.rhythm.", "inflow.dispersion")):
                # Format 1's squares are merged into regions. The two doors come first, and lose nothing.
                if key.startswith("inflow.rhythm."):
                    np.testing.assert_allclose(again.sum(-1), array.sum(-1), rtol=1e-3, err_msg=key)
                array, again = array[..., :2], again[..., :2]
            if key.startswith("trails."):  # shuffled at each save
                array, again = np.sort(array), np.sort(again)
            if array.dtype.names:
                assert_same_records(again, array)
            elif not array.size and again.dtype.names:
                assert not again.size
            elif array.dtype.kind == "f":
                np.testing.assert_allclose(again, array, rtol=1e-3, err_msg=f"{section}/{key}")
            elif array.dtype != np.uint8 and key != "trails.fragment":  # not JSON, whose order is free
                np.testing.assert_array_equal(again, array, err_msg=f"{section}/{key}")


def assert_same_records(saved, loaded):
    """Each loaded record is among the saved ones, whose order is free and whose arrays may be longer."""

    def is_same(one, other):
        if other.dtype.names:
            return all(is_same(one[name], other[name]) for name in other.dtype.names)
        return np.array_equal(one[: len(other)] if other.ndim else one, other)

    assert all(any(is_same(one, other) for one in saved) for other in loaded)


def replayed(twin):
    out = twin.folder / "out"
    summary = replay_recordings(twin.site, [twin.folder / "run.ctrec"], out, ReplayOptions(every=1))
    assert not summary.rejected
    with (out / "occupancy.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["count"]]
    return rows, [json.loads(line) for line in (out / "alerts.jsonl").read_text().splitlines()]


def test_a_recording_of_counters_replays(release):
    twin = release("counters")
    rows, events = replayed(twin)
    last = {row["zone"]: round(float(row["count"])) for row in rows}
    assert last == {"hall": 120, "annex": 7, "cafe": 30, "store": 8, "lab": 9, "shop": 0}
    alerts = capacity_alerts(events)
    assert {zone: (alert["state"] == "close", alert["acknowledged"]) for zone, alert in alerts.items()} == {
        "hall": (False, True),
        "cafe": (False, False),
        "store": (True, True),
    }
    assert [event["zone"] for event in events if event["test"]] == ["annex"]


def test_a_recording_of_makers_sources_replays(release):
    rows, _ = replayed(release("makers"))
    last = {row["zone"]: round(float(row["count"])) for row in rows}
    assert last == {"hall": 22, "wing": 5, "foyer": 15, "office": 7}


def test_a_recording_of_tracks_replays(release):
    rows, events = replayed(release("tracks"))
    steady = [float(row["count"]) for row in rows if "T07:06:25" in row["time"]]
    assert steady == pytest.approx([8, 8], abs=1)
    assert [event["kind"] for event in events if event["state"] == "open"] == ["dispersal"]
