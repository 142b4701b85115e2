"""Plug-ins from real packages: the example, built as a wheel, and one in which everything is broken."""

import json
import os
import sys
import zipfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hatchling.builders.wheel import WheelBuilder
from shapely import LineString, box
from support.live import address_in, client_for, launched, program, said_until
from support.servers import eventually
from support.sites import level, write_site
from typer.testing import CliRunner

import crowdtwin as ct
from crowdtwin.base import plugins
from crowdtwin.ingest import registry
from crowdtwin.twin.cli.main import app

EXAMPLE = Path(__file__).parents[2] / "examples/plugin"
ROOMS = {"zones": [{"id": "hall", "capacity": 100}, {"id": "attic"}]}
BROKEN = {
    "broken_import.py": "import sys; sys.exit('no licence')",
    "broken_parts.py": """
import crowdtwin as ct

class Unbuildable(ct.Detector):
    def __init__(self, *given):
        raise OSError("no model file")

class Raising(ct.Detector):
    def assess(self, evidence):
        return 1 / 0

def read(payload):
    yield {}[payload.body]
""",
    "broken-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: broken\nVersion: 1\n",
    "broken-1.dist-info/entry_points.txt": """
[crowdtwin.detectors]
unimportable = broken_import:Detector
unbuildable = broken_parts:Unbuildable
raising = broken_parts:Raising
[crowdtwin.formats]
gone = broken_import
crashing = broken_parts
[crowdtwin.behaviours]
absent = broken_parts:Absent
""",
}
CAUSES = {
    "unimportable check": "no licence",
    "unbuildable check": "no model file",
    "raising check": "ZeroDivision",
}
SOURCES = [
    {"id": name, "format": name, "zones": {"A": zone}}
    for name, zone in {"clicker": "hall", "gone": "attic", "crashing": "attic"}.items()
]
LEVELS = {"time": [0, 10], "zone": ["hall"] * 2, "count": [10, 500]}


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    museum = tmp_path_factory.mktemp("museum")
    with zipfile.ZipFile(next(WheelBuilder(str(EXAMPLE)).build(directory=str(museum)))) as wheel:
        wheel.extractall(museum)
    broken = tmp_path_factory.mktemp("broken")
    for name, text in BROKEN.items():
        (broken / name).parent.mkdir(exist_ok=True)
        (broken / name).write_text(text)
    return {"museum": str(museum), "broken": str(broken)}


@pytest.fixture
def install(packages, monkeypatch):
    """Makes these packages, and no others of the two, the installed ones."""
    path = list(sys.path)

    def only(*names):
        monkeypatch.setattr(sys, "path", [*(packages[name] for name in names), *path])
        for cached in (plugins._entry_points, plugins.load_plugin, registry._imported):
            cached.cache_clear()
        registry._registered.clear()

    yield only
    only()


def rooms(**keys):
    return ct.make_site(settings=ROOMS | keys)


def corridor(**keys):
    doors = {"east": LineString([(20, 0), (20, 4)])}
    return ct.make_site(box(0, 0, 20, 4), doors=doors, zones={"gallery": box(10, 0, 20, 4)}, settings=keys)


def walk(site, *behaviours):
    simulation = ct.Simulation(site, behaviours=behaviours)
    simulation.add_person(2, 2, speed=2)
    return simulation.run(60)


def counted(site, memory, count, second=0):
    engine = ct.Engine(site, memory)
    engine.submit(level(second, "hall", count))
    return engine, engine.advance(ct.microseconds(second))


def test_a_replay_runs_the_good_detector_and_its_own_beside_three_that_fail(install, tmp_path):
    install("museum", "broken")
    with pytest.warns(ct.ResultWarning, match="The unbuildable check failed"):
        run = ct.replay(rooms(), LEVELS, forecast=False)
    assert {one.part: CAUSES[one.part] in one.cause for one in run.summary.failures} == dict.fromkeys(
        CAUSES, True
    )
    opened = run.alerts.query("state == 'open'")
    assert sorted(opened.kind) == ["capacity", "rule", "sensor", "sensor", "sensor"]
    assert opened.query("kind == 'rule'")[["rule", "people"]].to_numpy().tolist() == [["record-crowd", 500]]

    (tmp_path / "levels.csv").write_text("time,zone,count\n0,hall,500\n")
    site = write_site(tmp_path, **ROOMS, plugins={"raising": False, "absent": True}, sources=SOURCES)
    result = CliRunner().invoke(
        app, ["replay", str(site), str(tmp_path / "levels.csv"), "--out", str(tmp_path)]
    )
    assert result.exit_code == 1
    assert "The unimportable check failed" in result.output
    assert "raising" not in result.output
    assert "The crowd in hall is about the largest yet" in (tmp_path / "alerts.jsonl").read_text()

    checked = CliRunner().invoke(app, ["check", str(site)])
    said = " ".join(checked.output.split())
    assert checked.exit_code == 0
    for warning in ("plug-in unimportable", "plug-in absent", "its messages will be rejected"):
        assert warning in said


def test_a_service_takes_a_plugins_format_raises_its_alert_and_keeps_its_state(packages, tmp_path):
    site = write_site(tmp_path, **ROOMS, sources=SOURCES, plugins={"record-crowd": {"least": 20}})
    command = [*program(), "serve", site, "--port=0", "--state", tmp_path / "state"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(packages.values())}
    with (
        launched(command, env=environment) as process,
        client_for(address_in(said_until(process, "is live at"))) as client,
    ):

        def push(source, body):
            return client.post(f"/api/push/{source}", content=body)

        assert "no licence" in push("gone", "A;1").text
        assert "failed with KeyError" in (reply := push("crashing", "a name").text)
        assert "a name" not in reply
        assert "not ROOM;PEOPLE" in push("clicker", "A;many").text
        assert push("clicker", "A;30").json()["accepted"] == 1
        eventually(lambda: any(one["rule"] == "record-crowd" for one in client.get("/api/alerts").json()))
        eventually(lambda: all(part in client.get("/api/sites").text for part in CAUSES))
        process.terminate()
        assert process.wait() == 0

    # Without the packages, the state opens, and the alert and what the detector had learned are there.
    seen = []

    class Successor(ct.Detector):
        name = "record-crowd"

        def __init__(self, context, memory):
            self.state_dict = lambda: memory
            seen.extend(memory.get("records", ()))

        def assess(self, evidence):
            return ct.Assessment()

    bare = ct.load_site(write_site(tmp_path, **ROOMS))
    with ct.Service(bare, port=0, state=tmp_path / "state") as service:
        assert "record-crowd" in [alert.rule for alert in service.latest().alerts]
    with ct.Service(bare.with_plugins(detectors=[Successor]), port=0, state=tmp_path / "state") as service:
        assert set(seen) == {30}
        seen.clear()
        service.reload()
        assert set(seen) == {30}


def test_a_detectors_state_outlasts_its_absence_and_its_failure(install, tmp_path):
    class Unbuildable(ct.Detector):
        name = "record-crowd"

        def __init__(self, *_):
            raise ValueError

    install("museum")
    memory = counted(rooms(), None, 90)[0].memory()
    install()
    for site in (rooms(), rooms().with_plugins(detectors=[Unbuildable])):
        counted(site, memory, 5, 100)[0].memory().save(tmp_path / "memory.npz")
        memory = ct.Memory.load(tmp_path / "memory.npz")
    install("museum")
    assert memory.section("plugin.record-crowd")["records"].tolist() == [90]
    kept = ct.Memory({"plugin.record-crowd": memory.section("plugin.record-crowd")})
    assert [len(counted(rooms(), kept, count)[1]) for count in (60, 85)] == [0, 1]


def test_a_setting_takes_the_type_of_its_parameter_and_a_wrong_one_is_reported(install):
    install("museum")
    assert len(counted(rooms(plugins={"record-crowd": {"least": "7.50"}}), None, 8)[1]) == 1
    for settings, cause in [
        ({"record-crowd": {"least": "few"}}, "its setting least is 'few'"),
        ({"record-crowd": {"lest": 1}}, "unexpected keyword argument 'lest'"),
        ({"record-crow": True}, "did you mean 'record-crowd'"),
    ]:
        (failure,) = counted(rooms(plugins=settings), None, 8)[0].snapshot().failures
        assert cause in failure.cause


def finding(**fields):
    usual = {"key": "k", "kind": ct.Kind.ANOMALY, "severity": "warning", "message": "Look.", "zone": "hall"}
    return ct.Assessment(findings=(ct.Finding(**usual | fields),))


def assessing(assess, state=dict):
    detector = type("Mine", (ct.Detector,), {"assess": lambda _, evidence: assess(evidence)})
    detector.state_dict = lambda _: state()
    return rooms().with_plugins(detectors=[detector])


@pytest.mark.parametrize("kind", [*sorted(set(ct.Kind) - {ct.Kind.CAPACITY}), "loitering"])
def test_an_alert_of_any_kind_opens_closes_and_can_be_stored(kind):
    def assess(evidence):
        count = evidence.zones.count[0]
        return finding(kind=kind, people=np.int64(count), extent=np.float32(2)) if count else ct.Assessment()

    site = assessing(assess)
    engine, (opened,) = counted(site, None, 3)
    expected = ("rule", {"rule": "Mine"}.get(kind, kind)) if kind in ("rule", "loitering") else (kind, None)
    assert (opened.kind, opened.rule) == expected
    assert json.dumps([opened.people, opened.extent]) == "[3, 2.0]"
    _, events = counted(site, engine.memory(), 0, 5)
    later = ct.Engine(rooms(), engine.memory())
    events += later.advance(ct.SECOND) + later.advance(ct.MINUTE)
    assert (events[-1].id, events[-1].state) == (opened.id, "close")


@pytest.mark.parametrize(
    ("assess", "state", "cause"),
    [
        (lambda _: None, dict, "returned a NoneType"),
        (lambda _: sys.exit(), dict, "sys.exit"),
        (lambda _: ct.Assessment(score=np.nan), dict, "score is nan"),
        (lambda _: finding(zone="hal"), dict, "the zone 'hal'"),
        (lambda _: finding(kind="capacity"), dict, "the twin's own"),
        (lambda _: finding(severity="dire"), dict, "dire"),
        (lambda _: finding(place=(np.inf, 0)), dict, "place is inf"),
        (lambda _: ct.Assessment(findings=finding().findings * 201), dict, "201 findings"),
        (lambda evidence: evidence.zones.capacity.fill(1e6), dict, "read-only"),
        (lambda _: ct.Assessment(), lambda: {"model": object()}, "cannot be stored"),
    ],
)
def test_whatever_a_detector_does_the_twins_own_alert_goes_out_and_its_memory_is_saved(
    assess, state, cause, tmp_path
):
    engine, events = counted(assessing(assess, state), None, 500)
    assert "capacity" in [event.kind for event in events]
    engine.memory().save(tmp_path / "memory.npz")
    (failure,) = engine.snapshot().failures
    assert cause in failure.cause


def test_a_behaviour_runs_only_where_it_is_listed_or_passed_in(install):
    install("museum")
    from crowdtwin_museum import Stroll

    assert walk(corridor()).seconds == pytest.approx(18 / 2, abs=1)
    listed = walk(corridor(plugins={"stroll": {"zone": "gallery"}}))
    assert listed.seconds == pytest.approx(8 / 2 + 10 / 1, abs=1)
    assert walk(corridor(), partial(Stroll, zone="gallery")) == listed


def spoiling(**values):
    def adjust_motion(_, crowd):
        for name, value in values.items():
            crowd.people[name] = value() if callable(value) else value

    return type("Mine", (ct.PluginBehaviour,), {"adjust_motion": adjust_motion})


@pytest.mark.parametrize(
    ("listed", "passed", "cause"),
    [
        ({"absent": True}, [], "broken_parts:Absent cannot be imported"),
        ({"stroll": {"zone": "attic"}}, [], "KeyError: 'attic'"),
        ({}, [spoiling(desired_speed=0, x=lambda: 1 / 0)], "ZeroDivisionError"),
        ({}, [spoiling(heading_x=np.nan)], "heading_x to nan"),
        ({}, [spoiling(goal=10**6)], "goal to 1e"),
        ({}, [str], "no subclass"),
    ],
)
def test_people_walk_as_if_a_behaviour_that_fails_were_not_there(install, listed, passed, cause):
    install("museum", "broken")
    with pytest.warns(ct.ResultWarning, match=cause):
        run = walk(corridor(plugins=listed), *passed)
    assert run.tracks.equals(walk(corridor()).tracks)


@pytest.mark.parametrize(
    ("reading", "fault"),
    [
        (ct.Level(zone=np.str_("A"), count=np.float32(3)), None),
        (ct.Sightings(ids=np.array(["a"]), points=np.array([[1.0, 2.0]])), None),
        (ct.Level(zone="A", count="3"), "Expected `float`, got `str`"),
        (ct.Level(zone="A", count=3, time=1.5), "time"),
        (ct.Level(zone="A", count=-3), "negative"),
        (ct.Sightings(ids=("a",), points=()), "1 ids for 0 points"),
        ({"count": 3}, "a dict, which is no reading"),
    ],
)
def test_a_registered_formats_readings_are_made_plain_or_rejected(install, reading, fault):
    ct.register_format("mine", SimpleNamespace(read=lambda _: [reading]))
    decoded = registry.read_payload("mine", ct.Payload(b"x"))
    if fault:
        assert not decoded.readings
        assert fault in decoded.faults[0]
    else:
        assert "np." not in repr(decoded.readings[0])
    with pytest.raises(ValueError, match="own formats"):
        ct.register_format("axis", SimpleNamespace())
