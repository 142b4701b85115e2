"""What a validation finds."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from matplotlib.figure import SubFigure


@dataclass(frozen=True)
class Check:
    """A measured figure and the range that it should lie in. NaN, for what never happened, fails."""

    name: str
    value: float
    least: float = -math.inf
    most: float = math.inf

    @property
    def passed(self) -> bool:
        return bool(self.least <= self.value <= self.most)

    @property
    def expected(self) -> str:
        if math.isinf(self.least):
            return f"at most {self.most:.3g}" if self.most else "0"
        return (
            f"at least {self.least:.3g}" if math.isinf(self.most) else f"{self.least:.3g} to {self.most:.3g}"
        )


@dataclass(frozen=True)
class Experiment:
    title: str
    checks: tuple[Check, ...]
    draw: Callable[[SubFigure], None]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)
