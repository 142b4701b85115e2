"""IMDF archives, laid out as OGC 20-094 has them."""

import json
import zipfile

import pytest
import shapely
from shapely import LineString, Point, box
from shapely.affinity import affine_transform
from support.importing import drawn, floor, says, started

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.authoring.importers.choices import Role

WELLS = {"stairs": box(20, 0, 28, 3), "up": box(20, 3, 30, 4.5), "down": box(20, 4.5, 30, 6)}
LIFTS = [box(20, 8, 22, 10), box(22, 8, 24, 10)]


def station():
    """Two levels: a walkway of 20 by 10 m, rooms to its north, and the ways between them to its east."""
    files = {}

    def add(kind, key, shape=None, /, **properties):
        geometry = shape and affine_transform(shape, [1 / 55_800, 0, 0, 1 / 111_412, 10.7, 60])
        entry = {"id": key, "type": "Feature", "feature_type": kind, "properties": properties}
        entry["geometry"] = geometry and shapely.geometry.mapping(geometry)
        files.setdefault(f"{kind}.geojson", {"type": "FeatureCollection", "features": []})["features"] += [
            entry
        ]

    def related(category, origin, destination, kind):
        ends = {"origin": origin, "destination": destination}
        ends = {end: {"id": key, "feature_type": kind} for end, key in ends.items()}
        add("relationship", origin + destination, category=category, direction="directed", **ends)

    add("venue", "v", box(-50, -50, 80, 80), name={"en": "North Station", "nb": "Nord stasjon"})
    for ordinal, (level, name) in enumerate((("low", "Plattformer"), ("high", "Hall")), -1):
        add("level", level, box(0, 0, 30, 16), ordinal=ordinal, name={"nb": name}, outdoor=False)
        add("unit", f"walk-{level}", box(0, 0, 20, 10), category="walkway", level_id=level, name=None)
        for key, shape in WELLS.items():
            category = "stairs" if key == "stairs" else "escalator"
            add("unit", f"{key}-{level}", shape, category=category, level_id=level)
            mouth = LineString([(20, shape.bounds[1] + 0.2), (20, shape.bounds[3] - 0.2)])
            add("opening", f"to-{key}-{level}", mouth, category="pedestrian", level_id=level)
        for number, shape in enumerate(LIFTS):
            add("unit", f"lift-{number}-{level}", shape, category="elevator", level_id=level)
    related("escalator", "up-low", "up-high", "unit")
    related("escalator", "to-down-high", "to-down-low", "opening")
    add("unit", "shop", box(0, 10, 8, 16), category="room", level_id="high", name=None)
    add("anchor", "a", Point(4, 13), unit_id="shop")
    add("occupant", "o", category="bakery", anchor_id="a", name={"en": "Bakery", "nb": "Bakeri"})
    add("opening", "shop-door", LineString([(2, 10), (4, 10)]), category="pedestrian", level_id="high")
    for left in (8, 12):
        add("unit", f"wc-{left}", box(left, 10, left + 4, 16), category="restroom.unisex", level_id="high")
        door = LineString([(left + 1, 10), (left + 2, 10)])
        add("opening", f"wc-door-{left}", door, category="pedestrian", level_id="high")
    add("unit", "void", box(16, 10, 20, 16), category="opentobelow", level_id="high")
    add("fixture", "desk", box(9, 4, 11, 5), category="desk", level_id="high")
    entrance = {"category": "pedestrian.principal", "level_id": "high", "name": {"nb": "Vest"}}
    add("opening", "west", LineString([(0, 3), (0, 7)]), **entrance)
    files["manifest.json"] = {"version": "1.0.0", "language": "nb-NO"}
    return files


def zipped(folder, files, prefix="", **hints):
    with zipfile.ZipFile(folder / "venue.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(prefix + name, content if isinstance(content, str) else json.dumps(content))
            archive.writestr(f"__MACOSX/{prefix}._{name}", b"\0")
    return started(folder, "venue.zip", **hints)


def test_levels_units_openings_and_the_ways_between_them(tmp_path):
    result = zipped(tmp_path, station(), "export/")
    site, names = result.site, result.site.display_names
    assert (site.plan.storeys, result.doubts) == (("0", "-1"), ())
    assert (names.site, names.storey("-1"), names.zone("storey-0")) == ("Nord stasjon", "Plattformer", "Hall")
    assert floor(result, "-1").area == pytest.approx(200 + 24 + 30 + 8, abs=0.5)
    assert floor(result, "0").area == pytest.approx(262 + 96 - 2, abs=2)
    assert {(door.id, door.from_zone, door.into) for door in site.doors if "unisex" not in door.into} == {
        ("Vest", None, "storey-0"),
        ("door-4", "storey-0", "Bakeri"),
    }
    assert {"Restroom unisex", "Restroom unisex-2"} < set(site.zone_ids)
    escalators = {(way.storey, way.to_storey, way.one_way) for way in drawn(result, "escalator")}
    assert (escalators, len(drawn(result, "escalator"))) == ({("-1", "0", True), ("0", "-1", True)}, 2)
    assert [lift.storeys for lift in drawn(result, "lift")] == [("-1", "0")] * 2
    (stairs,) = drawn(result, "stairs")  # entered from the west on both levels, so it turns back
    assert (stairs.width, stairs.shape.length) == pytest.approx((1.5, 14), abs=0.05)


@pytest.mark.parametrize("name", ["venue", "venue/manifest.json"])
def test_an_unpacked_archive(tmp_path, name):
    (tmp_path / "venue").mkdir()
    for file, content in station().items():
        (tmp_path / "venue" / file).write_text(json.dumps(content), "utf-8-sig")
    assert "Bakeri" in started(tmp_path, name).site.zone_ids


def test_a_faulty_feature_costs_only_itself_and_a_category_can_be_given_a_role(tmp_path):
    files = station()
    del files["relationship.geojson"]
    files["fixture.geojson"]["features"] += [7, {"properties": {"name": {}}, "geometry": {"type": "Polygon"}}]
    files["unit.geojson"]["features"][-1]["properties"]["level_id"] = "gone"
    result = zipped(tmp_path, files, layers={"restroom.unisex": Role.IGNORE})
    assert says(result, "fixture.geojson: 2, 3")
    assert says(result, "1 of its features")
    assert "Restroom unisex" not in result.site.zone_ids
    assert [way.one_way for way in drawn(result, "escalator")] == [False, False]


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("unit.geojson", "{", "its unit.geojson: it is not JSON at line 1"),
        ("unit.geojson", "[]", "unit.geojson is no FeatureCollection"),
        ("level.geojson", '{"features": [{"properties": {}}]}', "no whole number as its `ordinal`"),
        ("unit.geojson", " " * 2**25 + "{}", "over 32 MiB"),
    ],
    ids=lambda value: value[:20],
)
def test_an_unusable_archive_is_refused_with_the_cause(tmp_path, file, content, cause):
    with pytest.raises(InputError, match=cause):
        zipped(tmp_path, station() | {file: content})
