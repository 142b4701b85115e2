"""The keys of a site file that only the zone layer reads."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class CountingKeys:
    """Top-level keys of the site file."""

    schedule: str | None = None  # a CSV or iCalendar file
