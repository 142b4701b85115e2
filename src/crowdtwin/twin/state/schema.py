"""The keys of each section of a memory, in the present format.

Every memory that is read is checked against this list, so no component has to pass over a key. A change
here is a change of format, and needs a step in `crowdtwin.twin.state.migrations`.
"""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from crowdtwin.base.state import StateDict, StoredKeyError, check_keys

PLUGIN_SECTION = "plugin."  # and its name: the keys are its own affair


def _under(prefix: str, keys: str) -> list[str]:
    return [f"{prefix}.{key}" for key in keys.split()]


# A section that is absent or empty has nothing stored yet. Any other has all of these keys.
REQUIRED_KEYS: Mapping[str, tuple[str, ...]] = {
    "zones": (
        "time",
        *_under("ways", "ids traffic gain"),
        *_under("regions", "ids people variance anchored counted_at crossed_at person_slots visits"),
        *_under("filter", "ids weight mean covariance people margins gains noise anchored located peak"),
        *_under("filter", "crossed_at counted_at pending before_count count count_variance lifted overdraft"),
        *_under("filter", "overdrawn_at quiet profile age day_length day_crossings emptied removed entries"),
        *_under("filter", "person_slots visits limit unreported"),
        "cumulative.doors",
        *_under("levels", "ids count time by_hand"),
        *_under("history", "ids slots counts planned weekday day_kind"),
        *_under("rhythm", "ids gram moment weights band lessons learned_until"),
        *_under("attendance", "keys people ramps"),
        *_under("flows", "gram moment own.ids own.gram own.moment own.weights own.band"),
        *_under("capacity", "ids flow"),
    ),
    "health": ("state", "sensors"),
    "sensors": ("state", "lines", "seen", "numbered"),
    "views": ("state",),
    "alerts": ("book",),
    "rules": ("durations",),
    "situation": ("told",),
    "schedule-file": ("entries",),
    "receipts": ("times",),
    "clock": ("time",),
    "subscriptions": ("filters",),
    "skill": ("zones", "horizons", "tables"),
    "fusion": tuple(_under("zones", "ids offset count sampled_at steps mean_step mean_square")),
    "agents": (
        "seen_by",
        "seen_x",
        "seen_y",
        "seen_storey",
        "turnover",
        "turnover_seconds",
        "turnover_x",
        "turnover_y",
        "turnover_storey",
        "door_ids",
        "door_exits",
    ),
    "habits": (
        *_under("trails", "x y storey vx vy course_x course_y stood known away fragment arrives leaves"),
        *_under("clues", "moments"),
    ),
    "flow": (
        *_under("origins", "door x y storey"),
        *_under("turns", "way_in way_out ended"),
        *_under("capacities", "ids people seconds busiest"),
        *_under("inflow", "rhythm.lately rhythm.days rhythm.weeks bursts.moments dispersion"),
        *_under("calls", "kinds doors parts entries squared_error lateness exit_doors exits"),
    ),
    "detector.residual": (
        "format",
        "age",
        "x",
        "y",
        "storey",
        "storeys",
        *_under("tail", "fleeing running halting skirting swerving"),
    ),
    "detector.surge": ("times", "peaks"),
    "detector.flow": (),
}

# Keys that appear once there is something to store under them. `*` stands for a camera's id.
OPTIONAL_KEYS: Mapping[str, tuple[str, ...]] = {
    "agents": ("placements",),
    "views": ("origin", "storeys", "traffic.*", "edges.*"),
    "detector.flow": ("tail.*",),
    "detector.residual": (
        *_under("place", "fleeing presence running standing halted drawn traffic swerving scheduled bends"),
        "place.fleeing repeats",
        "place.fleeing allowance",
        "place.running repeats",
        "place.running allowance",
        "place.halting repeats",
        "place.halting allowance",
        "place.skirting repeats",
        "place.skirting allowance",
        "place.swerving repeats",
        "place.swerving allowance",
        "place.traffic within 2.4 m",
        "place.traffic within 3.5 m",
        *_under("routes", "x y storey storeys sums"),
        *_under("periods", "x y storey storeys sums"),
        *_under("stops", "x y storey storeys sums"),
        *_under("relearning", "x y storey storeys until_age"),
    ),
}


def check_memory(sections: Mapping[str, StateDict]) -> None:
    """Raise StoredKeyError for an unknown section, or an unknown or missing key."""
    for name, state in sections.items():
        if not state or name.startswith(PLUGIN_SECTION):
            continue
        if name not in REQUIRED_KEYS:
            raise StoredKeyError(f"the memory has the unknown section {name!r}")
        optional = OPTIONAL_KEYS.get(name, ())
        found = [key for key in state if not any(fnmatchcase(key, pattern) for pattern in optional)]
        check_keys(found, REQUIRED_KEYS[name], f"the memory's section {name!r}")
