"""The parameters of the motion model."""

import math
from dataclasses import dataclass

DECISION_INTERVAL = 0.2  # s between two passes of routing and behaviours


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """One force law's values. Forces are per unit of mass, in m/s²."""

    step: float = 0.05  # s

    free_speed: float = 1.34  # m/s (Weidmann)
    free_speed_spread: float = 0.26
    radius: float = 0.18  # m
    radius_spread: float = 0.015
    relaxation: float = 0.5  # s to take up the desired velocity
    time_gap: float = 0.5  # s kept to the person ahead
    creep_speed: float = 0.15  # m/s at which a blocked person still presses on
    sway: float = 0.1  # rad of random turn at each decision, which breaks deadlocks

    repulsion: float = 1.5
    repulsion_range: float = 0.2  # m over which the force falls by a factor e
    anticipation: float = 1.5  # s ahead that a close pass is foreseen
    rear_weight: float = 0.2  # how much someone behind counts beside someone ahead
    keep_right: float = 0.05  # m by which a head-on pass is foreseen to one side; negative keeps left

    wall_repulsion: float = 1.0
    wall_range: float = 0.08  # m
    wall_view: float = 0.4  # λ in the factor 1 + λ cos φ

    def __post_init__(self) -> None:
        if not 0.001 <= self.step <= DECISION_INTERVAL:
            raise ValueError(f"step is {self.step} s: give 0.001 to {DECISION_INTERVAL} s")
        # Shortened if need be, so that every decision falls on a step.
        object.__setattr__(self, "step", DECISION_INTERVAL / math.ceil(DECISION_INTERVAL / self.step - 1e-6))

    @property
    def steps_per_decision(self) -> int:
        return round(DECISION_INTERVAL / self.step)
