import csv
import math

import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely.affinity import rotate, translate
from support.drawings import INCHES, METRES, MILLIMETRES, UNITLESS, Sheet
from support.importing import drawn, floor, is_walkable, says, started
from typer.testing import CliRunner

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.authoring.importers.choices import Role, Unit
from crowdtwin.twin.authoring.importers.drafting.roles import role_of
from crowdtwin.twin.cli.main import app


def office_walls(*, openings=True):
    """Two rooms side by side, with a way in at the west and a door between them."""
    walls = shapely.box(0, 0, 20, 10) - shapely.box(0.3, 0.3, 11.9, 9.7) - shapely.box(12.1, 0.3, 19.7, 9.7)
    return walls - shapely.box(-1, 4, 1, 5) - shapely.box(11, 7, 13, 8) if openings else walls


@pytest.mark.parametrize("how", ["outline", "lines", "hatch"])
@pytest.mark.parametrize("layer", ["A-WALL", "0", "Ground floor"])
def test_walls_alone_give_the_floor_and_the_way_in_however_they_are_drawn(tmp_path, how, layer):
    sheet = Sheet(MILLIMETRES, 1000)
    getattr(sheet, how)(layer, office_walls())
    result = sheet.started(tmp_path)
    assert floor(result).area == pytest.approx(200 - office_walls().area, abs=0.5)
    (door,) = drawn(result, "door")
    assert door.shape.distance(shapely.Point(0, 4.5)) < 0.05
    assert (is_walkable(result, 12, 7.5), is_walkable(result, 12, 3), result.doubts) == (True, False, ())


def test_single_lines_are_thin_walls_and_a_wide_gap_is_a_door(tmp_path):
    sheet = Sheet()
    sheet.lines(
        "walls", shapely.LineString([(8, 0), (0, 0), (0, 20), (10, 20), (10, 10), (30, 10), (30, 0), (12, 0)])
    )
    result = sheet.started(tmp_path)
    assert floor(result).area == pytest.approx(400, rel=0.01)
    assert [door.shape.length for door in drawn(result, "door")] == [pytest.approx(4, abs=0.2)]


@pytest.mark.parametrize("openings", [True, False])
@pytest.mark.parametrize("layer", ["A-DOOR", "0"])
def test_swings_become_doors_between_named_rooms_that_people_walk_through(tmp_path, openings, layer):
    sheet = Sheet(MILLIMETRES, 1000)
    sheet.lines("A-WALL", office_walls(openings=openings))
    sheet.swing(layer, 0.3, 5, -90)
    sheet.swing(layer, 12.1, 8, -90)
    sheet.space.add_text("Foyer", dxfattribs={"insert": sheet.at(5, 5), "layer": "A-ANNO-TEXT"})
    sheet.space.add_mtext("Office\\P71 m²", dxfattribs={"insert": sheet.at(15, 5)})
    sheet.space.add_linear_dim(sheet.at(0, -2), (0, 0), sheet.at(20, 0)).render()
    result = sheet.started(tmp_path)
    outer, inner = sorted(drawn(result, "door"), key=lambda door: door.is_inner)
    assert result.site.zone_ids == ("Foyer", "Office", "all")
    assert (inner.from_zone, inner.into, outer.is_inner) == ("Foyer", "Office", False)
    assert inner.shape.hausdorff_distance(shapely.LineString([(12.1, 7), (12.1, 8)])) < 0.05
    (tmp_path / "people.csv").write_text(f"time,id,x,y,door\n0,a,18,2,{outer.id}\n")
    options = [
        "--people",
        tmp_path / "people.csv",
        "--duration",
        60,
        "--out",
        tmp_path / "tracks.csv",
        "--threads",
        1,
    ]
    assert CliRunner().invoke(app, list(map(str, ["simulate", result.site.folder, *options]))).exit_code == 0
    last = list(csv.DictReader((tmp_path / "tracks.csv").read_text().splitlines()))[-1]
    assert (float(last["x"]) < 1, float(last["time"]) < 30) == (True, True)


@pytest.mark.parametrize(("corridor", "has_swings"), [(1.8, True), (3, True), (3, False)])
def test_a_corridor_is_floor_however_many_more_walls_its_rooms_have(tmp_path, corridor, has_swings):
    sheet, starts = Sheet(), range(0, 12, 3)
    rooms = [shapely.box(x, 0, x + 2.8, 4).union(shapely.box(x + 1, -1, x + 2, 1)) for x in starts]
    rooms += [rotate(room, 180, (5.9, -0.2 - corridor / 2)) for room in rooms]
    hall = shapely.box(0, -0.2 - corridor, 11.8, -0.2)
    way_in = shapely.box(-1, -2, 1, -0.2)
    outline = shapely.union_all(rooms).envelope.buffer(0.2, join_style="mitre")
    sheet.lines("walls", outline - shapely.union_all([*rooms, hall, way_in]))
    for x in starts:
        sheet.space.add_text(f"Room {x}", dxfattribs={"insert": (x + 1, 2)})
        if has_swings:
            sheet.swing("doors", x + 1, 0, 0)
            sheet.swing("doors", 10.8 - x, -0.4 - corridor, 180)
    result = sheet.started(tmp_path)
    (outer,) = (door for door in drawn(result, "door") if not door.is_inner)
    assert (floor(result).covers(hall.buffer(-0.05)), result.doubts) == (True, ())
    assert outer.shape.hausdorff_distance(shapely.LineString([(-0.2, -2), (-0.2, -0.2)])) < 0.1
    assert len(drawn(result, "door")) == 1 + len(starts) * has_swings


def test_a_forecourt_and_a_light_well_stay_outside(tmp_path):
    sheet = Sheet()
    building = shapely.box(0, 0, 30, 30) - shapely.box(3, 0, 9, 6) - shapely.box(20, 5, 23, 30)
    sheet.lines("walls", building)
    sheet.swing("doors", 5, 6, 0)
    result = sheet.started(tmp_path)
    assert floor(result).area == pytest.approx(building.area, rel=0.01)
    assert [door.shape.centroid.y for door in drawn(result, "door")] == [pytest.approx(6)]


def test_jupedsims_layers(tmp_path):
    sheet = Sheet()
    sheet.outline("jps-walkablearea", shapely.box(0, 0, 20, 10))
    sheet.outline("jps-obstacles", shapely.box(8, 3, 12, 7))
    sheet.outline("jps-exits", shapely.box(19, 1, 20, 3))
    sheet.outline("jps-distributions", shapely.box(1, 1, 3, 3))
    sheet.lines("jps-journeys", shapely.LineString([(2, 2), (19.5, 2)]))
    sheet.space.add_mtext("number=10", dxfattribs={"insert": (2, 2), "layer": "jps-parameters"})
    result = sheet.started(tmp_path)
    assert (floor(result).area, result.site.zone_ids) == (184, ("start-1", "all"))
    assert [door.shape.area for door in drawn(result, "door")] == [2]


def test_curves_and_mirrored_scaled_nested_blocks_in_arrays_land_where_they_are_drawn(tmp_path):
    sheet = Sheet()
    corners = [(0, 0, 0), (30, 0, 1), (30, 20, 0), (0, 20, 0)]
    sheet.space.add_lwpolyline(corners, format="xyb", close=True, dxfattribs={"layer": "floor"})
    sheet.document.blocks.new("one", base_point=(5, 5)).add_circle((6, 5), 0.25)
    sheet.document.blocks.new("outer").add_blockref("one", (0, 0), dxfattribs={"xscale": -2, "yscale": 2})
    sheet.space.add_blockref("outer", (10, 5), dxfattribs={"layer": "columns"}).grid((2, 3), (10, 6))
    result = sheet.started(tmp_path)
    assert floor(result).area == pytest.approx(600 + 50 * math.pi - 6 * math.pi / 4, abs=0.5)
    centres = {
        (round(o.shape.centroid.x, 1), round(o.shape.centroid.y, 1)) for o in drawn(result, "obstacle")
    }
    assert centres == {(x, y) for x in (8, 14, 20) for y in (5, 15)}


def test_an_outline_within_the_floor_is_a_hole_but_a_symbol_is_not(tmp_path):
    sheet = Sheet()
    sheet.outline("walkable", shapely.box(0, 0, 20, 10) - shapely.box(8, 3, 12, 7))
    sheet.document.blocks.new("manhole").add_circle((0, 0), 0.4)
    sheet.space.add_blockref("manhole", (3, 3), dxfattribs={"layer": "walkable"})
    assert floor(sheet.started(tmp_path)).area == 184


@pytest.mark.parametrize(
    ("declared", "scale"),
    [
        (MILLIMETRES, 1),
        (METRES, 1000),
        (METRES, 100),
        (UNITLESS, 1000),
        (UNITLESS, 1),
        (INCHES, 1 / 0.0254),
        (INCHES, 1000),
        (INCHES, 1),
    ],
)
def test_the_true_unit_is_found_whatever_is_declared(tmp_path, declared, scale):
    sheet = Sheet(declared, scale)
    sheet.outline("floor", shapely.box(0, 0, 30, 20))
    sheet.swing("doors", 5, 0, 0)
    assert floor(sheet.started(tmp_path)).area == pytest.approx(600)


def test_the_user_has_the_last_word_on_units_and_layers(tmp_path):
    sheet = Sheet()
    sheet.outline("floor", shapely.box(0, 0, 100, 100))
    sheet.outline("XK7", shapely.box(10, 10, 20, 20))
    sheet.outline("old walls", shapely.box(50, 50, 60, 60))
    sheet.document.layers.add("old walls").freeze()
    result = sheet.started(tmp_path)
    assert (floor(result).area, says(result, "'XK7'"), says(result, "hidden: 'old walls'")) == (
        10_000,
        True,
        True,
    )
    told = sheet.started(tmp_path, units=Unit.FEET, layers={"xk7": Role.OBSTACLE, "old walls": Role.OBSTACLE})
    assert floor(told).area == pytest.approx(9800 * 0.3048**2)
    with pytest.raises(InputError, match="no layer 'XK77': did you mean 'XK7'"):
        sheet.started(tmp_path, layers={"XK77": Role.WALL})


@pytest.mark.parametrize(
    "stray", [shapely.box(90_000, 0, 90_001, 1), shapely.LineString([(700, 800), (701, 800)])]
)
def test_a_stray_shape_is_left_out_and_does_not_sway_the_unit(tmp_path, stray):
    sheet = Sheet(UNITLESS)
    sheet.lines("walls", office_walls())
    sheet.lines("walls", stray)
    result = sheet.started(tmp_path)
    assert (floor(result).bounds[2], says(result, "as strays")) == (19.7, True)


def test_blocks_that_hold_themselves_or_multiply_are_refused(tmp_path):
    def nested(depth, copies, innermost):
        sheet = Sheet()
        innermost(sheet.document.blocks.new("b0"))
        for level in range(depth):
            block = sheet.document.blocks.new(f"b{level + 1}")
            for copy in range(copies):
                block.add_blockref(f"b{level}", (copy, level))
        sheet.space.add_blockref(f"b{depth}", (0, 0))
        return sheet

    def line(block):
        block.add_line((0, 0), (1, 0))

    def array(block):
        line(block.doc.blocks.new("line"))
        block.add_blockref("line", (0, 0)).grid((30_000, 30_000), (1, 1))

    for sheet, cause in (
        (nested(2, 1, lambda block: block.add_blockref("b2", (0, 0))), "'b2' holds itself"),
        (nested(40, 1, line), "nested over 32"),
        (nested(20, 10, line), "over 200,000 shapes"),
        (nested(20, 10, lambda block: block.add_text("a")), "over 200,000 shapes"),
        (nested(0, 0, array), "over 200,000 shapes"),
    ):
        with pytest.raises(InputError, match=cause):
            sheet.started(tmp_path)


@pytest.mark.parametrize(
    ("centre", "radius"), [((1e300, 0), 1), ((0, 0, 1e300), 1), ((1e10, 1e10), 1e-5), ((5, 5), math.inf)]
)
def test_a_curve_beyond_all_precision_is_named_and_costs_nothing_else(tmp_path, centre, radius):
    sheet = Sheet()
    sheet.outline("floor", shapely.box(0, 0, 30, 20))
    sheet.space.add_arc(centre, radius, 0, 90, dxfattribs={"layer": "walls"})
    result = sheet.started(tmp_path)
    assert (floor(result).area, says(result, "Not read: 1 ARC")) == (600, True)


def test_padded_lines_and_a_byte_order_mark_change_nothing(tmp_path):
    sheet = Sheet(MILLIMETRES, 1000)
    sheet.outline("floor", shapely.box(0, 0, 30, 20))
    sheet.started(tmp_path)
    padded = "\ufeff" + (tmp_path / "plan.dxf").read_text().replace("\n", "  \r\n")
    (tmp_path / "again").mkdir()
    assert floor(started(tmp_path / "again", "padded.dxf", padded)).area == pytest.approx(600)


def test_files_with_nothing_to_use_are_refused_with_the_cause(tmp_path):
    sheet = Sheet()
    sheet.lines("dimensions", office_walls())
    with pytest.raises(InputError, match=r"no visible floor or wall.*'dimensions'.*--layer"):
        sheet.started(tmp_path)
    whole = (tmp_path / "plan.dxf").read_text()
    for text in ("", "hello", whole[: len(whole) // 2]):
        with pytest.raises(InputError, match="no sound DXF"):
            started(tmp_path, "cut.dxf", text)


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("Floor1-Walls", Role.WALL),
        ("A-DOOR-IDEN", Role.IGNORE),
        ("A-FLOR-STRS", Role.STAIRS),
        ("S-COLS", Role.OBSTACLE),
        ("Außenwände", Role.WALL),
        ("Türen", Role.DOOR),
        ("entranceGates", Role.OBSTACLE),
        ("walkable_areas", Role.FLOOR),
        ("Innentüren", Role.DOOR),
        ("Doors and windows", Role.OPENING),
        ("A-WALL-HEAD", Role.IGNORE),
        ("roof plan$0$A-WALL", Role.WALL),
        ("Raumstempel", Role.IGNORE),
        ("Struktur", None),
        ("outdoor", None),
        ("color", None),
    ],
)
def test_a_layers_role_is_told_by_whole_words(name, role):
    assert role_of(name) is role


def test_every_kind_of_entity_is_an_obstacle_also_in_a_binary_file(tmp_path):
    sheet, solid = Sheet(), {"dxfattribs": {"layer": "obstacles"}}
    sheet.outline("floor", shapely.box(0, 0, 40, 10))
    sheet.space.add_ellipse((3, 5), (2, 0), 0.5, **solid)
    sheet.space.add_spline([(7, 4), (9, 4), (9, 6), (7, 6), (7, 4)], **solid)
    sheet.space.add_solid([(12, 4), (14, 4), (12, 6), (14, 6)], **solid)
    sheet.space.add_lwpolyline([(18, 3), (18, 7)], dxfattribs={"layer": "walls", "const_width": 1})
    sheet.space.add_mline(
        [(23, 3), (23, 7)], dxfattribs={"layer": "walls", "scale_factor": 0.3}
    ).set_justification(1)
    sheet.space.add_polyline2d([(27, 4), (29, 4), (28, 7)], close=True, **solid)
    sheet.space.add_arc((-33, 5), 1, 0, 270, dxfattribs={"layer": "obstacles", "extrusion": (0, 0, -1)})
    sheet.space.add_line((33, 4), (33, 5), **solid)
    sheet.space.add_line((33, 5), (32, 5), **solid)
    sheet.space.add_xline((0, 0), (1, 1), **solid)
    sheet.document.saveas(tmp_path / "plan.dxf", fmt="bin")
    result = started(tmp_path, "plan.dxf")
    inside = shapely.points([(x, 5.2) for x in (3, 8, 13, 18.4, 23.15, 28, 33.3)])
    assert (floor(result).contains(inside).tolist(), says(result, "1 XLINE")) == ([False] * 7, True)


@settings(max_examples=10)
@given(turn=st.floats(0, 360), x=st.floats(-5e6, 5e6))
def test_a_building_is_found_at_any_angle_and_place(tmp_path_factory, turn, x):
    sheet = Sheet(MILLIMETRES, 1000)
    sheet.lines("walls", translate(rotate(office_walls(), turn), x, x / 2))
    result = sheet.started(tmp_path_factory.mktemp("turned"))
    assert floor(result).area == pytest.approx(200 - office_walls().area, abs=0.5)
    assert len(drawn(result, "door")) == 1
