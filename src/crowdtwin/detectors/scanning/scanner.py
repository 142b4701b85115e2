"""From samples to findings, whichever sensor they came from."""

import numpy as np

from crowdtwin.base.arrays import Mask
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.findings import Assessment, SiteFields
from crowdtwin.detectors.sampling.samples import Samples
from crowdtwin.detectors.scanning.grid import Grid
from crowdtwin.detectors.scanning.incidents import Incident, Incidents, Peak
from crowdtwin.detectors.scanning.lookout import Lookout, Round
from crowdtwin.detectors.scanning.moment import Moment
from crowdtwin.detectors.scanning.thresholds import DAY
from crowdtwin.detectors.scanning.usual import Usual
from crowdtwin.detectors.signatures.fleeing import Fleeing
from crowdtwin.detectors.signatures.halting import Halting
from crowdtwin.detectors.signatures.running import Running
from crowdtwin.detectors.signatures.skirting import Skirting
from crowdtwin.detectors.signatures.swerving import Swerving
from crowdtwin.sim.plane import Plane

SIGNATURES = (Fleeing, Running, Halting, Skirting, Swerving)

_MEMORY_FORMAT = 1
_ROUND = 20.0  # s between two lessons
_LONGEST_STEP = 1.5  # s that one set of samples can stand for
_STALE = 5.0  # s without samples, after which the last score no longer stands
_YOUTH = (60.0, 300.0)  # s of watching people, over which the signatures that need habits fade in
_NEW_NORMAL = 900.0  # s after which an incident that goes on is learned from


class Scanner:
    """Times are seconds."""

    def __init__(
        self, name: str, plane: Plane, grid: Grid, memory: StateDict, *, relaxation: float, budget: float
    ) -> None:
        """`budget` is in false alerts a day."""
        memory = memory if memory.get("format") == _MEMORY_FORMAT else {}
        self._grid, self._usual, self._relaxation = grid, Usual(plane, grid, memory), relaxation
        self._lookouts = {
            kind.name: Lookout(kind(self._grid), self._usual, memory, budget) for kind in SIGNATURES
        }
        self._incidents = Incidents(name)
        self._age = float(memory.get("age", 0))
        self._time: float | None = None
        self._score = 0.0
        self._fields: SiteFields | None = None
        self._round = Round(np.ones(self._grid.size, bool))

    def scan(
        self, now: float, samples: Samples, *, habits_hold: bool = True, duration: float | None = None
    ) -> None:
        """Score one set of samples, and learn from it.

        `habits_hold` is false while there is a known reason for people to move unlike before. `duration` is
        the time that the samples stand for, if not that since the last scan: a batch's frames come late.
        """
        now = now if self._time is None else max(now, self._time)
        elapsed = 0.0 if self._time is None else min(now - self._time, DAY)
        moment = Moment(
            samples=samples,
            elapsed=elapsed,
            duration=min(elapsed if duration is None else duration, _LONGEST_STEP),
            relaxation=self._relaxation,
            grid=self._grid,
            usual=self._usual,
            watched=self._around(self._incidents.open),
        )
        self._time, self._fields = now, moment.fields(round(now * 1e6))
        self._age += min(elapsed, _LONGEST_STEP) * bool(len(samples.place))
        trust = float(np.interp(self._age, _YOUTH, (0, 1))) * habits_hold
        peaks = [
            peak for lookout in self._lookouts.values() for peak in lookout.peaks(moment, self._fields, trust)
        ]
        self._score = max(lookout.score for lookout in self._lookouts.values())
        self._follow(now, peaks)
        self._learn(now, moment)

    def assessment(self, now: float) -> Assessment:
        """Also lets incidents end while no samples come."""
        self._follow(now, [])
        findings, current = self._incidents.findings(), self._time is not None and now - self._time < _STALE
        score = max(self._score * current, float(bool(findings)))
        return Assessment(score, findings, fields=self._fields, learning=self._age < _YOUTH[1])

    def state_dict(self) -> StateDict:
        tails = {f"tail.{name}": lookout.tail.record() for name, lookout in self._lookouts.items()}
        return {
            "format": np.array(_MEMORY_FORMAT),
            "age": np.array(self._age),
            **tails,
            **self._usual.state_dict(),
        }

    def _follow(self, now: float, peaks: list[Peak]) -> None:
        for incident in self._incidents.follow(now, peaks):
            self._lookouts[incident.leading.signature].tail.alerted()
            for name, peak in incident.strongest.items():
                self._lookouts[name].habituate(peak)

    def _learn(self, now: float, moment: Moment) -> None:
        this = self._round
        this.seconds += moment.elapsed
        this.exposure += moment.duration * float(moment.samples.people.sum())
        if recent := [incident for incident in self._incidents.open if now - incident.opened < _NEW_NORMAL]:
            this.ordinary &= ~self._around(recent)
        if this.seconds >= _ROUND:
            self._usual.end_round(this.seconds, this.ordinary)
            for lookout in self._lookouts.values():
                lookout.end_round(this)
            self._round = Round(np.ones(self._grid.size, bool))

    def _around(self, incidents: list[Incident]) -> Mask:
        cells = np.zeros(self._grid.size, bool)
        for incident in incidents:
            for peak in incident.strongest.values():
                cells[self._grid.disc(peak.place, peak.reach)] = True
        return cells
