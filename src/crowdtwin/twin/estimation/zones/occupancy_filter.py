"""The occupancy filter: when the steps of `occupancy_model` are taken, for a table of zones.

Counts are summed as they come, at a few additions each, and move the published count by the learned gains.
The mixtures are brought up to date once a slot, and only in zones where something can have changed.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Mask, Numbers, Records
from crowdtwin.base.state import StateDict, matching
from crowdtwin.base.times import DAY, HOUR, NEVER, SECOND
from crowdtwin.twin.estimation.zones import occupancy_model as model
from crowdtwin.twin.estimation.zones.history import SLOT, SLOTS_A_DAY
from crowdtwin.twin.estimation.zones.mixtures import MODES, GaussianMixture, assign, clone
from crowdtwin.twin.estimation.zones.occupancy_model import BALANCE, PEOPLE, TROUGH
from crowdtwin.twin.state.figures import BAND_DEVIATIONS
from crowdtwin.twin.state.tables import array_field, new_table, row_step, table_kernel

# All chosen.
_MIN_DAY = 18 * HOUR  # between two troughs that are observed
_PROFILE_KEPT = 0.8  # of the hourly profile, the peak and the stays, each day
USUAL_STAY = 1800.0  # s, until it is learned
_USUAL_VISITS = 10  # that this first guess is worth
_SETTLED = 6 * HOUR  # without a crossing, after which more of the same changes nothing
_MAX_PERIOD = HOUR  # between reports; a longer interval was an outage
_CALIBRATED_AFTER = 7 * DAY
_VAGUE = 0.25  # of the peak, as the margin of a count
_VAGUE_PEOPLE = 10.0  # and at least so many
_REPAID_WITHIN = HOUR  # overdrafts so close together are one


@dataclass
class ZoneFilter(GaussianMixture):
    """One zone's record. `twin.state.schema` pins the names of its fields, which are their stored keys."""

    weight: Numbers = field(default_factory=model.PRIOR_WEIGHT.copy)
    covariance: Numbers = field(default_factory=model.PRIOR_COVARIANCE.copy)
    people: float = 0.0  # the median, with the counts of the open slot
    margins: Numbers = array_field(2)  # from there to each end of the 80% band, as of the last slot
    gains: Numbers = array_field(2, fill=1)
    noise: float = model.PRIOR_NOISE
    anchored: bool = False  # it has been empty or counted, so nobody is there unseen
    located: bool = True  # false: it was in use before its count began
    crossed_at: int = -NEVER
    counted_at: int = -NEVER  # of the last true count
    peak: float = 0.0  # the most people lately
    # The open slot.
    pending: Numbers = array_field(2)  # people in and out, since its start or its true count
    before_count: Numbers = array_field(2)
    count: float = math.nan
    count_variance: float = 0.0  # of that count, or from outages since the zone last emptied
    lifted: float = 0.0  # people added to keep the count from falling below zero
    overdraft: float = 0.0  # counted out of an empty zone
    overdrawn_at: int = -NEVER
    # The open day, which runs from one busiest hour to the next so that its trough is well inside it.
    quiet: int = 0  # time without a crossing, while the counters worked
    unreported: int = 0  # between reports, beyond one slot
    profile: Numbers = array_field(24)  # people by local hour
    age: int = 0  # since the first crossing
    day_length: int = 0
    day_crossings: float = 0.0
    emptied: NDArray[np.int8] = array_field(MODES, dtype=np.int8)  # 1: found empty since the day's trough
    # Stays.
    entries: Numbers = array_field(SLOTS_A_DAY + 1)  # people counted in ever, as of so many slots ago
    person_slots: float = 0.0
    visits: float = 0.0
    limit: int = 0  # slots that hardly anyone stays; 0 if unknown or over a day
    removed: Numbers = array_field(MODES)  # overstayers, since the count was last renewed


_LEARNED = ("weight", "mean", "covariance", "gains", "noise", "profile", "peak", "person_slots", "visits")


class OccupancyFilter:
    """The people in each of several zones, from the counts at its boundary and from true counts.

    Attributes:
        zones: a `ZoneFilter` for each of `ids`.
    """

    def __init__(self, ids: Sequence[str]) -> None:
        self.ids = ids
        self.zones = new_table(ZoneFilter, len(ids))
        self.people: Numbers = self.zones["people"]

    def state_dict(self) -> dict[str, NDArray[Any]]:
        columns = {name: self.zones[name].copy() for name in self.zones.dtype.names or ()}
        return {"ids": np.array(self.ids, str), **columns}

    def load_state(self, state: StateDict) -> None:
        """Take the stored rows of the ids that still exist."""
        here, there = matching(self.ids, state)
        for name in (self.zones.dtype.names or ()) if len(here) else ():
            self.zones[name][here] = state[name][there]

    @property
    def stay(self) -> Numbers:
        """[zone]: the mean stay in seconds."""
        return _mean_stay(self.zones["person_slots"], self.zones["visits"])  # type: ignore[no-any-return]

    def spread(self, rows: list[int] | slice = slice(None)) -> Numbers:
        """[zone, below or above]: from the count to each end of its 80% band."""
        margins, noise, pending = (self.zones[name][rows] for name in ("margins", "noise", "pending"))
        spread: Numbers = np.sqrt(margin_squared(margins, noise[:, None], pending.sum(axis=1, keepdims=True)))
        return spread

    def start(self, zone: int, people: float, variance: float, gains: Numbers) -> None:
        """Begin from a count and gains [in or out] that are known from elsewhere."""
        self.people[zone] = people
        self.zones["margins"][zone] = BAND_DEVIATIONS * np.sqrt(variance)
        self.zones["gains"][zone] = gains
        _restart(self.zones, zone, True)

    def adopt(self, other: "OccupancyFilter") -> None:
        """Take what another filter has learned, but not its count, in zones where it has run longer."""
        zones = self.zones
        older = np.flatnonzero(other.zones["age"] > zones["age"])
        for name in _LEARNED:
            zones[name][older] = other.zones[name][older]
        zones["pending"][older] = zones["before_count"][older] = zones["lifted"][older] = 0
        zones["count"][older] = np.nan
        for zone in older.tolist():
            _restart(zones, zone, False)


@row_step
def margin_squared(margin: Any, noise: Any, crossings: Any) -> Any:
    """Of the band, with the `crossings` of the open slot. It takes numbers or arrays."""
    return margin**2 + BAND_DEVIATIONS**2 * noise * crossings


@row_step
def is_undecided(zone: ZoneFilter) -> bool:
    """In its first days, it cannot yet tell whether many of its people are errors."""
    is_vague = max(zone.margins[0], zone.margins[1]) > max(_VAGUE * zone.peak, _VAGUE_PEOPLE)
    return bool(is_vague and not zone.anchored and DAY < zone.age < _CALIBRATED_AFTER)


@table_kernel
def add_crossings(zones: Records, row: int, entered: float, left: float, start: int, end: int) -> None:
    """Take the people counted across a zone's boundary from `start` to `end`."""
    zone: ZoneFilter = zones[row]
    zone.pending[0] += entered
    zone.pending[1] += left
    zone.crossed_at = max(zone.crossed_at, end)
    # Nobody is reported between two reports, or in lost ones, which does not make that time quiet.
    unreported = max(end - start - SLOT, 0)
    zone.quiet = min(zone.quiet, max(zone.quiet - unreported, 0))
    zone.unreported = unreported if unreported < _MAX_PERIOD else 0
    change = zone.gains[0] * entered - zone.gains[1] * left
    if change > 0 and (start < zone.overdrawn_at or end <= zone.overdrawn_at):
        # Their leaving was reported before their coming.
        repaid = min(change, zone.overdraft)
        zone.overdraft -= repaid
        zone.lifted -= repaid
        change -= repaid
    people = zone.people + change
    zone.people = max(people, 0.0)
    if people < 0:
        zone.lifted -= people
        zone.overdraft = zone.overdraft * (start - zone.overdrawn_at < _REPAID_WITHIN) - people
        zone.overdrawn_at = max(zone.overdrawn_at, end)


@table_kernel
def set_count(zones: Records, row: int, time: int, count: float, variance: float) -> None:
    """Take a zone's true count now, which rests on a count made at `time`."""
    zone: ZoneFilter = zones[row]
    for way in range(2):
        zone.before_count[way] += zone.pending[way]
        zone.pending[way] = 0.0
        zone.margins[way] = BAND_DEVIATIONS * math.sqrt(variance)
    zone.count = zone.people = count
    zone.count_variance = variance
    zone.located = True
    zone.lifted = zone.overdraft = 0.0
    zone.counted_at = time
    zone.quiet = 0


@table_kernel
def shift_count(zones: Records, row: int, people: float, variance: float) -> None:
    """Add people whom a zone's counters did not see, and the variance of that number."""
    zone: ZoneFilter = zones[row]
    added = max(people, -zone.people)
    zone.people += added
    for side in range(2):
        zone.margins[side] = math.sqrt(zone.margins[side] ** 2 + BAND_DEVIATIONS**2 * variance)
    zone.count += added
    zone.count_variance += variance
    model.shift(zone, added, variance)


@table_kernel
def step_filters(zones: Records, hour: int, working: Mask) -> None:
    """End a slot in a local `hour`. Only where the counters are `working` does no count mean no one."""
    for row in range(len(zones)):
        _step(zones[row], hour, working[row])


@table_kernel
def _restart(zones: Records, row: int, with_gains: bool) -> None:
    """Make a zone's mixture agree with its published count, and perhaps its gains."""
    zone: ZoneFilter = zones[row]
    model.restart(zone, zone.people, max(zone.margins[0], zone.margins[1]))
    if with_gains:
        model.set_gains(zone, zone.gains[0], zone.gains[1])


@row_step
def _step(zone: ZoneFilter, hour: int, is_working: bool) -> None:
    entered = zone.pending[0] + zone.before_count[0]
    crossings = entered + zone.pending[1] + zone.before_count[1]
    has_moved = crossings > 0 or not math.isnan(zone.count)
    is_running = is_working and (has_moved or zone.age > 0 or not zone.located)
    zone.age += SLOT * is_running
    zone.day_length += SLOT * is_running
    zone.day_crossings += crossings
    zone.profile[hour] += zone.people
    zone.peak = max(zone.peak, zone.people)
    for ago in range(SLOTS_A_DAY, 0, -1):
        zone.entries[ago] = zone.entries[ago - 1]
    zone.entries[0] += entered * zone.gains[0]
    zone.visits += entered * zone.gains[0]
    zone.person_slots += zone.people * is_working
    is_due = is_running and zone.day_length >= _MIN_DAY and index_of_highest(zone.profile) == hour
    is_settling = is_running and zone.quiet < _SETTLED and zone.people + zone.margins[1] > 0
    if has_moved:
        _take_slot(zone, is_working)
        # On its first day a zone's busiest hour is not known, so the day starts anew at each new peak.
        if zone.age <= DAY and zone.people >= zone.peak and zone.day_length < _MIN_DAY:
            _start_day(zone)
    zone.quiet = -zone.unreported if has_moved else zone.quiet + SLOT * is_running
    zone.located = zone.located or zone.quiet >= _SETTLED or is_due
    if has_moved or is_due or is_settling:
        if is_working and zone.limit > 0:
            model.remove_overstayers(zone, zone.entries[0] - zone.entries[zone.limit], zone.removed)
        if is_due:
            _end_day(zone)
        _publish(zone)


@row_step
def _publish(zone: ZoneFilter) -> None:
    """Work out the count, band and gains from the mixture."""
    low, zone.people, high = model.band(zone, zone.quiet / HOUR)
    outages = BAND_DEVIATIONS**2 * zone.count_variance
    zone.margins[0] = math.sqrt((zone.people - low) ** 2 + outages)
    zone.margins[1] = math.sqrt((high - zone.people) ** 2 + outages)
    zone.gains[0], zone.gains[1], zone.noise = model.counter_errors(zone)


@row_step
def _take_slot(zone: ZoneFilter, is_working: bool) -> None:
    mean = zone.mean
    for mode in range(MODES):
        if model.end_quiet(zone, mode, zone.quiet / HOUR):
            zone.emptied[mode] = True
            zone.removed[mode] = 0.0
    if not math.isnan(zone.count):
        model.predict(zone, zone.before_count[0], zone.before_count[1])
        model.observe_count(zone, zone.count, zone.count_variance, zone.anchored)
        zone.anchored = True
        zone.count_variance = 0.0
        for mode in range(MODES):
            zone.removed[mode] = 0.0
    model.predict(zone, zone.pending[0], zone.pending[1])
    repaid = min(zone.lifted, 0.0)
    least = zone.people * (zone.lifted > 0)
    for mode in range(MODES):
        mean[mode, PEOPLE] += repaid
        mean[mode, TROUGH] -= max(repaid, min(mean[mode, TROUGH], 0.0))
        if mean[mode, PEOPLE] < least:
            assign(zone, mode, PEOPLE, least, 0.0)
            zone.emptied[mode] = True
            zone.removed[mode] = 0.0
        # Those who leave an empty zone on its first day were there before the counting began.
        if zone.age <= DAY and not zone.anchored and mean[mode, BALANCE] < least:
            clone(zone, mode, PEOPLE, BALANCE)
        if is_working and mean[mode, BALANCE] < mean[mode, TROUGH]:
            clone(zone, mode, BALANCE, TROUGH)
            zone.emptied[mode] = False
    for way in range(2):
        zone.pending[way] = zone.before_count[way] = 0.0
    zone.lifted = 0.0
    zone.count = math.nan


@row_step
def _end_day(zone: ZoneFilter) -> None:
    if model.observe_trough(zone, zone.emptied, zone.day_crossings) > 0.5:
        zone.anchored = True
        zone.count_variance = 0.0
    if zone.day_crossings > 0:
        for hour in range(len(zone.profile)):
            zone.profile[hour] *= _PROFILE_KEPT
        zone.peak *= _PROFILE_KEPT
        zone.person_slots *= _PROFILE_KEPT
        zone.visits *= _PROFILE_KEPT
    limit = math.ceil(model.stay_limit(_mean_stay(zone.person_slots, zone.visits)) * SECOND / SLOT)
    zone.limit = limit if limit <= SLOTS_A_DAY else 0
    for mode in range(MODES):
        zone.removed[mode] *= zone.emptied[mode]
    _start_day(zone)


@row_step
def _start_day(zone: ZoneFilter) -> None:
    for mode in range(MODES):
        clone(zone, mode, BALANCE, TROUGH)
        zone.emptied[mode] = False
    zone.day_length = 0
    zone.day_crossings = 0.0


@row_step
def _mean_stay(person_slots: Any, visits: Any) -> Any:
    """Seconds, by Little's law. It takes numbers or arrays."""
    return (person_slots * SLOT / SECOND + _USUAL_VISITS * USUAL_STAY) / (visits + _USUAL_VISITS)


@row_step
def index_of_highest(values: Numbers) -> int:
    """The index of the first of the highest values."""
    best = 0
    for index in range(len(values)):
        if values[index] > values[best]:
            best = index
    return best
