import numpy as np

from crowdtwin.detectors.findings import SiteFields
from crowdtwin.detectors.grid import FieldGrid
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.plane import Plane
from crowdtwin.twin.alerts.reviews import ReviewRecorder

PLANE = Plane.around(("0", "1"), (100, 200, 160, 260))
PLACE = tuple(map(float, PLANE.from_plan(130.5, 240.5, 1)))


def grids(seconds):
    grid = FieldGrid.over(PLANE)
    density, force = np.zeros(grid.size, np.float32), np.zeros((grid.size, 2), np.float32)
    density[grid.cells(np.array(complex(*PLACE)))] = 3
    return SiteFields(time=seconds * SECOND, grid=grid, density=density, predicted=force, observed=force)


def recorded(opens, closes, until):
    reviews = ReviewRecorder(PLANE)
    for seconds in range(until):
        reviews.record(grids(seconds), {"alert": PLACE} if opens <= seconds < closes else {})
    return reviews.by_alert["alert"]


def test_grids_run_from_shortly_before_an_alert_until_it_closes_in_plan_coordinates():
    frames = recorded(opens=40, closes=50, until=60)
    assert [frame.time // SECOND for frame in frames] == list(range(26, 50))
    row, column = np.unravel_index(frames[0].density.argmax(), frames[0].density.shape)
    assert (frames[0].storey, frames[0].x + column, frames[0].y + row) == ("1", 130, 240)


def test_a_long_alert_keeps_its_onset_whole_and_thins_the_rest():
    times = [frame.time // SECOND for frame in recorded(opens=20, closes=600, until=600)]
    assert (len(times), times[:30], times[-1]) == (120, list(range(6, 36)), 599)
    assert np.diff(times).max() <= 16
