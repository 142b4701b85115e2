"""The `forecast` section of a site file."""

from dataclasses import dataclass
from typing import Literal

# The numbers below are chosen, not fitted.
MIN_HORIZON = 0.4  # s
MAX_HORIZON = 86_400.0  # s

_MAX_BUDGET = 10**9
_LARGE_CROWD = 600  # people on the site, above which the detail becomes low
_SMALL_CROWD = 400  # at or below which it becomes full again


@dataclass(frozen=True, kw_only=True)
class ForecastSettings:
    horizons: tuple[float, ...] | None = None  # s; by default they suit the kind of site
    budget: int = 2_000_000  # agent-steps for one run of the ensemble, which sets its size
    detail: Literal["auto", "full", "low"] = "auto"  # of people in quiet or unseen places

    def __post_init__(self) -> None:
        check_horizons(self.horizons or ())
        if not 1 <= self.budget <= _MAX_BUDGET:
            raise ValueError(
                f"a budget of {self.budget} is out of range: give 1 to {_MAX_BUDGET} agent-steps"
            )

    def is_low_detail(self, people: float, *, was_low: bool = False) -> bool:
        """In a large crowd, what a simpler model gets wrong of each person evens out within a zone."""
        if self.detail == "auto":
            return people > (_SMALL_CROWD if was_low else _LARGE_CROWD)
        return self.detail == "low"


def check_horizons(horizons: tuple[float, ...]) -> None:
    for horizon in horizons:
        if not MIN_HORIZON <= horizon <= MAX_HORIZON:
            raise ValueError(f"a horizon of {horizon:g} s is out of range: give 0.4 s to 86400 s")
