"""Take out of the balance the people whom counting errors leave behind."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.state import StateDict, Stored
from crowdtwin.ingest.observations import Numbers
from crowdtwin.ingest.times import HOUR, NEVER, SECOND
from crowdtwin.twin.counting.balance import Balance
from crowdtwin.twin.counting.graph import Graph
from crowdtwin.twin.counting.history import SLOT, SLOTS_A_DAY

_STILL = HOUR  # without a crossing, after which empty and occupied are equally likely beforehand
_SHORTEST_LIMIT = 2 * HOUR // SLOT  # slots; no stay shorter than this is doubted
_LIMIT_IN_STAYS = 1.5
_OVERSTAY_DEVIATIONS = 3.0  # more overstayers than this, in standard errors of the balance, are real
_OVERSTAY_RATE = 1 / 3  # written off in each slot
_USUAL_STAY = 1800.0  # s, until it is learned
_KEPT = 0.7  # of what is known of stays and quiet hours, each day
_HOURS = np.arange(24)
_HOURS_APART = np.abs((_HOURS[:, None] - _HOURS + 12) % 24 - 12)
_NIGHT = 4  # the local hour taken for the quietest, where several are as quiet


class DriftGuard(Stored):
    """Three signs that counted people are not there: stillness, overstaying, and the dead of night."""

    ROWS: ClassVar = {
        "entries_then": "entries_then",
        "person_slots": "person_slots",
        "visits": "visits",
        "limit": "limit",
        "hourly": "hourly",
        "lowest": "lowest",
        "overnight": "overnight",
        "vouched": "vouched",
        "closed_at": "closed_at",
    }

    def __init__(self, graph: Graph, balance: Balance, memory: StateDict) -> None:
        self.ids, self._graph, self._balance, regions = graph.zones, graph, balance, len(graph.zones)
        self.entries_then = np.zeros((regions, SLOTS_A_DAY + 1))  # the balance's entries, so many slots ago
        self.person_slots, self.visits = np.zeros((2, regions))
        self.limit = np.full(regions, SLOTS_A_DAY)  # slots that hardly anyone stays; a day until learned
        self.hourly = np.zeros((regions, 24))  # entries and people by local hour
        self.lowest = np.zeros(regions)  # that the counts have summed to since the books were opened
        self.overnight = np.zeros(regions)  # people at the last closing
        self.vouched = np.zeros(regions)  # the last true count
        self.closed_at = np.full(regions, -NEVER)
        self.load_state(memory)

    @property
    def stay(self) -> Numbers:
        """[region]: the mean stay in seconds, by Little's law."""
        return (self.person_slots * SLOT / SECOND + 10 * _USUAL_STAY) / (self.visits + 10)

    def step(self, time: int, hour: int, counted: NDArray[np.bool_], gain: Numbers) -> None:
        """End a slot. `counted` marks the regions whose counters are working."""
        balance = self._balance
        arrivals = balance.entries - self.entries_then[:, 0]
        self.entries_then[:, 1:] = self.entries_then[:, :-1]
        self.entries_then[:, 0] = balance.entries
        self.visits += arrivals
        self.person_slots += balance.people * counted
        self.hourly[:, hour] += arrivals
        net = balance.tally @ gain
        self.lowest = np.minimum(self.lowest, net)
        if balance.people[counted].any():
            self._doubt(time, counted)
        if time % HOUR == 0:
            for region in np.flatnonzero(counted & self._is_night(time, hour)):
                self._close(int(region), time, net[region])

    def _recent_entries(self) -> Numbers:
        recent: Numbers = self._balance.entries - self.entries_then[np.arange(len(self.limit)), self.limit]
        return recent

    def _doubt(self, time: int, counted: NDArray[np.bool_]) -> None:
        balance = self._balance
        error, people = np.sqrt(balance.variance() + 0.05), balance.people
        counted = counted & (balance.crossed_at > balance.fixed_at)
        # Those who came longer ago than anyone stays are errors, as long as errors could be so many.
        overstayers = np.maximum(people - self._recent_entries(), 0) * counted
        deviations = (overstayers + balance.written_off) / error
        errors = _OVERSTAY_RATE * overstayers / (1 + (deviations / _OVERSTAY_DEVIATIONS) ** 4)
        # The odds of empty: those from stillness, times a heavy-tailed (Student, 4) likelihood of the
        # balance if it is, over a flat one if it is not.
        still = np.maximum(time - balance.crossed_at, 0) / _STILL
        likelihood = 0.375 / error * (1 + (people / error) ** 2 / 4) ** -2.5
        empty = counted & (people > 0) & (still**3 * likelihood * (people + error + 2) > 1)
        balance.written_off += errors
        balance.people = np.where(empty, 0, people - errors)
        balance.written_off[empty] = 0

    def _is_night(self, time: int, hour: int) -> NDArray[np.bool_]:
        stir = self.hourly @ np.maximum(4 - _HOURS_APART, 0)
        # A young twin has seen only some hours, and an hour must be far quieter to displace the night.
        night = (stir + (1 + 0.01 * stir.max(axis=1, keepdims=True)) * _HOURS_APART[_NIGHT]).argmin(axis=1)
        due: NDArray[np.bool_] = (night == hour) & (time - self.closed_at > 12 * HOUR)
        return due

    def _close(self, region: int, time: int, net: float) -> None:
        balance = self._balance
        people, error = balance.people[region], np.sqrt(balance.variance()[region])
        # Where people live, the counts dip by day and come back. A true count can vouch for them, too.
        returned = min(net, 0) - self.lowest[region]
        if not 4 * error < people <= 2 * self.vouched[region]:
            residents = net - self.lowest[region] if returned > 3 * error + 3 else 0
            people = min(people, max(self._recent_entries()[region], residents))
            balance.restart(region, people, people)
            self.vouched[region] = 0
        # One night is taken to be like the last, which also holds for a place that never empties.
        inside = self._graph.parts[region] > 0
        doubt = (0.3 * max(people, self.overnight[region])) ** 2
        balance.close_books(region, self.overnight[inside].sum(), doubt)
        self.overnight[region], self.lowest[region] = people, 0
        balance.opening[region] = self.overnight[inside].sum()
        balance.fixed_at[region] = self.closed_at[region] = time
        if self.visits[region] >= 1:
            slots = _LIMIT_IN_STAYS * self.person_slots[region] / self.visits[region]
            self.limit[region] = np.clip(slots, _SHORTEST_LIMIT, SLOTS_A_DAY)
        for learned in (self.person_slots, self.visits, self.hourly):
            learned[region] *= _KEPT
