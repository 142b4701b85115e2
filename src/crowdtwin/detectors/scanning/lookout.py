"""From one signature's scores to the peaks that are worth an alert."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from crowdtwin.base.arrays import Mask, Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.findings import Comparison, SiteFields
from crowdtwin.detectors.scanning.incidents import HOLD, Peak
from crowdtwin.detectors.scanning.moment import Moment
from crowdtwin.detectors.scanning.thresholds import TAIL_START, Tail
from crowdtwin.detectors.scanning.usual import Usual
from crowdtwin.detectors.signatures.signature import Signature

_SAME_PLACE = 4.0  # m beyond an incident's extent
_COINCIDENCE = 2  # incidents of one signature at one place that are not yet a habit
_HABITUATION = 0.4  # growth of a place's threshold with each further one
_HEADROOM = 1.2  # over the highest score of such a habit


@dataclass
class Round:
    """A stretch of time that is learned from as a whole."""

    ordinary: Mask  # the cells that no incident has touched
    seconds: float = 0.0
    exposure: float = 0.0  # person-seconds


class Lookout:
    """One signature with its thresholds: the site's, and a higher one where its incidents are a habit."""

    def __init__(self, signature: Signature, usual: Usual, memory: StateDict, budget: float) -> None:
        self._signature, self._grid = signature, signature.grid
        self._repeats, self._allowance = (
            usual[f"{signature.name} {part}"] for part in ("repeats", "allowance")
        )
        self.tail = Tail(
            budget * signature.budget_share, *memory.get(f"tail.{signature.name}", np.zeros(0)).tolist()
        )
        self._highest, self._waiting = np.zeros((2, self._grid.size))  # scores of this round and the last
        self.score = 0.0

    def peaks(self, moment: Moment, fields: SiteFields, trust: float) -> Iterator[Peak]:
        signature, threshold = self._signature, self.tail.threshold()
        scores = signature.scan(moment) / (1 + self._allowance)
        if signature.needs_habits and trust < 1:
            scores *= trust
        np.maximum(self._highest, scores, out=self._highest, where=~moment.watched)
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

    def end_round(self, ended: Round) -> None:
        """Like `Usual`, it learns the round before, so that an incident's onset is left out."""
        peaks = self._waiting[self._grid.peaks(self._waiting * ended.ordinary, TAIL_START)]
        peaks = peaks[peaks < self.tail.threshold()]
        self.tail.learn(seconds=ended.seconds, exposure=ended.exposure, peaks=peaks)
        self._waiting, self._highest = self._highest * ended.ordinary, np.zeros(self._grid.size)

    def habituate(self, peak: Peak) -> None:
        """What keeps happening at one place, such as a queue after each train, is usual there."""
        if not self._signature.needs_habits:
            return
        cells = self._grid.disc(peak.place, peak.extent + _SAME_PLACE)
        self._repeats[cells] += 1
        growth = 1 + _HABITUATION * np.maximum(self._repeats[cells] - _COINCIDENCE, 0)
        self._allowance[cells] = (1 + self._allowance[cells]) * np.minimum(growth, _HEADROOM * peak.score) - 1


def _forces(fields: SiteFields, place: complex, extent: float) -> Comparison:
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
