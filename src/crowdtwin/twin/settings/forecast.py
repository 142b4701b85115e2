"""The `forecast` section of a site file."""

from dataclasses import dataclass

SHORTEST_HORIZON, LONGEST_HORIZON = 0.4, 86_400.0  # s


@dataclass(frozen=True, kw_only=True)
class ForecastSettings:
    horizons: tuple[float, ...] | None = None  # s; by default they suit the kind of site
    budget: int = 2_000_000  # agent-steps for one forecast, which sets the size of the ensemble

    def __post_init__(self) -> None:
        check_horizons(self.horizons or ())


def check_horizons(horizons: tuple[float, ...]) -> None:
    for horizon in horizons:
        if not SHORTEST_HORIZON <= horizon <= LONGEST_HORIZON:
            raise ValueError(f"a horizon of {horizon:g} s is out of range: give 0.4 s to 86400 s")
