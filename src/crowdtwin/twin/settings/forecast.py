"""The `forecast` section of a site file."""

from dataclasses import dataclass
from typing import Literal

SHORTEST_HORIZON, LONGEST_HORIZON = 0.4, 86_400.0  # s

_LARGEST_BUDGET = 10**9

Detail = Literal["auto", "full", "low"]


@dataclass(frozen=True, kw_only=True)
class ForecastSettings:
    horizons: tuple[float, ...] | None = None  # s; by default they suit the kind of site
    budget: int = 2_000_000  # agent-steps for one run of the ensemble, which sets its size
    detail: Detail = "auto"  # of people in quiet or unseen places: "auto" lowers it in large crowds

    def __post_init__(self) -> None:
        check_horizons(self.horizons or ())
        if not 1 <= self.budget <= _LARGEST_BUDGET:
            raise ValueError(
                f"a budget of {self.budget} is out of range: give 1 to {_LARGEST_BUDGET} agent-steps"
            )


def check_horizons(horizons: tuple[float, ...]) -> None:
    for horizon in horizons:
        if not SHORTEST_HORIZON <= horizon <= LONGEST_HORIZON:
            raise ValueError(f"a horizon of {horizon:g} s is out of range: give 0.4 s to 86400 s")
