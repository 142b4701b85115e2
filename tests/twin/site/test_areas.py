import numpy as np
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from crowdtwin.twin.site.areas import Areas


@settings(max_examples=15, deadline=None)
@given(st.integers(0, 999))
def test_points_fall_in_the_areas_that_shapely_puts_them_in(seed):
    random = np.random.default_rng(seed)
    loops = shapely.buffer(shapely.linestrings(random.uniform(10, 90, (5, 4, 2))), random.uniform(0.2, 15, 5))
    shapes, (x, y) = [*loops, shapely.Polygon()], random.uniform(-20, 120, (2, 2000)).astype(np.float32)
    expected, areas = shapely.contains_xy(shapes, x[:, None], y[:, None]), Areas(shapes)
    assert np.array_equal(areas.contain(x, y), expected)
    assert np.array_equal(areas.count(x, y), expected.sum(axis=0))
    assert np.array_equal(areas.cover(x, y, np.arange(6) < 2), expected[:, :2].any(axis=1))


def test_no_areas_hold_nothing():
    assert not Areas([]).cover([1.0], [1.0]).any()
    assert Areas([shapely.Polygon()]).count([1.0, np.nan], [1.0, 2.0]).tolist() == [0]
