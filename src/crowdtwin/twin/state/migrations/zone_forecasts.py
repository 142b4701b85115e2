"""Format 1 knew no kinds of day, arrival times of entries, regression of flows or doors' capacities."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.state import StateDict

_KNOTS = 3
_FEATURES = 19


def add_zone_forecasts(old: Mapping[str, StateDict], new: dict[str, dict[str, NDArray[Any]]]) -> None:
    """Every day was ordinary, and the rest is yet to be learned. Flows go by the history meanwhile."""
    if not (was := old.get("zones")):
        return
    zones = new["zones"]
    zones["history.day_kind"] = np.zeros(len(was["history.slots"]), np.int64)
    zones["attendance.ramps"] = np.full((len(was["attendance.keys"]), 4), np.nan)
    ways = zones["flows.own.ids"] = zones["capacity.ids"] = was["ways.ids"]
    zones["capacity.flow"] = np.zeros(len(ways))
    zones["flows.gram"] = np.zeros((_KNOTS, _FEATURES, _FEATURES))
    zones["flows.moment"] = np.zeros((_KNOTS, _FEATURES))
    zones["flows.own.gram"] = np.zeros((len(ways), _FEATURES, _FEATURES), np.float32)
    zones["flows.own.moment"] = np.zeros((len(ways), _FEATURES), np.float32)
    zones["flows.own.weights"] = np.zeros((len(ways), _FEATURES))
    zones["flows.own.band"] = np.ones(len(ways))
