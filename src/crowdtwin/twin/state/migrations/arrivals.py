"""Format 1 to 2: the agents no longer learn arrivals themselves, and the flow model takes over theirs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.state import StateDict

# Of format 2.
_AGES = 44
_PARTS_IN_ONE = 3  # of an entry's window, in one part of format 1
_LATENESS = (0.0, 10.0, 30.0)  # s, before any is observed
_LATENESS_SAMPLES = 24
_PRIOR_ERROR = 0.3  # of the logarithm of an entry's people
_PRIOR_PEOPLE = 10.0  # in both sums of the index of dispersion


def move_arrivals(old: Mapping[str, StateDict], new: dict[str, dict[str, NDArray[Any]]]) -> None:
    """The seasonal rates, the bursts and the schedule entries' people move from `habits` to `flow`."""
    if not old.get("habits"):
        return
    habits = new["habits"]
    flow = new["flow"] = {}
    for name in ("door", "x", "y", "storey"):
        flow[f"origins.{name}"] = habits.pop(f"arrivals.places.{name}")
    for name in ("rhythm.lately", "rhythm.days", "rhythm.weeks", "bursts.moments"):
        flow[f"inflow.{name}"] = habits.pop(f"arrivals.{name}")
    flow["inflow.dispersion"] = np.full((2, len(flow["origins.door"])), _PRIOR_PEOPLE)

    entries = habits.pop("arrivals.timetable.entries")
    arrived = habits.pop("arrivals.timetable.people").repeat(_PARTS_IN_ONE, axis=1) / _PARTS_IN_ONE
    lateness = np.full((len(entries), _LATENESS_SAMPLES), np.nan)
    lateness[:, : len(_LATENESS)] = _LATENESS
    flow |= {
        "calls.kinds": habits.pop("arrivals.timetable.kind"),
        "calls.doors": habits.pop("arrivals.timetable.door"),
        "calls.parts": np.stack([arrived, np.zeros_like(arrived), np.zeros_like(arrived)], axis=1),
        "calls.entries": entries,
        "calls.squared_error": entries * _PRIOR_ERROR**2,
        "calls.lateness": lateness,
    }
    # Format 1 knew nothing of the rest.
    flow |= {
        "calls.exit_doors": np.zeros(0, str),
        "calls.exits": np.zeros((0, 2)),
        "turns.way_in": np.zeros(0, np.intp),
        "turns.way_out": np.zeros(0, np.intp),
        "turns.ended": np.zeros((0, _AGES), np.float32),
        "capacities.ids": np.zeros(0, str),
        **{f"capacities.{name}": np.zeros(0) for name in ("people", "seconds", "busiest")},
    }
