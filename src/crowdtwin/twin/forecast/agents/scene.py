"""The people at one moment, as forecasts read them."""

from dataclasses import dataclass

from crowdtwin.base.arrays import Numbers, Records
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.forecast.agents.histories import Histories
from crowdtwin.twin.state.people import People


@dataclass(frozen=True, kw_only=True)
class Scene:
    """All by row of `people`."""

    people: People
    histories: Histories
    moments: Records  # a `Sample` of each, as last measured

    @property
    def lag(self) -> Numbers:
        """Seconds since then."""
        return (self.people.time / SECOND - self.histories.latest).clip(min=0)
