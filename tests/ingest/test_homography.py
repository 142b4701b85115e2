import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.homography import Homography

FLOOR = np.array([[-2, 4], [2, 4], [3, 12], [-3, 12], [0.5, 7], [-1, 9]], float)


def photograph(floor, height=4.0, tilt=0.5):
    """Pixels of a pinhole camera at the origin that looks along y, tilted down."""
    depth = floor[:, 1] * np.cos(tilt) + height * np.sin(tilt)
    down = height * np.cos(tilt) - floor[:, 1] * np.sin(tilt)
    return np.column_stack([640 + 900 * floor[:, 0] / depth, 360 + 900 * down / depth])


@given(st.floats(2, 20), st.floats(0.1, 1.5), st.integers(4, 6), st.sampled_from([0, 5e6]))
def test_any_camera_is_recovered(height, tilt, points, east):
    pixels = photograph(FLOOR, height, tilt)
    ground = Homography.fit(np.hstack([pixels, FLOOR + east])[:points].tolist())
    assert np.column_stack(ground.to_floor(*pixels.T)) == pytest.approx(FLOOR + east, abs=1e-4)
    assert np.column_stack(ground.to_image(*(FLOOR + east).T)) == pytest.approx(pixels, abs=0.5)
    assert ground.error < 1e-4


def test_the_sky_is_nowhere_on_the_floor():
    ground = Homography.fit(np.hstack([photograph(FLOOR, tilt=0.2), FLOOR]).tolist())
    assert np.isnan(ground.to_floor(640, 0)).all()


def test_a_mistyped_point_shows_in_the_error():
    points = np.hstack([photograph(FLOOR), FLOOR])
    points[4, 2] += 2
    ground = Homography.fit(points.tolist())
    assert ground.error > 0.5
    assert ground.misses.argmax() == 4


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        ([[0, 0, 0, 0], [9, 0, 1, 0], [9, 9, 1, 1]], "give 4 to"),
        ([[0, 0, 0, 0], [1, 1, 1, 0], [2, 2, 1, 1], [3, 3, 0, 1]], "one line in the image"),
        ([[0, 0, 0, 0], [9, 0, 1, 0], [9, 9, 2, 0], [0, 9, 3, 0]], "one line on the floor"),
        ([[0, 0, 0, 0], [5, 0, 1, 0], [9, 0, 2, 0], [0, 9, 0, 1]], "repeated or lie in a line"),
        ([[0, 0, 0, 0], [5, 0, 1, 0], [9, 0, 1, 1], [0, 9, 0, 1]], "repeated or lie in a line"),
        ([[0, 0, 0, 0], [0, 0, 0, 0], [9, 9, 1, 1], [0, 9, 0, 1]], "repeated or lie in a line"),
        ([[0, 0, 0, 0], [9, 0, 1, 1], [9, 9, 1, 0], [0, 9, 0, 1]], "swapped"),
        ([[0, 0, 0, 0], [9, 0, 1, 0], [9, 9, 1, 1], [0, 9, 0, np.nan]], "finite"),
    ],
)
def test_points_that_fix_no_floor_are_refused_with_the_cause(points, cause):
    with pytest.raises(InputError, match=cause):
        Homography.fit(points)
