import json
from dataclasses import asdict

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from shapely import LineString, Point, Polygon, box
from support.sites import feature, hall, write_site
from typer.testing import CliRunner

from crowdtwin.sim.plan import Door
from crowdtwin.twin.cli.main import app
from crowdtwin.twin.site.errors import SiteError
from crowdtwin.twin.site.reader import load_site, read_site
from crowdtwin.twin.site.schema import SiteFile
from crowdtwin.twin.site.warnings import site_warnings

BOMB = "name: x\na0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12)
)
BOW_TIE = Polygon([(0, 0), (4, 4), (4, 0), (0, 4)])
UPSTAIRS = feature("floor", box(0, 0, 10, 10), storey="up")


def typed(folder, text):
    (folder / "site.yaml").write_text(text)
    return folder / "site.yaml"


def errors_of(path):
    with pytest.raises(SiteError) as raised:
        load_site(path)
    return [
        f"{diagnostic.file.name}, {diagnostic.place}: {diagnostic.cause}"
        for diagnostic in raised.value.errors
    ]


def link(points, **properties):
    return feature("link", LineString(points), **{"id": "ramp", "to_storey": "up"} | properties)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "holds no keys"),
        ("- a", "holds no keys"),
        ("timezone: UTC", "`name` is missing"),
        ("name: x\nzones:\n\t- id: a", "line 3: found character '\\t'"),
        ("name: x\nzones: [{id: a}\ndoors: []", "from line 2"),
        ("name: x\nname: y", "line 2: 'name' is already set on line 1"),
        ("name: x\ntimezon: UTC", "line 2: there is no key 'timezon': did you mean 'timezone'?"),
        (
            "name: x\nmodel:\n  raduis: 0.2",
            "line 3: there is no key 'raduis' in model: did you mean 'radius'",
        ),
        ("name: x\nmqtt: {prot: 1}", "did you mean 'port'?"),
        ("name: x\ndoors: [{id: a, fromm: b}]", "did you mean 'from'?"),
        (
            "name: x\nzones:\n- id: a\n- id: b\n  capacity: 1,5",
            "line 5: zones[2].capacity is '1,5': give a num",
        ),
        ("name: x\nzones: [{id: a, capacity: -3}]", "give greater than 0"),
        ("name: x\nzones: [{id: a, capacity: inf}]", "finite"),
        ("name: x\nzones: hall", "zones is 'hall': give a list"),
        ("name: x\nzones:\n- capacity: 3", "line 3: `id` is missing from zones[1]"),
        ("name: x\nzones:\n- id: a\n- id: a", "line 4: zones lists 'a' twice"),
        ("name: x\ntimezone: Vienna", "did you mean 'Europe/Vienna'?"),
        ("name: x\ntimezone: UTC+1", "such as Europe/Vienna"),
        ("name: x\ntimezone: ../x", "no timezone"),
        ("name: a/b", "cannot name a topic or a folder"),
        ("name: ..", "cannot name a topic or a folder"),
        ("name: x\nzones: [{id: hall}]\ndoors:\n- id: a\n  into: hal", "line 5: door 'a' leads into 'hal'"),
        ("name: x\nzones: [{id: h}]\ndoors: [{id: a, into: h, from: h}]", "same zone on both sides"),
        ("name: x\nzones: [{id: h}]\ndoors: [{id: a, into: outside, from: h}]", "name the inner side"),
        ("name: x\nplan: nowhere.geojson", "line 2: there is no file 'nowhere.geojson'"),
        ("name: x\nschedule: week.csv", "line 2: there is no file 'week.csv'"),
        ("name: x\nmodel: {step: 9}", "line 2: model: step is 9"),
        ("name: x\ncameras: [{id: c, ground_points: [[1, 2, 3, 4]]}]", "4 to 1,000 ground_points"),
        ("name: x\n[a]: b", "a key must be a word"),
        ("name: x\nzones: &z [*z]", "an alias holds itself"),
        pytest.param("name: " + "[" * 2000, "nested more than", id="deep"),
        pytest.param(BOMB, "over 200,000 values", id="alias bomb"),
        pytest.param("name: x\n" + "#" * 2**20, "larger than the limit", id="large"),
    ],
)
def test_an_error_in_the_site_file_is_named_once(tmp_path, text, expected):
    (diagnostic,) = errors_of(typed(tmp_path, text))
    assert expected in diagnostic


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        (
            [feature("zon", box(0, 0, 1, 1), id="a")],
            "feature 6: there is no kind 'zon': did you mean 'zone'?",
        ),
        ([{"type": "Feature"}], "no property `kind`"),
        ([7], "no property `kind`"),
        ([feature("zone", box(0, 0, 1, 1))], "feature 6 (zone): it has no property `id`"),
        ([feature("zone", box(0, 0, 1, 1), id="left")], "(zone 'left'): another zone has this id"),
        ([feature("zone", box(0, 0, 1, 1), id="a\n")], "remove the spaces"),
        ([feature("zone", box(0, 0, 1, 1), id="a", capcity=3)], "did you mean 'capacity'?"),
        ([feature("zone", box(0, 0, 1, 1), id="a", capacity="many")], "capacity is 'many': give a number"),
        ([feature("zone", box(0, 0, 1, 1), id="a", capacity=0)], "give more than 0"),
        ([feature("zone", box(0, 0, 1, 1), id="a", storey=2)], "storey '2' has no floor"),
        ([feature("zone", Point(0, 0), id="a")], "it is a Point: draw it as a Polygon"),
        ([feature("obstacle", BOW_TIE)], "self-intersection at 2, 2"),
        ([{**feature("obstacle", BOW_TIE), "geometry": None}], "no geometry"),
        (
            [{**feature("obstacle", BOW_TIE), "geometry": {"type": "Polygon", "coordinates": [1]}}],
            "malformed",
        ),
        ([feature("door", box(40, 0, 41, 1), id="far")], "10.0 m off the floor"),
        ([feature("door", box(0, 0, 1, 1), id="a", into="lefft")], "did you mean 'left'?"),
        ([feature("door", box(0, 0, 1, 1), id="a", form="left")], "did you mean 'from'?"),
        ([UPSTAIRS, link([(5, 5), (15, 5)])], "its end at 15, 5 is 5.0 m off the floor of storey 'up'"),
        ([UPSTAIRS, link([(5, 5), (8, 5)], to_storey="upp")], "did you mean 'up'?"),
        ([UPSTAIRS, link([(5, 5), (8, 5)], to_storey=None)], "`to_storey` is missing"),
        ([feature("floor", box(0, 0, 30_000, 20_000))], "millimetres"),
        ([feature("floor", box(2000, 2000, 2010, 2010), storey="up")], "8.2 km², and the limit is 5"),
        ([feature("floor", box(0, 0, 9, 0.1), storey="up")], "no room to stand"),
    ],
)
def test_an_error_in_the_plan_is_named_once(tmp_path, extra, expected):
    (diagnostic,) = errors_of(write_site(tmp_path, hall() + extra))
    assert diagnostic.startswith("plan.geojson")
    assert expected in diagnostic


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"features": [\n{},]}', "line 2, column"),
        ("[]", "no FeatureCollection"),
        pytest.param("[" * 100_000, "too deep", id="deep"),
        ('{"features": []}', "no floor"),
        (json.dumps({"features": [feature("floor", box(16.37, 48.2, 16.371, 48.201))]}), "longitude"),
    ],
)
def test_a_plan_that_is_wrong_as_a_whole(tmp_path, content, expected):
    path = write_site(tmp_path, [])
    (tmp_path / "plan.geojson").write_text(content)
    (diagnostic,) = errors_of(path)
    assert expected in diagnostic


def test_all_errors_come_at_once_and_none_is_blamed_on_another(tmp_path):
    write_site(
        tmp_path, [*hall(), feature("zone", BOW_TIE, id="shop"), feature("door", box(50, 0, 51, 1), id="d")]
    )
    text = """plan: plan.geojson
timezone: Mars
zones: [{capacity: 3}, {id: yard, capacity: lots}]
doors:
  - {id: a, into: shop}
  - {id: b, into: yard, colour: red}
  - {id: c, into: cellar}
"""
    places = [diagnostic.split(":")[0].split(", ")[1] for diagnostic in errors_of(typed(tmp_path, text))]
    lines = [f"line {line}" for line in (2, 3, 3, 6, 7)]
    assert places == ["", *lines, "feature 6 (zone 'shop')", "feature 7 (door 'd')"]


def test_of_thousands_of_errors_the_first_hundred_are_named(tmp_path):
    with pytest.raises(SiteError, match="There may be more") as raised:
        load_site(typed(tmp_path, "name: x\n" + "".join(f"key{n}: 1\n" for n in range(2000))))
    assert len(raised.value.errors) == 100


def test_ids_are_read_as_typed_and_values_as_meant(tmp_path):
    text = """name: 2025
doors:
zones:
  - &small {id: 010, capacity: 1.50}
  - {<<: *small, id: no}
  - {id: 1.10, capacity: 1e3}
  - {id: 12:30}
"""
    site = load_site(typed(tmp_path, text).parent)
    assert site.name == "2025"
    assert [(z.id, z.capacity) for z in site.zones] == [
        ("010", 1.5),
        ("no", 1.5),
        ("1.10", 1000),
        ("12:30", None),
    ]


def test_a_plan_from_a_gis_program_loads(tmp_path):
    floor = feature(
        "floor", Polygon([(0, 0, 3), (9, 0, 3), (9, 9, 3)]), fid=1, id=None, storey=1.0, stroke="red"
    )
    door = feature("door", LineString([(1, 0), (3, 0)]), id=7, storey=1, into="", capacity=None)
    door["geometry"] = {"type": "MultiLineString", "coordinates": [door["geometry"]["coordinates"]]}
    plan = load_site(write_site(tmp_path, [floor, door])).plan
    assert plan.storeys == ("1",)
    assert [(door.id, door.into, door.shape.geom_type) for door in plan.of(Door)] == [
        ("7", None, "LineString")
    ]


def test_from_outside_is_the_default(tmp_path):
    drawn = feature("door", box(5, 0, 6, 1), id="side", **{"from": "outside"})
    site = load_site(write_site(tmp_path, [*hall(), drawn], doors=[{"id": "west", "from": "outside"}]))
    assert not any(door.is_inner for door in site.plan.of(Door))
    assert {door.from_zone for door in site.doors} == {None}


@pytest.mark.parametrize(
    "line", ["mqtt: {password: hunter2}", "mqtt: mqtt://me:hunter2@127.0.0.1", "mqtt: {pass: 'hunter2}"]
)
def test_an_error_does_not_show_a_secret(tmp_path, line):
    (diagnostic,) = errors_of(typed(tmp_path, f"name: x\n{line}"))
    assert "line 2" in diagnostic
    assert "hunter2" not in diagnostic


@pytest.mark.parametrize(
    ("extra", "keys", "expected"),
    [
        ([], {}, None),
        ([UPSTAIRS, link([(5, 5), (8, 5)])], {}, None),
        ([UPSTAIRS], {}, "no door can be reached from the 100 m² round 5.0, 5.0 on storey 'up'"),
        ([feature("obstacle", box(2, 0, 3, 19.9))], {}, "(door 'west'): no route reaches it"),
        ([feature("zone", box(50, 0, 60, 9), id="far")], {}, "nobody can get there"),
        ([feature("line", LineString([(5, 0), (5, 9)]), id="west")], {}, "a door has this id too"),
        ([], {"zones": [{"id": "rigth", "capacity": 9}]}, "did you mean 'right'?"),
        ([], {"doors": [{"id": "cellar"}]}, "counts for no zone"),
    ],
)
def test_a_likely_slip_is_a_warning(tmp_path, extra, keys, expected):
    found = [
        str(warning) for warning in site_warnings(*read_site(write_site(tmp_path, hall() + extra, **keys)))
    ]
    assert len(found) == bool(expected)
    assert all(expected in warning for warning in found)


def test_check_exits_by_whether_the_site_is_usable(tmp_path):
    good = CliRunner().invoke(app, ["check", str(write_site(tmp_path, hall()))])
    assert (good.exit_code, good.output) == (0, "test is usable: 1 storey, 2 zones, 2 doors.\n")
    missing = CliRunner().invoke(app, ["check", str(tmp_path / "other.yaml")])
    assert missing.exit_code == 1
    assert "other.yaml: it cannot be read" in missing.output


def paths_in(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    return [found for key, child in children for found in ((*path, key), *paths_in(child, (*path, key)))]


@given(data=st.data())
def test_any_value_anywhere_loads_or_is_a_named_error(tmp_path_factory, data):
    keys = json.loads(json.dumps(asdict(SiteFile(name="x", plan="plan.geojson")), default=str))
    keys |= {"zones": [{"id": "left", "capacity": 5}], "doors": [{"id": "west", "into": "left"}]}
    files = json.loads(json.dumps({"site": keys, "plan": [*hall(), UPSTAIRS, link([(5, 5), (8, 5)])]}))
    for _ in range(3):
        *way, last = data.draw(st.sampled_from([path for path in paths_in(files) if len(path) > 1]))
        holder = files
        for key in way:
            holder = holder[key]
        odd = [None, True, 0, -1, 1e300, 10**400, float("nan"), "", "\0", "x" * 999, [], [[]], {}, {"a": 1}]
        holder[last] = json.loads(json.dumps(data.draw(st.sampled_from(odd))))
    path = write_site(tmp_path_factory.mktemp("site"), files["plan"])
    path.write_text(yaml.safe_dump(files["site"]))
    result = CliRunner().invoke(app, ["check", str(path)], catch_exceptions=False)
    assert ("is usable" if result.exit_code == 0 else str(path.parent)) in result.output


@pytest.mark.parametrize(
    ("extra", "doors", "reach"),
    [
        ([], [], 900),
        ([], [{"id": "west", "into": "left"}], 10_800),
        ([feature("coverage", box(0, 0, 9, 9))], [{"id": "west", "into": "left"}], 900),
    ],
)
def test_a_plan_that_may_have_counters_alone_is_forecast_for_hours(tmp_path, extra, doors, reach):
    horizons = load_site(write_site(tmp_path, hall() + extra, doors=doors)).horizons
    assert (min(horizons), max(horizons)) == (5, reach)
