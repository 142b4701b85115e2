"""The occupancy filter: when the steps of `occupancy_model` are taken, for many zones at once.

Counts are summed as they come, at a few additions each, and move the published count by the learned gains.
The mixtures are brought up to date once a slot, and only in zones where something can have changed.
"""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.base.state import StateDict, Stored
from crowdtwin.ingest.times import DAY, HOUR, NEVER, SECOND
from crowdtwin.twin.estimation.zones import occupancy_model as model
from crowdtwin.twin.estimation.zones.history import SLOT, SLOTS_A_DAY
from crowdtwin.twin.estimation.zones.mixtures import GaussianMixtures
from crowdtwin.twin.estimation.zones.occupancy_model import BALANCE, PEOPLE, TROUGH
from crowdtwin.twin.state.figures import BAND_DEVIATIONS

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


class OccupancyFilter(Stored):
    """The people in each of several zones, from the counts at its boundary and from true counts."""

    ROWS: ClassVar = {
        "weight": "weight",
        "mean": "mean",
        "covariance": "covariance",
        "people": "people",
        "margins": "margins",
        "gains": "gains",
        "noise": "noise",
        "anchored": "anchored",
        "located": "located",
        "crossed_at": "crossed_at",
        "counted_at": "counted_at",
        "peak": "peak",
        "pending": "pending",
        "before_count": "before_count",
        "count": "count",
        "count_variance": "count_variance",
        "lifted": "lifted",
        "overdraft": "overdraft",
        "overdrawn_at": "overdrawn_at",
        "quiet": "quiet",
        "unreported": "unreported",
        "profile": "profile",
        "age": "age",
        "day_length": "day_length",
        "day_crossings": "day_crossings",
        "emptied": "emptied",
        "removed": "removed",
        "entries": "entries",
        "person_slots": "person_slots",
        "visits": "visits",
        "limit": "limit",
    }

    def __init__(self, ids: Sequence[str]) -> None:
        self.ids = ids
        zones = len(ids)
        self.state = model.initial(zones)
        self.weight = self.state.weight
        self.mean = self.state.mean
        self.covariance = self.state.covariance
        self.people = np.zeros(zones)  # the median, with the counts of the open slot
        self.margins = np.zeros((zones, 2))  # from there to each end of the 80% band, as of the last slot
        self.gains = np.ones((zones, 2))
        self.noise = model.noise(self.state)
        self.anchored = np.zeros(zones, bool)  # it has been empty or counted, so nobody is there unseen
        self.located = np.ones(zones, bool)  # false: it was in use before its count began
        self.crossed_at = np.full(zones, -NEVER)
        self.counted_at = np.full(zones, -NEVER)  # of the last true count
        self.peak = np.zeros(zones)  # the most people lately
        # The open slot.
        self.pending = np.zeros((zones, 2))  # people in and out, since its start or its true count
        self.before_count = np.zeros((zones, 2))
        self.count = np.full(zones, np.nan)
        self.count_variance = np.zeros(zones)  # of that count, or from outages since the zone last emptied
        self.lifted = np.zeros(zones)  # people added to keep the count from falling below zero
        self.overdraft = np.zeros(zones)  # counted out of an empty zone
        self.overdrawn_at = np.full(zones, -NEVER)
        # The open day, which runs from one busiest hour to the next so that its trough is well inside it.
        self.quiet = np.zeros(zones, np.int64)  # time without a crossing, while the counters worked
        self.unreported = np.zeros(zones, np.int64)  # between reports, beyond one slot
        self.profile = np.zeros((zones, 24))  # people by local hour
        self.age = np.zeros(zones, np.int64)  # since the first crossing
        self.day_length = np.zeros(zones, np.int64)
        self.day_crossings = np.zeros(zones)
        self.emptied = np.zeros(self.state.weight.shape, bool)  # found empty since the day's trough
        # Stays.
        self.entries = np.zeros((zones, SLOTS_A_DAY + 1))  # people counted in ever, as of so many slots ago
        self.person_slots = np.zeros(zones)
        self.visits = np.zeros(zones)
        self.limit = np.zeros(zones, np.int64)  # slots that hardly anyone stays; 0 if unknown or over a day
        self.removed = np.zeros(self.state.weight.shape)  # overstayers, since the count was last renewed

    @property
    def stay(self) -> Numbers:
        """[zone]: the mean stay in seconds, by Little's law."""
        return (self.person_slots * SLOT / SECOND + _USUAL_VISITS * USUAL_STAY) / (
            self.visits + _USUAL_VISITS
        )

    @property
    def undecided(self) -> Mask:
        """[zone]: in its first days, it cannot yet tell whether many of its people are errors."""
        vague = self.margins.max(axis=1) > np.maximum(_VAGUE * self.peak, _VAGUE_PEOPLE)
        undecided: Mask = vague & ~self.anchored & (self.age > DAY) & (self.age < _CALIBRATED_AFTER)
        return undecided

    def load_state(self, state: StateDict, only: Mask | None = None) -> None:
        if state and len(state["ids"]):
            super().load_state(state, only)

    def start(self, zone: int, people: float, variance: float, gains: Numbers) -> None:
        """Begin from a count and gains [in or out] that are known from elsewhere."""
        state = self.state[zone : zone + 1]
        self.people[zone] = people
        self.margins[zone] = BAND_DEVIATIONS * np.sqrt(variance)
        self.gains[zone] = gains
        model.restart(state, people, self.margins[zone, 0])
        model.set_gains(state, gains[None])
        self.state[zone : zone + 1] = state

    def add(self, zone: int, entered: float, left: float, start: int, end: int) -> None:
        """Take the people counted across a zone's boundary from `start` to `end`."""
        self.pending[zone, 0] += entered
        self.pending[zone, 1] += left
        self.crossed_at[zone] = max(self.crossed_at[zone], end)
        # Nobody is reported between two reports, or in lost ones, which does not make that time quiet.
        unreported = max(end - start - SLOT, 0)
        self.quiet[zone] = min(self.quiet[zone], max(self.quiet[zone] - unreported, 0))
        self.unreported[zone] = unreported if unreported < _MAX_PERIOD else 0
        change = self.gains[zone, 0] * entered - self.gains[zone, 1] * left
        overdrawn_at = self.overdrawn_at[zone]
        if change > 0 and (start < overdrawn_at or end <= overdrawn_at):
            # Their leaving was reported before their coming.
            repaid = min(change, self.overdraft[zone])
            self.overdraft[zone] -= repaid
            self.lifted[zone] -= repaid
            change -= repaid
        people = self.people[zone] + change
        self.people[zone] = max(people, 0)
        if people < 0:
            self.lifted[zone] -= people
            self.overdraft[zone] = self.overdraft[zone] * (start - overdrawn_at < _REPAID_WITHIN) - people
            self.overdrawn_at[zone] = max(overdrawn_at, end)

    def set_count(self, zone: int, time: int, count: float, variance: float = 0.0) -> None:
        """Take a zone's true count now, which rests on a count made at `time`."""
        self.before_count[zone] += self.pending[zone]
        self.count[zone] = self.people[zone] = count
        self.count_variance[zone] = variance
        self.margins[zone] = BAND_DEVIATIONS * np.sqrt(variance)
        self.located[zone] = True
        self.pending[zone] = self.lifted[zone] = self.overdraft[zone] = 0
        self.counted_at[zone] = time
        self.quiet[zone] = 0

    def shift(self, zone: int, people: float, variance: float) -> None:
        """Add people whom a zone's counters did not see, and the variance of that number."""
        people = max(people, -self.people[zone])
        self.people[zone] += people
        self.margins[zone] = np.sqrt(self.margins[zone] ** 2 + BAND_DEVIATIONS**2 * variance)
        self.count[zone] += people
        self.count_variance[zone] += variance
        model.shift(self.state[zone : zone + 1], people, variance)

    def spread(self) -> Numbers:
        """[zone, below or above]: from the count to each end of its 80% band."""
        added = BAND_DEVIATIONS**2 * self.noise * self.pending.sum(axis=1)
        spread: Numbers = np.sqrt(self.margins**2 + added[:, None])
        return spread

    def step(self, hour: int, working: Mask) -> None:
        """End a slot in a local `hour`. Only where the counters are `working` does no count mean no one."""
        crossings = (self.pending + self.before_count).sum(axis=1)
        moved = (crossings > 0) | ~np.isnan(self.count)
        running = working & (moved | (self.age > 0) | ~self.located)
        self.age += SLOT * running
        self.day_length += SLOT * running
        self.day_crossings += crossings
        self.profile[:, hour] += self.people
        self.peak = np.maximum(self.peak, self.people)
        entered = (self.pending[:, 0] + self.before_count[:, 0]) * self.gains[:, 0]
        self.entries[:, 1:] = self.entries[:, :-1]
        self.entries[:, 0] += entered
        self.visits += entered
        self.person_slots += self.people * working
        busiest = self.profile.argmax(axis=1) == hour
        due = running & busiest & (self.day_length >= _MIN_DAY)
        settling = running & (self.quiet < _SETTLED) & (self.people + self.margins[:, 1] > 0)
        zones = np.flatnonzero(moved | due | settling)
        state = self.state[zones]
        if moved.any():
            self._take_slot(zones, state, moved[zones], working[zones])
            # On its first day a zone's busiest hour is not known, so the day starts anew at each new peak.
            rising = (self.age <= DAY) & (self.people >= self.peak) & (self.day_length < _MIN_DAY)
            self._start_day(zones, state, rising[zones])
        limit = self.limit[zones]
        recent = np.where(
            working[zones] & (limit > 0), self.entries[zones, 0] - self.entries[zones, limit], np.inf
        )
        self.removed[zones] += model.remove_overstayers(state, recent, self.removed[zones])
        self.quiet = np.where(moved, -self.unreported, self.quiet + SLOT * running)
        self.located |= (self.quiet >= _SETTLED) | due
        if due.any():
            self._end_day(zones, state, due[zones])
        if len(zones):
            self.state[zones] = state
            self._publish(zones, state)

    def _publish(self, zones: Indices, state: GaussianMixtures) -> None:
        """Work out the count, band and gains of `zones` from their `state`."""
        low, people, high = model.band(state, self.quiet[zones] / HOUR)
        self.people[zones] = people
        outages = BAND_DEVIATIONS * np.sqrt(self.count_variance[zones])
        self.margins[zones, 0] = np.hypot(people - low, outages)
        self.margins[zones, 1] = np.hypot(high - people, outages)
        self.gains[zones] = model.gains(state)
        self.noise[zones] = model.noise(state)

    def adopt(self, other: "OccupancyFilter") -> None:
        """Take what another filter has learned, but not its count, in zones where it has run longer."""
        for zone in np.flatnonzero(other.age > self.age).tolist():
            self.state[zone : zone + 1] = other.state[zone : zone + 1]
            model.restart(self.state[zone : zone + 1], self.people[zone], self.margins[zone].max())
            self.pending[zone] = self.before_count[zone] = self.lifted[zone] = 0
            self.count[zone] = np.nan
            self.gains[zone] = other.gains[zone]
            self.noise[zone] = other.noise[zone]
            self.profile[zone] = other.profile[zone]
            self.peak[zone] = other.peak[zone]
            self.person_slots[zone] = other.person_slots[zone]
            self.visits[zone] = other.visits[zone]

    def _take_slot(self, zones: Indices, state: GaussianMixtures, moved: Mask, working: Mask) -> None:
        emptied = model.end_quiet(state, self.quiet[zones] * moved / HOUR)
        counted = np.flatnonzero(~np.isnan(self.count[zones]))
        if len(counted):
            those = zones[counted]
            part = state[counted]
            model.predict(part, *self.before_count[those].T)
            model.observe_count(part, self.count[those], self.count_variance[those], self.anchored[those])
            state[counted] = part
            self.anchored[those] = True
            self.removed[those] = self.count_variance[those] = 0
        model.predict(state, *self.pending[zones].T)
        lifted = self.lifted[zones, None]
        state.mean[..., PEOPLE] += np.minimum(lifted, 0)
        state.mean[..., TROUGH] -= np.maximum(np.minimum(lifted, 0), np.minimum(state.mean[..., TROUGH], 0))
        least = self.people[zones, None] * (lifted > 0)
        overdrawn = state.mean[..., PEOPLE] < least
        state.assign(PEOPLE, least, 0, overdrawn)
        # Those who leave an empty zone on its first day were there before the counting began.
        young = (self.age[zones] <= DAY) & ~self.anchored[zones]
        state.clone(PEOPLE, BALANCE, young[:, None] & (state.mean[..., BALANCE] < least))
        lower = working[:, None] & (state.mean[..., BALANCE] < state.mean[..., TROUGH])
        state.clone(BALANCE, TROUGH, lower)
        self.emptied[zones] = (self.emptied[zones] | emptied | overdrawn) & ~lower
        self.removed[zones] *= ~(emptied | overdrawn)
        self.pending[zones] = self.before_count[zones] = self.lifted[zones] = 0
        self.count[zones] = np.nan

    def _end_day(self, zones: Indices, state: GaussianMixtures, due: Mask) -> None:
        rows = np.flatnonzero(due)
        those = zones[rows]
        part = state[rows]
        was_empty = model.observe_trough(part, self.emptied[those], self.day_crossings[those])
        state[rows] = part
        self.anchored[those] |= was_empty > 0.5
        self.count_variance[those[was_empty > 0.5]] = 0
        kept = np.where(self.day_crossings[those] > 0, _PROFILE_KEPT, 1)
        self.profile[those] *= kept[:, None]
        for learned in (self.peak, self.person_slots, self.visits):
            learned[those] *= kept
        limit = np.ceil(model.stay_limit(self.stay[those]) * SECOND / SLOT)
        self.limit[those] = np.where(limit <= SLOTS_A_DAY, limit, 0)
        self.removed[those] *= self.emptied[those]
        self._start_day(zones, state, due)

    def _start_day(self, zones: Indices, state: GaussianMixtures, where: Mask) -> None:
        if where.any():
            state.clone(BALANCE, TROUGH, np.broadcast_to(where[:, None], state.weight.shape))
            those = zones[where]
            self.day_length[those] = self.day_crossings[those] = self.emptied[those] = 0
