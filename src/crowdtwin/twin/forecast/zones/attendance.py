"""What earlier schedule entries showed: how many came, and when they came and left.

Both are exponential moving averages, over the entries of one title or weekly time, and those of one kind.

People are taken to come, and to leave, evenly over a ramp from a before the scheduled time to b after it.
With the crowd's size as the unit, such a ramp leaves an area A = a² / 2(a + b) between the count and a step
before that time, and B = b² / 2(a + b) after it. So the measured areas give

    a = 2 √A (√A + √B),    b = 2 √B (√A + √B)
"""

from datetime import tzinfo

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.ingest.times import MINUTE, to_datetime
from crowdtwin.twin.state.situation import ScheduleEntry

# All chosen.
_USUAL_RAMPS = np.array([15.0, 2.0, 5.0, 5.0]) * MINUTE  # before and after the start, and then the end
_MAX_KEYS = 10_000
_OWN_SHARE = 0.4  # the latest entry's weight in the average of its title or weekly time
_KIND_SHARE = 0.1  # and in that of its kind
_MIN_CROWD = 20.0  # people, from whom ramps are learned


class AttendanceModel:
    def __init__(self, timezone: tzinfo, memory: StateDict) -> None:
        self._timezone = timezone
        self._people: dict[str, float] = {}
        self._ramps: dict[str, Numbers] = {}
        if memory:
            keys = memory["keys"].tolist()
            self._people = dict(zip(keys, memory["people"].tolist(), strict=True))
            ramps = zip(keys, memory["ramps"], strict=True)
            self._ramps = {key: ramp for key, ramp in ramps if not np.isnan(ramp[0])}

    def state_dict(self) -> StateDict:
        unknown = np.full(len(_USUAL_RAMPS), np.nan)
        return {
            "keys": np.array(list(self._people), str),
            "people": np.array(list(self._people.values())),
            "ramps": np.array([self._ramps.get(key, unknown) for key in self._people]).reshape(-1, 4),
        }

    def adopt(self, other: "AttendanceModel") -> None:
        self._people = other._people | self._people
        self._ramps = other._ramps | self._ramps

    def expected(self, entry: ScheduleEntry) -> tuple[float, Numbers]:
        """An entry's people, and its ramps in microseconds."""
        own, kind = self._keys(entry)
        people = self._people.get(own, self._people.get(kind, 0.0)) if entry.people is None else entry.people
        return people, self._ramps.get(own, self._ramps.get(kind, _USUAL_RAMPS))

    def learn(self, entry: ScheduleEntry, people: float, ramps: Numbers | None) -> None:
        for key, share in zip(self._keys(entry), (_OWN_SHARE, _KIND_SHARE), strict=True):
            self._people[key] = share * people + (1 - share) * self._people.pop(key, people)
            if ramps is not None:
                self._ramps[key] = share * ramps + (1 - share) * self._ramps.get(key, ramps)
        while len(self._people) > _MAX_KEYS:
            oldest = next(iter(self._people))
            del self._people[oldest]
            self._ramps.pop(oldest, None)

    def _keys(self, entry: ScheduleEntry) -> tuple[str, str]:
        kind = f"{entry.zone}\n{entry.door}\n{entry.kind[:40]}"
        return (
            f"{kind}\n{entry.title[:80] or to_datetime(entry.start, self._timezone).strftime('%w %H:%M')}",
            kind,
        )


def measure_ramps(entry: ScheduleEntry, times: Numbers, counts: Numbers) -> Numbers | None:
    """An entry's four ramp lengths, from its zone's `counts` at `times` that reach well before and after it.

    None unless its crowd stands out from the zone's other people.
    """
    is_known = ~np.isnan(counts)
    if is_known.mean() < 0.9:
        return None
    minutes = np.arange(times[0], times[-1], MINUTE) + MINUTE / 2
    counts = np.interp(minutes, times[is_known], counts[is_known])
    middle = (entry.start + entry.end) / 2
    during = counts[(entry.start < minutes) & (minutes < entry.end)]
    full = np.median(during) if len(during) else 0.0
    ramps = []
    for scheduled, sign in ((entry.start, 1), (entry.end, -1)):
        outer = sign * (scheduled - minutes) > 0
        inner = ~outer & (sign * (middle - minutes) > 0)
        others = counts[outer].min()
        if full - others < max(_MIN_CROWD, 2 * others):
            return None
        share = np.clip((counts - others) / (full - others), 0, 1)
        # Going away from the entry, a count that rises again is another crowd's.
        away = np.minimum.accumulate(share[outer][::-sign])
        roots = np.sqrt([away.sum(), (1 - share[inner]).sum()])[::sign]
        ramps.append(np.maximum(2 * roots * roots.sum(), 1) * MINUTE)
    return np.concatenate(ramps)
