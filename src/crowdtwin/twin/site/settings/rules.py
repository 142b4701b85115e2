"""The site's own alert rules, as a site file gives them."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from crowdtwin.detectors.findings import Severity
from crowdtwin.ingest.columns import check_name
from crowdtwin.twin.site.settings.calendar import Hours
from crowdtwin.twin.site.settings.forecast import MAX_HORIZON

# All chosen.
MAX_RULES = 200
_MAX_SHARE = 5.0  # a larger number is taken for a percentage
_MAX_DURATION = 86_400  # s
_MIN_AHEAD = 60  # s; a smaller number is taken for minutes


class Quantity(StrEnum):
    """What a rule watches, in the unit of its limit."""

    SHARE = "share"  # people over capacity, so 1 is full
    DENSITY = "density"  # people per m²
    WAIT = "wait"  # s in a service point's queue
    FLOW = "flow"  # people a minute
    PRESENT_WHILE_CLOSED = "present_while_closed"  # people


@dataclass(frozen=True, kw_only=True)
class RuleEntry:
    """It watches the place that it names, or else each one that has its quantity."""

    id: Annotated[str, Field(min_length=1), AfterValidator(check_name)]
    watch: Quantity
    above: Annotated[float, Field(ge=0)] = 0.0
    zone: str | None = None
    door: str | None = None
    service: str | None = None
    direction: Literal["in", "out"] | None = None  # of a flow; by default both together
    ahead: Annotated[float, Field(ge=0, le=MAX_HORIZON)] = 0.0  # s of the forecast that count too
    lasting: Annotated[float, Field(alias="for", ge=0, le=_MAX_DURATION)] = 0.0  # s
    hours: Hours | None = None
    severity: Severity = Severity.WARNING
    instruction: Annotated[str, Field(max_length=300)] | None = None  # ends the alert's message

    def __post_init__(self) -> None:
        if not self.above and self.watch is not Quantity.PRESENT_WHILE_CLOSED:
            raise ValueError("it needs a limit: give `above`, as more than 0")
        if self.watch is Quantity.SHARE and self.above > _MAX_SHARE:
            raise ValueError(f"a share of {self.above:g} is out of range: write 0.8 for 80% of the capacity")
        if 0 < self.ahead < _MIN_AHEAD:
            raise ValueError(f"`ahead` is in seconds: give {_MIN_AHEAD} or more, or leave it out")
        if (self.door or self.direction) and self.watch is not Quantity.FLOW:
            raise ValueError("only a `flow` has a `door` or a `direction`")
        if self.service and self.watch is not Quantity.WAIT:
            raise ValueError("only a `wait` has a `service`")
        if self.zone and (self.door or self.service):
            raise ValueError("it names two places: leave out `zone`, or the other")
