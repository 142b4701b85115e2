import pytest
from support.sites import level

from crowdtwin.twin.sensors.ledger import Sources


def test_a_sources_interval_follows_its_recent_messages_however_many_rows_they_hold():
    sources = Sources()

    def interval_after(seconds):
        for second in seconds:
            sources.admit(level(second, "hall", 1))
            sources.admit(level(second, "annex", 1))
        return sources.health(())[0].interval

    assert interval_after([0]) is None
    assert interval_after([10, 30]) == 15
    assert interval_after(range(32, 400, 2)) == pytest.approx(2, abs=0.01)
