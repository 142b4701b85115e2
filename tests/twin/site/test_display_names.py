import pytest
from shapely import LineString, box
from support.sites import feature, write_site

from crowdtwin.twin.site.errors import SiteError
from crowdtwin.twin.site.reader import load_site


def test_an_id_stands_in_for_a_name_that_is_not_given(tmp_path):
    zones = [{"id": "a", "display_name": "Aula"}, {"id": "b"}, {"id": "c", "display_name": 101}]
    doors = [{"id": "a", "into": "a", "display_name": "Front door"}]
    site = load_site(write_site(tmp_path, zones=zones, doors=doors))
    names = site.display_names
    assert site.zone_ids == ("a", "b", "c")
    assert [names.zone(zone) for zone in ("a", "b", "c", "gone")] == ["Aula", "b", "101", "gone"]
    assert (names.site, names.door("a"), names.storey("0")) == ("test", "Front door", "0")


def test_the_plan_names_features_and_storeys_and_the_site_file_wins(tmp_path):
    features = [
        feature("floor", box(0, 0, 9, 9), display_name="Ground\n floor"),
        feature("zone", box(0, 0, 4, 9), id="a", display_name="Drawn A"),
        feature("zone", box(4, 0, 9, 9), id="b", display_name="Drawn B"),
        feature("zone", box(4, 0, 9, 4), id="c", name="Foreign", label="Foreign", displayname="Foreign"),
        feature("line", LineString([(4, 0), (4, 9)]), id="l", display_name="x" * 500),
    ]
    zones = [{"id": "a", "display_name": "Aula"}, {"id": "b", "capacity": 5}]
    names = load_site(write_site(tmp_path, features, zones=zones, display_name="North")).display_names
    assert names.zones == {"a": "Aula", "b": "Drawn B", "c": "c"}
    assert (names.site, names.storey("0"), names.door("l")) == ("North", "Ground floor", "x" * 128)


def test_places_that_share_a_name_are_told_apart(tmp_path):
    zones = [
        {"id": "lib", "display_name": "Library"},
        {"id": "gym"},
        {"id": "lib-0", "display_name": "Ground", "within": "lib"},
        {"id": "gym-0", "display_name": "Ground", "within": "gym"},
        {"id": "f1", "display_name": "Foyer", "within": "lib-0"},
        {"id": "f2", "display_name": "Foyer", "within": "gym-0"},
        {"id": "s1", "display_name": "Store", "within": "gym"},
        {"id": "s2", "display_name": "Store", "within": "gym"},
    ]
    doors = [{"id": f"to-{zone}", "into": zone, "display_name": "Main door"} for zone in ("lib", "gym")]
    names = load_site(write_site(tmp_path, zones=zones, doors=doors)).display_names
    assert [names.zone(zone) for zone in ("lib-0", "f1", "f2", "s1")] == [
        "Ground, Library",
        "Foyer, Ground, Library",
        "Foyer, Ground, gym",
        "Store (s1)",
    ]
    assert names.doors == {"to-lib": "Main door, Library", "to-gym": "Main door, gym"}


def test_a_name_of_two_lines_is_refused_with_its_place(tmp_path):
    with pytest.raises(SiteError, match=r"zones\[1\].display_name: give printable text"):
        load_site(write_site(tmp_path, zones=[{"id": "a", "display_name": "one\ntwo"}]))
