"""From samples to findings, whichever sensor they came from."""

from collections.abc import Iterator

import numpy as np

from crowdtwin.detectors.detector import Arrays
from crowdtwin.detectors.evidence import Numbers
from crowdtwin.detectors.findings import Assessment, Comparison, Fields
from crowdtwin.detectors.sampling.samples import Samples
from crowdtwin.detectors.scanning.grid import Grid, Mask
from crowdtwin.detectors.scanning.incidents import HOLD, Incident, Incidents, Peak
from crowdtwin.detectors.scanning.moment import Moment
from crowdtwin.detectors.scanning.thresholds import DAY, TAIL_START, Tail
from crowdtwin.detectors.scanning.usual import Usual
from crowdtwin.detectors.signatures.fleeing import Fleeing
from crowdtwin.detectors.signatures.halting import Halting
from crowdtwin.detectors.signatures.running import Running
from crowdtwin.detectors.signatures.signature import Signature
from crowdtwin.detectors.signatures.skirting import Skirting
from crowdtwin.detectors.signatures.swerving import Swerving
from crowdtwin.sim.plane import Plane

SIGNATURES = (Fleeing, Running, Halting, Skirting, Swerving)

_MEMORY_FORMAT = 1
_ROUND = 20.0  # s between two lessons
_YOUTH = (60.0, 300.0)  # s of watching people, over which the signatures that need habits fade in
_NEW_NORMAL = 900.0  # s after which an incident that goes on is learned from

_SAME_PLACE = 6.0  # m
_COINCIDENCE = 2  # incidents of one signature at one place that are not yet a habit
_HABITUATION = 0.4  # growth of a place's threshold with each further one
_HEADROOM = 1.2  # over the highest score of such a habit


class Scanner:
    """Times are seconds."""

    def __init__(self, name: str, plane: Plane, memory: Arrays, *, relaxation: float, budget: float) -> None:
        """`budget` is in false alerts a day."""
        memory = memory if memory.get("format") == _MEMORY_FORMAT else {}
        self._grid, self._usual, self._relaxation = Grid.over(plane), Usual(plane, memory), relaxation
        self._scans = {kind.name: _Scan(kind(self._grid), self._usual, memory, budget) for kind in SIGNATURES}
        self._incidents = Incidents(name)
        self._age = float(memory.get("age", 0))
        self._time: float | None = None
        self._score = 0.0
        self._fields: Fields | None = None
        self._round = _Round(self._grid)

    def scan(self, now: float, samples: Samples, *, habits_hold: bool = True) -> None:
        """`habits_hold` is false while there is a known reason for people to move unlike before."""
        elapsed = 0.0 if self._time is None else min(now - self._time, DAY)
        moment = Moment(
            samples=samples,
            elapsed=elapsed,
            relaxation=self._relaxation,
            grid=self._grid,
            usual=self._usual,
            watched=self._around(self._incidents.open),
        )
        self._time, self._fields = now, moment.fields(round(now * 1e6))
        self._age += moment.duration * bool(len(samples.place))
        trust = float(np.interp(self._age, _YOUTH, (0, 1))) * habits_hold
        peaks = [peak for scan in self._scans.values() for peak in scan.peaks(moment, self._fields, trust)]
        self._score = max(scan.score for scan in self._scans.values())
        self._follow(now, peaks)
        self._learn(now, moment)

    def assessment(self, now: float) -> Assessment:
        """Also lets incidents end while no samples come."""
        self._follow(now, [])
        findings, current = self._incidents.findings(), self._time is not None and now - self._time < _ROUND
        score = max(self._score * current, float(bool(findings)))
        return Assessment(score, findings, fields=self._fields, learning=self._age < _YOUTH[1])

    def remember(self) -> Arrays:
        tails = {f"tail.{name}": scan.tail.as_array() for name, scan in self._scans.items()}
        return {
            "format": np.array(_MEMORY_FORMAT),
            "age": np.array(self._age),
            **tails,
            **self._usual.remember(),
        }

    def _follow(self, now: float, peaks: list[Peak]) -> None:
        for incident in self._incidents.follow(now, peaks):
            self._scans[incident.leading.signature].tail.alerted()
            for name, peak in incident.strongest.items():
                self._scans[name].habituate(peak)

    def _learn(self, now: float, moment: Moment) -> None:
        this = self._round
        this.seconds += moment.elapsed
        this.exposure += moment.duration * float(moment.samples.people.sum())
        if recent := [incident for incident in self._incidents.open if now - incident.opened < _NEW_NORMAL]:
            this.ordinary &= ~self._around(recent)
        if this.seconds >= _ROUND:
            self._usual.end_round(this.seconds, this.ordinary)
            for scan in self._scans.values():
                scan.end_round(this, this.ordinary & ~moment.watched)
            self._round = _Round(self._grid)

    def _around(self, incidents: list[Incident]) -> Mask:
        cells = np.zeros(self._grid.size, bool)
        for incident in incidents:
            cells |= self._grid.disc(incident.leading.place, incident.leading.reach)
        return cells


class _Round:
    def __init__(self, grid: Grid) -> None:
        self.seconds = self.exposure = 0.0
        self.ordinary = np.ones(grid.size, bool)


class _Scan:
    """One signature with its thresholds: the site's, and a higher one where its incidents are a habit."""

    def __init__(self, signature: Signature, usual: Usual, memory: Arrays, budget: float) -> None:
        self._signature, self._grid, self._budget = signature, signature.grid, budget * signature.budget_share
        self._repeats, self._allowance = (
            usual[f"{signature.name} {part}"] for part in ("repeats", "allowance")
        )
        self.tail = Tail(*memory.get(f"tail.{signature.name}", np.zeros(0)).tolist())
        self._highest, self.score = np.zeros(self._grid.size), 0.0

    def peaks(self, moment: Moment, fields: Fields, trust: float) -> Iterator[Peak]:
        signature, threshold = self._signature, self.tail.threshold(self._budget)
        scores = signature.scan(moment) / (1 + self._allowance)
        if signature.needs_habits and trust < 1:
            scores *= trust
        np.maximum(self._highest, scores, out=self._highest)
        self.score = float(scores.max()) / threshold
        for cell in self._grid.peaks(scores, HOLD * threshold) if self.score >= HOLD else ():
            reading, place = signature.read(cell), complex(self._grid.centres(np.array(cell)))
            yield Peak(
                signature=signature.name,
                score=float(scores[cell]) / threshold,
                precedence=signature.precedence,
                reach=signature.reach,
                kind=reading.kind,
                severity=reading.severity,
                message=reading.message,
                place=place,
                extent=reading.extent,
                people=round(reading.people),
                evidence=(_rounded(reading.evidence), _forces(fields, place, reading.extent)),
            )

    def end_round(self, ended: _Round, ordinary: Mask) -> None:
        peaks = self._highest[self._grid.peaks(self._highest * ordinary, TAIL_START)]
        self.tail.learn(seconds=ended.seconds, exposure=ended.exposure, peaks=peaks, budget=self._budget)
        self._highest[:] = 0

    def habituate(self, peak: Peak) -> None:
        """What keeps happening at one place, such as a queue after each train, is usual there."""
        if not self._signature.needs_habits:
            return
        cells = self._grid.disc(peak.place, _SAME_PLACE)
        self._repeats[cells] += 1
        growth = 1 + _HABITUATION * np.maximum(self._repeats[cells] - _COINCIDENCE, 0)
        self._allowance[cells] = (1 + self._allowance[cells]) * np.minimum(growth, _HEADROOM * peak.score) - 1


def _forces(fields: Fields, place: complex, extent: float) -> Comparison:
    """The mean size of each force on the people round a place."""
    near = fields.around(place.real, place.imag, extent + 2)
    weights: Numbers = near.density.astype(float) + 1e-9
    predicted, observed = (
        np.average(np.linalg.norm(force, axis=-1), weights=weights)
        for force in (near.predicted, near.observed)
    )
    return _rounded(Comparison("force", "m/s²", predicted, observed))


def _rounded(comparison: Comparison) -> Comparison:
    predicted, observed = round(float(comparison.predicted), 2), round(float(comparison.observed), 2)
    return Comparison(comparison.quantity, comparison.unit, predicted, observed)
