"""Drawings as architects make them: outlines that stop at doors, swings, windows, frames and texts."""

import cmath
import math
import random
from itertools import pairwise

import pytest
import shapely
from shapely import LineString, Point, box
from support.drawings import INCHES, METRES, MILLIMETRES, UNITLESS, Sheet
from support.importing import drawn, floor, is_walkable

WEST_DOOR, INNER_DOOR = LineString([(0, 4), (0, 6)]), LineString([(20, 4), (20, 6)])
HALL = [[(0, 4), (0, 0), (20, 0), (20, 4)], [(20, 6), (20, 10), (0, 10), (0, 6)]]
ANNEX = [[(20, 4), (20, 0), (30, 0), (30, 10), (20, 10), (20, 6)]]


def sides(result):
    return {(door.from_zone, door.into) for door in result.site.doors}


def two_rooms(layers=("Room_A", "Room_B"), doors="Doors", slip=lambda: 0):
    """Each line stops short of its corners, or runs past them, by `slip()`."""
    sheet = Sheet()
    for layer, room in zip(layers, (HALL, ANNEX), strict=True):
        for chain in room:
            for start, end in pairwise(chain):
                start, end = complex(*start), complex(*end)
                way = (end - start) / abs(end - start)
                ends = start - slip() * way, end + slip() * way
                sheet.lines(layer, LineString([(point.real, point.imag) for point in ends]))
    for door in (WEST_DOOR, INNER_DOOR) if doors else ():
        sheet.lines(doors, door)
    return sheet


@pytest.mark.parametrize("doors", ["Doors", None])
@pytest.mark.parametrize("pillar", [None, "lines", "outline"])
def test_rooms_whose_outlines_stop_at_their_doors(tmp_path, doors, pillar):
    sheet = two_rooms(doors=doors)
    if pillar:
        getattr(sheet, pillar)("Room_A", box(8, 3, 12, 7))
    result = sheet.started(tmp_path)
    assert floor(result).area == pytest.approx(284 if pillar else 300, abs=0.4)
    assert (sides(result), result.doubts) == ({(None, "Room_A"), ("Room_A", "Room_B")}, ())
    assert [is_walkable(result, 20, y) for y in (2, 5)] == [False, True]


@pytest.mark.parametrize("seed", range(4))
def test_lines_that_miss_or_overshoot_their_corners(tmp_path, seed):
    chance = random.Random(seed)
    result = two_rooms(slip=lambda: chance.uniform(-0.08, 0.08)).started(tmp_path)
    assert floor(result).area == pytest.approx(300, abs=1)
    assert sides(result) == {(None, "Room_A"), ("Room_A", "Room_B")}


@pytest.mark.parametrize("layer", ["Floor", "Walls", "Layer 1"])
def test_one_layer_of_such_outlines_with_a_pillar(tmp_path, layer):
    sheet = two_rooms((layer, layer))
    sheet.outline(layer, box(8, 3, 12, 7))
    result = sheet.started(tmp_path)
    assert floor(result).area == pytest.approx(284, rel=0.01)
    assert sides(result) == {(None, "room-1"), ("room-1", "room-2")}


def test_rooms_a_wall_apart_that_windows_and_swings_close(tmp_path):
    sheet = Sheet()
    sheet.lines("Raum", LineString([(0, 4), (0, 0), (10, 0), (10, 4)]))
    sheet.lines("Raum", LineString([(10, 5), (10, 8), (8, 8)]))
    sheet.lines("Fenster", LineString([(8, 8), (2, 8)]))
    sheet.lines("Raum", LineString([(2, 8), (0, 8), (0, 5)]))
    sheet.lines("Raum", LineString([(10.3, 4), (10.3, 0), (15, 0), (15, 8), (10.3, 8), (10.3, 5)]))
    sheet.swing("Türen", 0, 5, -90)
    sheet.swing("Türen", 10.3, 5, -90)
    sheet.space.add_mtext("0.12\\PFoyer\\P80,0 m²", dxfattribs={"insert": (5, 5), "layer": "Raumstempel"})
    sheet.space.add_mtext("Büro", dxfattribs={"insert": (13, 2), "layer": "Raumstempel"})
    result = sheet.started(tmp_path)
    assert floor(result).area == pytest.approx(80 + 37.6 + 0.3, rel=0.015)  # less half of each line
    assert (sides(result), len(drawn(result, "door"))) == ({(None, "Foyer"), ("Foyer", "Büro")}, 2)


def office(sheet, walls, doors, windows):
    """Two offices on a corridor, 12 by 8 m. The walls' faces have no lines across their ends."""
    rooms = [box(0.3, 0.3, 11.7, 2.3), box(0.3, 2.5, 5.9, 7.7), box(6.1, 2.5, 11.7, 7.7)]
    gaps = [box(-1, 0.4, 1, 2.2), box(4.9, 2, 5.8, 3), box(6.2, 2, 7.1, 3), box(2, 7, 4, 9), box(8, 7, 10, 9)]
    faces = (box(0, 0, 12, 8) - shapely.union_all(rooms)).boundary - shapely.union_all(gaps)
    sheet.lines(walls, faces)
    for left in (2, 8):
        sheet.lines(windows, box(left, 7.8, left + 2, 7.88))
    for hinge, shut, opened in (
        (0.3 + 0.4j, 90, 0),
        (0.3 + 2.2j, -90, 0),
        (5.8 + 2.5j, 180, 90),  # back to back, each against the wall between them
        (6.2 + 2.5j, 0, 90),
    ):
        tip = hinge + cmath.rect(0.9, math.radians(opened))
        sheet.lines(doors, LineString([(hinge.real, hinge.imag), (tip.real, tip.imag)]))
        centre = sheet.at(hinge.real, hinge.imag)
        sheet.space.add_arc(centre, 0.9 * sheet.scale, *sorted((shut, opened)), dxfattribs={"layer": doors})
    for words, x, y, height in (
        ("CARPET", 1, 6, 0.1),
        ("Sales", 2, 5, 0.2),
        ("PROVIDE A SMOKE ALARM IN EACH ROOM", 6.3, 6, 0.2),
        ("18'4 x 17'", 8, 4, 0.2),
        ("Accounts", 8, 5, 0.2),
        ("Corridor", 5, 1, 0.2),
    ):
        sheet.space.add_text(words, height=height * sheet.scale, dxfattribs={"insert": sheet.at(x, y)})


def assert_is_the_office(result):
    assert floor(result).area == pytest.approx(22.8 + 2 * 29.12 + 1.2, abs=0.8)
    expected = {(None, "Corridor"), ("Sales", "Corridor"), ("Accounts", "Corridor")}
    assert (sides(result), result.doubts) == (expected, ())
    widths = sorted(door.shape.length for door in drawn(result, "door"))
    assert widths == pytest.approx([0.9, 0.9, 1.8], abs=0.02)
    assert [floor(result).intersects(Point(x, y)) for x, y in ((5.3, 2.4), (3, 2.4), (3, 7.85))] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    "layers",
    [
        ("A-WALL", "A-DOOR", "A-GLAZ"),
        ("plan$0$A-WALL", "plan$0$A-OPENING", "plan$0$A-OPENING"),
        ("Außenwände", "Innentüren", "Fenster"),
        ("Walls", "Layer 7", "Windows"),
        ("0", "0", "Windows"),
        ("0", "0", "0"),
    ],
)
def test_double_walls_swings_and_windows_on_any_layers(tmp_path, layers):
    office(sheet := Sheet(MILLIMETRES, 1000), *layers)
    assert_is_the_office(sheet.started(tmp_path))


@pytest.mark.parametrize(
    ("declared", "scale"), [(MILLIMETRES, 1 / 0.0254), (UNITLESS, 1 / 0.3048), (INCHES, 100), (METRES, 100)]
)
def test_the_doors_tell_the_unit(tmp_path, declared, scale):
    office(sheet := Sheet(declared, scale), "0", "0", "0")
    assert_is_the_office(sheet.started(tmp_path))


def test_a_frame_a_grid_and_a_slab_are_no_part_of_the_plan(tmp_path):
    office(sheet := Sheet(), "0", "0", "0")
    sheet.outline("0", box(-5, -6, 19, 11))
    sheet.lines("0", box(-4.5, -5.5, 18.5, 10.5))
    sheet.lines("0", LineString([(12, -5.5), (12, -3), (18.5, -3)]))
    sheet.space.add_text("Scale 1:100", height=0.3, dxfattribs={"insert": (13, -4)})
    sheet.document.linetypes.add("CENTER", [1, 0.8, -0.2])
    sheet.space.add_line((3, -2), (3, 9), dxfattribs={"linetype": "CENTER"})
    assert_is_the_office(sheet.started(tmp_path))
    office(sheet := Sheet(), "A-WALL", "A-DOOR", "A-GLAZ")
    sheet.outline("S-SLAB", box(-2, 0, 0, 3))
    sheet.lines("S-FNDN-WALL", box(0.1, 0.1, 11.9, 7.9))
    assert_is_the_office(sheet.started(tmp_path))


def test_a_recessed_window_is_no_door_where_a_doorway_has_none_drawn(tmp_path):
    sheet = Sheet()
    sheet.outline("walls", box(0, 0, 12, 8) - box(0.4, 0.4, 11.6, 7.6) - box(-1, 2, 1, 5) - box(4, 7, 6, 9))
    sheet.lines("windows", box(4, 7.6, 6, 7.7))
    (door,) = drawn(sheet.started(tmp_path), "door")
    assert door.shape.centroid.distance(Point(0, 3.5)) < 0.05
