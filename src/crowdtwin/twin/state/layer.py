"""What the engine asks of a layer."""

from typing import Protocol

from crowdtwin.base.state import StateDict
from crowdtwin.twin.state.counts import Measurement
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.situation import Situation


class Layer(Protocol):
    """Only `observe`, `inform` and `tick` change a layer, so reports and forecasts cannot alter estimates."""

    @property
    def next_due(self) -> int:
        """When `tick` should next run; NEVER while idle. After an observation it may be in the past."""

    def observe(self, observation: Measurement) -> None:
        """Take in the kinds that concern this layer. Their ids are known to the site."""

    def inform(self, now: int, situation: Situation) -> None:
        """Follow a change of mode, doors or schedule."""

    def tick(self, now: int) -> None:
        """Do what is due, once all input up to `now` is in."""

    def occupancy(self, now: int) -> Figures: ...

    def state_dict(self) -> StateDict: ...
