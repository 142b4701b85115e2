"""What is drawn on a plan for the behaviours."""

from dataclasses import dataclass

from crowdtwin.sim.behaviours.settings import MAX_STAY
from crowdtwin.sim.plan import AREA, LINE, Feature
from crowdtwin.sim.settings import check_ranges

FRICTIONS = (0.05, 3.0)
SHARES = (0.0, 1.0)

_POINT = ("Point",)


@dataclass(frozen=True, kw_only=True)
class ServicePoint(Feature):
    """Where people stand to be served. A line starts there and runs back along the queue."""

    kind = "service"
    geometries = _POINT + LINE

    servers: int = 1
    service_time: float = 30.0  # s for each person, stepping up included
    spread: float = 0.5  # its standard deviation over its mean
    spacing: float = 0.7  # m between people in the queue
    reach: float = 2.5  # m that its field extends round the queue
    share: float = 0.0  # of passers-by whom the field draws in, where it is strongest

    def __post_init__(self) -> None:
        check_ranges(self, servers=(1, 100), service_time=(0.5, MAX_STAY), spread=(0, 3))
        check_ranges(self, spacing=(0.45, 3), reach=(1, 30), share=SHARES)


@dataclass(frozen=True, kw_only=True)
class PointOfInterest(Feature):
    """Something that catches the eye: an exhibit, a shop window, a departure board."""

    kind = "attraction"
    geometries = _POINT + LINE + AREA
    needs_id = False

    salience: float = 1.0
    reach: float | None = None  # m
    dwell: float | None = None  # s

    def __post_init__(self) -> None:
        check_ranges(self, salience=SHARES, reach=(1, 30), dwell=(0, MAX_STAY))


@dataclass(frozen=True, kw_only=True)
class Surface(Feature):
    """Ground on which people walk at `friction` times their speed."""

    kind = "terrain"
    needs_id = False

    friction: float

    def __post_init__(self) -> None:
        check_ranges(self, friction=FRICTIONS)


@dataclass(frozen=True, kw_only=True)
class Light(Feature):
    """An area that is not fully lit."""

    kind = "lighting"
    needs_id = False

    brightness: float  # 0 is dark

    def __post_init__(self) -> None:
        check_ranges(self, brightness=SHARES)
