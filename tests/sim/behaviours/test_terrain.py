import pytest
from shapely import box
from support.sites import feature, hall
from support.venues import Venue

LANES = [(3, 2), (3, 6), (3, 10), (3, 14)]


def test_terrain_and_lighting_multiply_and_a_later_polygon_lies_on_top(tmp_path):
    features = [
        *hall(),
        feature("terrain", box(0, 0, 30, 12), friction=0.5),
        feature("terrain", box(0, 4, 30, 12), friction=0.8),
        feature("lighting", box(0, 8, 30, 16), brightness=1 / 3),
    ]
    venue = Venue(tmp_path, features, [*LANES, (3, 18)], speed=1).run(8)
    assert venue.speeds[-10:].mean(axis=0) == pytest.approx([0.5, 0.8, 0.72, 0.9, 1], abs=0.015)
    assert "agents" not in venue.crowd.states


def test_the_xml_grid_slows_people_in_its_cells_only(tmp_path):
    cells = "".join(f'<cell x="{x}" y="{y}" friction="0.85"/>' for x in range(25, 75) for y in range(20, 40))
    (tmp_path / "floor.xml").write_text(f'<terrain cellSize="0.2">{cells}</terrain>')
    venue = Venue(tmp_path, hall(), LANES[:2], speed=1, terrain={"maps": [{"file": "floor.xml"}]}).run(20)
    slowed = venue.history["desired_speed"] < 0.9
    assert not slowed[:, 0].any()
    assert venue.history["desired_speed"][slowed] == pytest.approx(0.85)
    at_decisions = venue.x[:-1][slowed[1:]]
    assert 5 <= at_decisions[0] < 5.21
    assert 14.8 < at_decisions[-1] <= 15


def test_someone_steered_by_their_own_track_is_not_slowed_twice(tmp_path):
    venue = Venue(tmp_path, [*hall(), feature("terrain", box(0, 0, 30, 20), friction=0.5)], [(3, 10)], None)
    venue.people["heading_x"], venue.people["desired_speed"] = 1, 0.7
    assert venue.run(5).speeds[-1, 0] == pytest.approx(0.7, abs=0.01)
