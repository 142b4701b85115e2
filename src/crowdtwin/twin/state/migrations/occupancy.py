"""Format 1 kept one Gaussian for all regions, and a gain for each direction of each door."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.state import StateDict

_NEVER = 2**62
_FILTER_KEYS = """
    weight mean covariance people margins gains noise anchored located crossed_at counted_at peak pending
    before_count count count_variance lifted overdraft overdrawn_at quiet profile age day_length day_crossings
    emptied removed entries person_slots visits limit unreported
"""


def upgrade_occupancy(old: Mapping[str, StateDict], new: dict[str, dict[str, NDArray[Any]]]) -> None:
    """No zone has a filter yet, so each starts from its regions' people and its doors' gains."""
    if not (was := old.get("zones")):
        return
    zones = {
        key: array
        for key, array in new["zones"].items()
        if not key.startswith(("balance.", "bias.", "drift."))
    }
    zones["ways.gain"] = was["bias.gain"]
    zones["regions.ids"] = was["balance.ids"]
    zones["regions.people"] = was["balance.people"]
    zones["regions.variance"] = (
        np.maximum(was["balance.covariance"].diagonal(), 0) + was["balance.gain_doubt"]
    )
    zones["regions.anchored"] = was["balance.fixed_at"] > -_NEVER
    zones["regions.counted_at"] = was["balance.fixed_at"]
    zones["regions.crossed_at"] = was["balance.crossed_at"]
    zones["regions.person_slots"] = was["drift.person_slots"]
    zones["regions.visits"] = was["drift.visits"]
    zones["filter.ids"] = np.zeros(0, str)
    new["zones"] = zones | {f"filter.{key}": np.zeros(0) for key in _FILTER_KEYS.split()}
