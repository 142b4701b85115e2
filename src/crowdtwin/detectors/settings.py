"""What users can set of detection."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class DetectorSettings:
    false_alerts_per_day: float = 2.0  # for the whole site

    def __post_init__(self) -> None:
        if not 0.001 <= self.false_alerts_per_day <= 1000:
            raise ValueError(f"false_alerts_per_day is {self.false_alerts_per_day}: give 0.001 to 1000")
