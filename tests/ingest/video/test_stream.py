import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdtwin.ingest.times import SECOND
from crowdtwin.ingest.video.stream import CaptureClock


def test_pictures_that_come_in_a_burst_keep_their_spacing():
    stamps = np.arange(30) * SECOND // 10
    arrivals = 50 * SECOND + np.where((stamps > SECOND) & (stamps < 2 * SECOND), 2 * SECOND, stamps)
    taken = list(map(CaptureClock().taken, stamps.tolist(), arrivals.tolist()))
    assert np.diff(taken) == pytest.approx(SECOND / 10, rel=0.1)


@given(st.lists(st.tuples(st.integers(-(10**12), 10**12), st.integers(1, 5 * SECOND))))
def test_whatever_the_stamps_time_runs_forward_and_stays_near_the_arrival(pictures):
    timing, arrived, before = CaptureClock(), 0, -1
    for stamp, gap in pictures:
        arrived += gap
        taken = timing.taken(stamp, arrived)
        assert max(before, arrived - 3 * SECOND) < taken <= arrived
        before = taken
