import pytest
from shapely import LineString, box
from support.sites import feature, write_site

from crowdtwin.twin.site.errors import SiteError
from crowdtwin.twin.site.reader import read_site
from crowdtwin.twin.site.warnings import site_warnings


def read(folder, drawn, listed=None):
    door = feature("door", LineString([(20, 7), (20, 9)]), id="exit", **drawn)
    doors = [{"id": "exit", **(listed or {})}, {"id": "undrawn", "into": "hall", "width": 1}]
    plan = [feature("floor", box(0, 0, 20, 15)), door]
    return read_site(write_site(folder, plan, zones=[{"id": "hall"}], doors=doors))


@pytest.mark.parametrize(
    ("drawn", "listed", "flow", "basis"),
    [
        ({}, {}, 3.93, "drawing"),
        ({"flow": 1.3}, {}, 1.3, "flow"),
        ({"width": "1"}, {}, 1.82, "width"),
        ({"flow": 1.3}, {"flow": 0.9}, 0.9, "flow"),
        ({"flow": 1.3}, {"width": 1}, 1.82, "width"),
        ({"width": 1}, {"flow": 0.9}, 0.9, "flow"),
    ],
)
def test_a_door_has_one_capacity_and_the_site_file_wins(tmp_path, drawn, listed, flow, basis):
    loaded = read(tmp_path, drawn, listed)
    capacities = loaded.site.door_capacities
    assert (capacities["exit"].flow, capacities["exit"].basis) == (pytest.approx(flow, abs=0.01), basis)
    assert capacities["undrawn"].flow == pytest.approx(1.82, abs=0.01)
    assert loaded.site.space.simulator.world.openings["flow"] == pytest.approx([flow], abs=0.01)
    assert not list(site_warnings(*loaded))


@pytest.mark.parametrize(
    ("drawn", "listed", "cause"),
    [
        ({"flwo": 1}, {}, "did you mean 'flow'"),
        ({"max_flow_rate": 1}, {}, "give `flow` in people a second"),
        ({"capacity": 60}, {}, "give `flow` in people a second"),
        ({"CLEAR_WIDTH": 1}, {}, "`width` in metres"),
        ({"escape": False}, {}, "in the site file"),
        ({"flow": 0}, {}, "more than 0"),
        ({"width": 900}, {}, "in metres"),
        ({}, {"flow": -1}, "more than 0"),
        ({}, {"capacity": 60}, "capacity"),
    ],
)
def test_a_capacity_that_would_be_lost_is_an_error(tmp_path, drawn, listed, cause):
    with pytest.raises(SiteError, match=cause):
        read(tmp_path, drawn, listed)


@pytest.mark.parametrize(
    ("drawn", "cause"),
    [({"operated_by": "staff"}, "'operated_by' is not read"), ({"flow": 78}, "it is drawn 2 m wide")],
)
def test_anything_else_that_has_no_effect_is_a_warning(tmp_path, drawn, cause):
    (warning,) = site_warnings(*read(tmp_path, drawn))
    assert cause in warning.cause
