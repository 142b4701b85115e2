"""An action as it arrives, and how it reaches the engine."""

import logging
from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar, TypedDict

from pydantic import Field

from crowdtwin.ingest.columns import LONGEST_NAME
from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.engine.actions import check_action
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service.runtime.pipeline import InputPipeline
from crowdtwin.twin.service.schema import RequestBody
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.situation import Action

log = logging.getLogger(__name__)


class Stamp(TypedDict):
    received: int
    by: str


@dataclass(frozen=True)
class Confirmation:
    """An action that the twin has taken: which, who asked for it, and when."""

    action: str
    by: str
    time: float | str


class Order(RequestBody):
    name: ClassVar[str]  # of its path and its topic

    by: Annotated[str, Field(max_length=LONGEST_NAME, description="Who says so.")] = ""

    @abstractmethod
    def action(self, site: Site, snapshot: Snapshot, stamp: Stamp) -> Action:
        """Raises InputError if it does not fit the present state."""

    def carry_out(self, pipeline: InputPipeline, *, via: str) -> Confirmation:
        """`via` stands in for `by` when the sender gave no name. Raises InputError or BusyError."""
        driver = pipeline.driver
        by = self.by or via
        received = driver.clock()
        action = self.action(driver.site, driver.current(), Stamp(received=received, by=by))
        check_action(driver.site, action)
        log.info("%r by %s: %s %.300r", by, via, self.name, self.model_dump(mode="json", exclude={"by"}))
        pipeline.act(action)
        return Confirmation(self.name, by, TimeForm(driver.site.timezone)(received))
