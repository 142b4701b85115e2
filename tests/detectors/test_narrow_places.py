import numpy as np
import pytest
from shapely import box
from support.detection import context_of, run_detector
from support.incidents import rows_of
from support.sites import feature, write_site

from crowdtwin.detectors.checks.crush import CrushDetector
from crowdtwin.twin.site.reader import load_site


def filled(density, width):
    """People evenly over 12 m of a strip from y = 0 to `width`, in staggered lanes."""
    lanes = round(width * density**0.5)
    step = lanes / (density * width)
    along, lane = (axis.ravel() for axis in np.indices((int(12 / step), lanes)))
    return 4 + (along + lane % 2 / 2) * step + 1j * (lane + 0.5) * width / lanes


def alerts_in(folder, width, spots, *others):
    site = load_site(write_site(folder, [feature("floor", box(0, 0, 20, width)), *others]))
    rows = np.concatenate([rows_of(np.arange(20) / 5, n, np.full(20, spot)) for n, spot in enumerate(spots)])
    return run_detector(CrushDetector(context_of(site), {}), rows).alerts


@pytest.mark.parametrize("width", [0.9, 1.2, 1.6, 2.4])
def test_a_crush_in_a_corridor_is_found_at_its_true_density(tmp_path, width):
    alerts = alerts_in(tmp_path, width, filled(6.5, width))
    assert alerts
    assert alerts[0].findings[0].evidence[0].observed == pytest.approx(6.5, rel=0.1)


@pytest.mark.parametrize("width", [0.9, 1.2, 2.4, 8])
def test_a_full_corridor_is_no_crush(tmp_path, width):
    assert not alerts_in(tmp_path, width, filled(4.5, width))


@pytest.mark.parametrize(("density", "beside", "alerts"), [(6.5, 0.5, 1), (4.5, 4.5, 0)])
def test_a_pen_between_thin_railings_is_measured_by_itself(tmp_path, density, beside, alerts):
    railings = [feature("obstacle", box(2, y, 18, y + 0.05)) for y in (3.95, 5.2)]
    spots = np.concatenate([filled(density, 1.2) + 4j, filled(beside, 3) + 5.25j])
    assert bool(alerts_in(tmp_path, 10, spots, *railings)) == alerts


def test_a_crowd_that_reaches_past_the_drawn_floor_is_not_squeezed_onto_it(tmp_path):
    assert not alerts_in(tmp_path, 1.2, filled(4.5, 5) - 2j)
