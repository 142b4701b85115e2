"""What the zone layer shows the detectors."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class CountEvidence:
    """Counts beside what is usual for them."""
