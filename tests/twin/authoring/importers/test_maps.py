"""WKT, GeoJSON and Vadere."""

import json
from contextlib import suppress

import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely import LineString, Point, box
from shapely.affinity import affine_transform
from support.importing import drawn, floor, is_walkable, says, started
from support.sites import feature, hall

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.authoring.importers.choices import Role

YARD = box(0, 0, 30, 20) - box(10, 5, 20, 15)


def in_degrees(shape):
    """At 60° north, where a degree is 55,800 m to the east and 111,412 m to the north."""
    return affine_transform(shape, [1 / 55_800, 0, 0, 1 / 111_412, 10.7, 60])


def collection(*entries, place=lambda shape: shape, **more):
    features = [
        {"type": "Feature", "properties": properties, "geometry": shapely.geometry.mapping(place(shape))}
        for shape, properties in entries
    ]
    return json.dumps({"type": "FeatureCollection", "features": features, **more})


@pytest.mark.parametrize(
    "text",
    [
        YARD.wkt,
        f"\ufeffGEOMETRYCOLLECTION (GEOMETRYCOLLECTION ({YARD.wkt.lower()}), POINT (1 1))\r\n",
        f'id,wkt\n1,"{shapely.force_3d(YARD, 4).wkt}"\n',
        f"{(YARD & box(0, 0, 15, 20)).wkt}\n{(YARD & box(15, 0, 30, 20)).wkt}",
        f"SRID=4326;{in_degrees(YARD).wkt}",
        affine_transform(YARD, [1000, 0, 0, 1000, 0, 0]).wkt,
        affine_transform(YARD, [1, 0, 0, 1, 600_000, 5_300_000]).wkt,
    ],
)
@pytest.mark.parametrize("name", ["plan.wkt", "plan.txt"])
def test_wkt_in_its_usual_forms_gives_one_floor(tmp_path, name, text):
    assert floor(started(tmp_path, name, text)).area == pytest.approx(500, rel=0.001)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.wkt", "", "holds no geometry"),
        ("a.wkt", "\nPOLYGON ((0 0, 9 0, 9 9))", "line 2 is faulty"),
        ("a.wkt", "POLYGON ((0 0, 9 0, 9 9, 0 0)", "lacks a closing bracket"),
        ("a.wkt", "POLYGON ((0 0, nan 0, 9 9, 0 0))", "not a number"),
        ("a.wkt", "GEOMETRYCOLLECTION (" * 100_000, "nested over 16"),
        ("a.wkt", "CURVEPOLYGON (CIRCULARSTRING (0 0, 4 0, 0 0))", "has curves"),
        ("a.wkt", "POINT (1 1)", "only points"),
        ("a.wkt", "LINESTRING (0 0, 9 0)", "nothing in it encloses a floor"),
        ("a.geojson", '{"features": [}', "line 1, column 15"),
        ("a.geojson", "[" * 100_000, "nested far too deep"),
        ("a.json", '{"a": 1}', "neither GeoJSON nor"),
        ("a.geojson", collection(), "holds no shapes"),
        ("a.scenario", '{"scenario": {"topography": {"attributes": {}}}}', "bounds"),
        ("a.scenario", "[]", "no topography"),
    ],
    ids=lambda value: value[:30],
)
def test_what_cannot_be_used_is_refused_with_its_cause_and_nothing_is_written(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        started(tmp_path, name, text)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_plan_of_our_own_keeps_its_features_and_comes_to_metres(tmp_path):
    features = [*hall(), feature("service", Point(5, 5), id="till", servers=3)]
    entries = [(shapely.geometry.shape(one["geometry"]), one["properties"]) for one in features]
    result = started(tmp_path, "a.geojson", collection(*entries, place=in_degrees))
    assert (result.site.zone_ids, drawn(result, "service")[0].servers) == (("left", "right"), 3)
    assert floor(result).area == pytest.approx(600, rel=0.001)


def test_web_mercator_is_shrunk_to_true_metres(tmp_path):
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::3857"}}
    text = collection((box(0, 8_399_738, 60, 8_399_778), {}), crs=crs)  # at 60° north
    assert floor(started(tmp_path, "a.geojson", text)).area == pytest.approx(600, rel=0.01)


def test_an_openstreetmap_building_has_walled_rooms_and_joined_storeys(tmp_path):
    text = collection(
        (box(0, 0, 30, 4), {"indoor": "corridor", "level": "0-1"}),
        (box(0, 4, 10, 12), {"indoor": "room", "level": "1", "name": "Lab", "capacity": "25"}),
        (Point(5, 4), {"door": "hinged", "level": "1"}),
        (box(30, 0, 38, 3), {"indoor": "area", "stairs": "yes", "level": "0;1"}),
        (box(20, 4, 22, 6), {"indoor": "room", "highway": "elevator", "level": "0;1"}),
        (Point(0, 2), {"entrance": "main", "level": "0", "name": "West"}),
        place=in_degrees,
    )
    result = started(tmp_path, "a.geojson", text)
    site = result.site
    assert (site.plan.storeys, result.doubts) == (("0", "1"), ())
    assert [(door.id, door.from_zone, door.into) for door in site.doors] == [
        ("West", None, "storey-0"),
        ("door-1", "storey-1", "Lab"),
    ]
    assert {zone.id: (zone.capacity, zone.within) for zone in site.zones} == {
        "storey-0": (None, "building"),
        "Lab": (25, None),
        "storey-1": (None, "building"),
        "building": (None, None),
    }
    assert ([way.width for way in drawn(result, "stairs")], len(drawn(result, "lift"))) == ([3], 1)
    x, y = drawn(result, "door")[1].shape.centroid.coords[0]
    assert [floor(result, "1").contains(Point(x + aside, y)) for aside in (0, 2)] == [True, False]


def test_imdf_levels_are_named_by_their_ordinals(tmp_path):
    text = collection(
        (box(0, 0, 30, 20), {"feature_type": "level", "id": "a1", "ordinal": -1}),
        (
            box(0, 0, 10, 20),
            {"feature_type": "unit", "level_id": "a1", "category": "classroom", "name": {"en": "Art"}},
        ),
        (box(15, 5, 16, 6), {"feature_type": "unit", "level_id": "a1", "category": "column"}),
        (
            LineString([(10, 2), (10, 3)]),
            {"feature_type": "opening", "level_id": "a1", "category": "pedestrian"},
        ),
    )
    result = started(tmp_path, "a.geojson", text)
    assert (result.site.plan.storeys, result.site.doors[0].into) == (("-1",), "Art")
    assert not floor(result, "-1").contains(Point(15.5, 5.5))


def test_bare_shapes_are_floor_and_zones_until_the_user_says_otherwise(tmp_path):
    content = json.loads(
        collection((box(0, 0, 30, 20), {}), (box(5, 5, 9, 9), {"Name": "Pond", "Type": "water"}))
    )
    content["features"] += [{"geometry": {"type": "Polygon", "coordinates": 7}}, {"geometry": None}]
    result = started(tmp_path, "a.json", json.dumps(content))
    assert (result.site.zone_ids, says(result, "malformed: 3.")) == (("Pond", "all"), True)
    assert not is_walkable(started(tmp_path, "a.json", layers={"water": Role.OBSTACLE}), 7, 7)


def rectangle(number, x, y, width, height, **more):
    return {
        "id": number,
        "shape": {"type": "RECTANGLE", "x": x, "y": y, "width": width, "height": height},
        **more,
    }


@pytest.mark.parametrize(
    ("waits", "streams"),
    [
        ({"absorber": {"enabled": False}}, {"spawner": {"constraintsTimeEnd": 99}}),
        ({"absorbing": False}, {"endTime": 99}),
    ],
)
def test_a_vadere_scenario_of_either_age(tmp_path, waits, streams):
    triangle = {"type": "POLYGON", "points": [{"x": 5, "y": 5}, {"x": 7, "y": 5}, {"x": 7, "y": 7}]}
    topography = {
        "attributes": {"bounds": {"x": 0, "y": 0, "width": 31, "height": 11}, "boundingBoxWidth": 0.5},
        "obstacles": [{"shape": triangle}, rectangle(9, 25.5, 0, 1, 11)],
        "sources": [rectangle(1, 1, 1, 1, 1, **streams), rectangle(2, 3, 1, 1, 1)],
        "targets": [rectangle(3, 24, 1, 1, 1), rectangle(4, 20, 1, 1, 1, **waits)],
        "stairs": [rectangle(5, 10, 1, 3, 2)],
        "measurementAreas": [rectangle(6, 14, 1, 3, 3)],
    }
    result = started(tmp_path, "a.scenario", json.dumps({"scenario": {"topography": topography}}))
    assert [door.id for door in result.site.doors] == ["target-3", "source-1"]
    assert result.site.zone_ids == ("area-6", "target-4", "source-2", "all")
    assert (floor(result).area, drawn(result, "terrain")[0].friction) == (pytest.approx(248), 0.49)
    assert says(result, "Filled in 40 m²")


POINTS = st.tuples(st.integers(0, 12), st.integers(0, 12))
SHAPES = st.one_of(
    st.lists(POINTS, min_size=3, max_size=6).map(lambda points: shapely.Polygon([*points, points[0]])),
    st.lists(POINTS, min_size=2, max_size=5).map(LineString),
    POINTS.map(Point),
)
WORDS = st.sampled_from(["", *Role])


@settings(max_examples=100)
@given(
    st.lists(
        st.tuples(SHAPES, st.fixed_dictionaries({"type": WORDS, "level": st.integers(0, 1)})), max_size=7
    )
)
def test_any_tangle_of_shapes_gives_a_site_or_a_cause(tmp_path_factory, entries):
    with suppress(InputError):
        result = started(tmp_path_factory.mktemp("tangle"), "a.geojson", collection(*entries))
        assert result.site.space.layout.floor.area > 0
