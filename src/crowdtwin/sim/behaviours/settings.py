"""The `behaviours` section of a site file."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class BehaviourSettings:
    """A behaviour that is left out is off."""
