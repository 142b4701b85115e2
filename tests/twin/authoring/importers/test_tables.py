"""Tracks, counts and sheets of rooms."""

import csv
import io
import zipfile

import numpy as np
import openpyxl
import pytest
import shapely
from support.importing import drawn, floor, is_walkable, says, started
from support.live import client_for, counts

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.service.service import Service

ROOMS = """building,floor,room,capacity,door,device
Library,1,Reading room,120,North,c1
Library,1,Reading room,,South,c2
Library,1,Kitchen,8,,c3
Library,2,Kitchen,6,Main,c4
Library,2,Store,,,
"""


def walkers(scale=1):
    """People cross a hall from a door at the west to one at the east, round a kiosk in the middle."""
    rng, rows = np.random.default_rng(0), []
    for person in range(120):
        aside = rng.choice([-1, 1]) * rng.uniform(2.5, 7)
        way = shapely.LineString(
            [(0, rng.uniform(9, 11)), (8, 10 + aside), (22, 10 + aside), (30, rng.uniform(9, 11))]
        )
        for step, point in enumerate(shapely.get_coordinates(way.interpolate(np.arange(0, way.length, 0.6)))):
            rows.append(f"{person + step / 2},{person},{point[0] * scale:.2f},{point[1] * scale:.2f}\n")
    return "time,id,x,y\n" + "".join(rows)


def test_tracks_give_the_floor_its_obstacle_and_its_doors(tmp_path):
    strays = "50,ghost,900,900\n51,ghost,900.5,900\n50.25,40,15,10\n"
    result = started(tmp_path, "tracks.csv", walkers() + strays)
    assert [is_walkable(result, *at) for at in ((15, 15), (15, 10), (2, 2))] == [True, False, False]
    assert floor(result).bounds == pytest.approx((-0.4, 2.6, 30.4, 17.4), abs=0.5)
    doors = sorted((door.shape.centroid.x, door.shape.centroid.y) for door in drawn(result, "door"))
    assert np.array(doors) == pytest.approx(np.array([(0, 10), (30, 10)]), abs=1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (walkers(100), "give x and y in metres"),
        ("time,id,x,y\n0,a,1,1\n", "nobody in it takes a step"),
        ("time,id,x,y\n", "no rows"),
        ("time,id,x\n0,a,1\n", "no column y"),
        ("room,capacity\n", "lists no room"),
        ("t,name,x,y,location,type\n0,a,1,1,Hall,level\n", "the header has no column"),
        ("room,capacity\nH\ufffdrsaal,5\n", "row 2, which is not in UTF-8"),
        ("room,capacity\n" + "".join(f"r{n},5\n" for n in range(5001)), "over 5,000 rows"),
    ],
    ids=lambda value: value[:30],
)
def test_a_table_that_cannot_be_used_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        started(tmp_path, "a.csv", text)


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        ("Hut,24,,,\nHut,18,,,", "Row 4: 'Hut' holds 18 here, and 24 above"),
        ("Hut,18,b,,Hal", "row 3: its door is from 'Hal', which is no room: did you mean 'Hall'"),
        ("Hut,18,main,c1,", "with row 2, 'c1' counts one thing twice"),
        ('Hut,18,"a;b;c","c2;c3",', "row 3: it has 2 devices for 3 doors"),
        ('Hut,18,,,\n"Shed,5', "Left out row 4: a quotation mark"),
    ],
)
def test_a_clash_in_a_sheet_of_rooms_costs_only_itself(tmp_path, rows, note):
    result = started(tmp_path, "a.csv", f"room,capacity,door,device,from\nHall,50,main,c1,\n{rows}\n")
    capacities = {zone.id: zone.capacity for zone in result.site.zones}
    assert (capacities["Hall"], capacities["Hut"], says(result, note)) == (50, 18, True)
    assert [len(source.door_of_line) for source in result.site.settings.sources] == [1]


def test_counts_give_their_doors_or_zones(tmp_path):
    assert started(tmp_path, "a.csv", "time,zone,count\n0,a,1\n1,b,2\n").site.zone_ids == ("a", "b")
    (door,) = started(tmp_path, "b.csv", "time,door,in,out\n0,main,1,0\n").site.doors
    assert (door.id, door.into) == ("main", "all")


def test_a_towns_street_counters_give_footfall(tmp_path):
    rows = "".join(f"2026-04-13 {hour}:00,{name} Street,9,8\n" for hour in (10, 11) for name in "ABC")
    site = started(tmp_path, "a.csv", "Time,Location,In,Out\n" + rows).site
    assert (site.zones, [door.footfall for door in site.doors]) == ((), [True] * 3)


def test_a_sheets_devices_feed_rooms_that_roll_up_to_storey_and_building(tmp_path):
    result = started(tmp_path, "rooms.csv", ROOMS)
    capacities = {zone.id: zone.capacity for zone in result.site.zones}
    assert (capacities["storey 1"], capacities["Library"], says(result, "no sum: 'Store'")) == (
        128,
        134,
        True,
    )
    with Service(result.site, port=0) as service, client_for(service.url) as client:
        for device, message in (
            ("c1", {"in": 7, "out": 0}),
            ("c2", {"in": 0, "out": 2}),
            ("c3", {"count": 3}),
        ):
            client.post(f"/api/push/{device}", json=message)
        assert (counts(client)["storey 1"], counts(client)["Library"]) == (8, None)
        client.post("/api/push/c4", json={"in": 4, "out": 0})
        assert counts(client) == {
            "Library": 12,
            "storey 1": 8,
            "Reading room": 5,
            "storey 1 Kitchen": 3,
            "storey 2": 4,
            "storey 2 Kitchen": 4,
            "Store": None,
        }


def test_a_sheet_as_people_keep_it_gives_the_same_site(tmp_path):
    untidy = """Room list, by floor;;
;;
Building;Floor no.;Room name;Capacity (people);Notes;Doors;Sensor IDs
Library;1;Reading room;120;quiet;North, South;c1, c2
;;Kitchen;8;;-;c3
;;;
library;2;Kitchen;6,0;;Main;c4
;;Store;n/a
Total;;;134
"""
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Rooms")
    for row in csv.reader(io.StringIO(untidy), delimiter=";"):
        sheet.append([float(cell) if cell.isdecimal() else cell for cell in row])
    book.save(tmp_path / "c.xlsx")
    files = [("a.csv", ROOMS), ("b.csv", untidy.replace("\n", "\r\n")), ("c.xlsx", None)]
    clean, *others = (started(tmp_path, *file, name="same").site.settings for file in files)
    assert others == [clean, clean]


def test_a_buildings_own_entrance_is_what_its_rooms_doors_lead_from(tmp_path):
    text = (
        "building,room,door,from\nArts,Arts,Main,\nArts,Hall,H,\nArts,Stage,S,hall\nArts,Stage,Yard,outside\n"
    )
    doors = started(tmp_path, "a.csv", text).site.doors
    assert [(door.from_zone, door.into) for door in doors] == [
        (None, "Arts"),
        ("Arts", "Hall"),
        ("Hall", "Stage"),
        (None, "Stage"),
    ]


def test_formats_topics_and_lines(tmp_path):
    text = """room,door,device,vendor,topic,line,invert
A,a,24E124600C000001,,,,
A,b,x1,Xovis PC2SE,,Left,yes
A,c,x1,Xovis PC2SE,,Right,
A,d,s9,Milesight VS133,counters,,
"""
    settings = started(tmp_path, "a.csv", text).site.settings
    assert [(s.format, s.topic, s.device, s.door_of_line, s.invert) for s in settings.sources] == [
        ("milesight-lorawan", "application/+/device/24e124600c000001/event/up", None, {"1": "a"}, False),
        ("xovis", None, None, {"Left": "b", "Right": "c"}, ("Left",)),
        ("milesight", "counters", "s9", {"1": "d"}, False),
    ]


def test_names_stay_as_typed_and_a_bad_capacity_costs_only_itself(tmp_path):
    names = ["010", "1.10", "no", "null", "a: {b} #c", "Hörsaal", "=1+1", "7", "1e3"]
    result = started(
        tmp_path, "a.csv", "room,capacity\n" + "".join(f"{name},5\n" for name in names) + "x,many\n"
    )
    assert (result.site.zone_ids, says(result, "row 11: capacity is 'many'")) == (
        ("building", *names, "x"),
        True,
    )


@pytest.mark.parametrize("typed", ["1200", "1,200", "1.200", "1 200", "1'200", "1200.0", "1.200,00"])
def test_a_capacity_is_a_whole_number_however_it_is_grouped(tmp_path, typed):
    assert started(tmp_path, "a.csv", f'room,capacity\nHall,"{typed}"\n').site.zones[0].capacity == 1200


def test_a_workbook_that_is_damaged_or_swells_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as packed:
        packed.writestr("xl/workbook.xml", "room,capacity")
    with pytest.raises(InputError, match="no sound workbook"):
        started(tmp_path, "a.xlsx")
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = "room"
    book.save(tmp_path / "b.xlsx")
    with pytest.raises(InputError, match="over 50,000,000 cells"):
        started(tmp_path, "b.xlsx")
