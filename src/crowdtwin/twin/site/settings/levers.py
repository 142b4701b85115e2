"""The `levers` and `never` sections of a site file: what staff can do, and what they must not."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from crowdtwin.sim.settings import check_ranges

# All chosen.
MAX_PER_MINUTE = 100_000.0
MAX_DESKS = 100
MAX_LEVERS = 200
_MAX_RATES = 12
_MAX_SETUP = 3600.0  # s

Direction = Literal["in", "out", "both"]


class MeasureKind(StrEnum):
    HOLD = "hold"  # let nobody through
    METER = "meter"  # let so many a minute through
    OPEN = "open"  # a door that is closed
    ONE_WAY = "one_way"  # `direction` is the way that stays open
    DESKS = "desks"  # staff so many desks of a service point
    DIVERT = "divert"  # send a share of an outer door's arrivals to another, or away


@dataclass(frozen=True, kw_only=True)
class Lever:
    """One thing that staff can do, at one place or at several together."""

    kind: MeasureKind
    at: str | tuple[str, ...]
    direction: Direction = "in"
    setup: float = 60.0  # s from the decision until it is in place; chosen
    longest: float | None = None  # s for which it may be kept up
    rates: tuple[float, ...] = ()  # people a minute, in all, that a meter can keep; by default any
    desks: int | None = None  # the most that can be staffed
    share: float | None = None  # the most that can be diverted; by default all
    to: str | None = None  # by default the diverted are turned away

    def __post_init__(self) -> None:
        check_ranges(self, setup=(0, _MAX_SETUP), longest=(60, 86_400), desks=(1, MAX_DESKS), share=(0.01, 1))
        if not self.places or len(set(self.places)) < len(self.places):
            raise ValueError("`at` must name at least one place, and each once")
        if len(self.rates) > _MAX_RATES or not all(0 < rate <= MAX_PER_MINUTE for rate in self.rates):
            raise ValueError(f"give up to {_MAX_RATES} rates, each above 0, in people a minute")
        owners = {"rates": "meter", "desks": "desks", "share": "divert", "to": "divert"}
        for key, owner in owners.items():
            if getattr(self, key) and self.kind != owner:
                raise ValueError(f"`{key}` belongs to a lever of the kind {owner}: remove it")
        if self.kind is MeasureKind.DESKS and self.desks is None:
            raise ValueError("give `desks`, the most that can be staffed")
        if self.kind is MeasureKind.ONE_WAY and self.direction == "both":
            raise ValueError("one_way needs the direction that stays open: give in or out")

    @property
    def places(self) -> tuple[str, ...]:
        return (self.at,) if isinstance(self.at, str) else self.at


@dataclass(frozen=True, kw_only=True)
class Prohibition:
    """What must never be advised: one kind of measure at a place, or with no `kind`, any."""

    at: str
    kind: MeasureKind | None = None

    def forbids(self, kind: MeasureKind, place: str) -> bool:
        return place == self.at and self.kind in (None, kind)
