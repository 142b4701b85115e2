"""Format 1 knew no kinds of day, arrival times of entries, regression of flows or doors' capacities."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.state import StateDict


def add_zone_forecasts(old: Mapping[str, StateDict], new: dict[str, dict[str, NDArray[Any]]]) -> None:
    """Every day was ordinary, and the rest is yet to be learned. Flows go by the history meanwhile."""
    if not (was := old.get("zones")):
        return
    zones = new["zones"]
    zones["history.day_kind"] = np.zeros(len(was["history.slots"]), np.int64)
    zones["attendance.ramps"] = np.full((len(was["attendance.keys"]), 4), np.nan)
    zones["flows.own.ids"] = zones["capacity.ids"] = np.zeros(0, str)
    zones["capacity.flow"] = np.zeros(0)
    for key in ("gram", "moment", "own.gram", "own.moment", "own.weights", "own.band"):
        zones[f"flows.{key}"] = np.zeros(0)
