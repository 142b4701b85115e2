import pytest

from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.sensors.ledger import Ledger, MessageOutcome


def test_a_sources_interval_follows_its_recent_messages_however_many_rows_they_hold():
    sources = Ledger()

    def interval_after(seconds):
        for second in seconds:
            sources.record(MessageOutcome("a", second * SECOND), 1)
            sources.record(MessageOutcome("a", second * SECOND), 1)
        return sources.sources({})[0].interval

    assert interval_after([0]) is None
    assert interval_after([10, 30]) == 15
    assert interval_after(range(32, 400, 2)) == pytest.approx(2, abs=0.01)
