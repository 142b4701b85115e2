"""What users can set of detection."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class DetectorSettings:
    false_alerts_per_day: float = 2.0  # for the whole site
