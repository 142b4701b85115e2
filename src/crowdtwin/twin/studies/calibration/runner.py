"""Calibrate the motion model on one or more recordings of tracks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from statistics import fmean
from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.forms import TRACKS, Recording
from crowdtwin.ingest.memory_tables import AnyTable, TableSource, table_source
from crowdtwin.ingest.observations import Rejection, RejectionCounter, RejectionGroup, TrackFrame
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.twin.sensors.validation import Validator
from crowdtwin.twin.service.cluster.client import Mapper
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.studies.calibration.fitting import Residuals, fit
from crowdtwin.twin.studies.calibration.scoring import ModelErrors, Scorer
from crowdtwin.twin.studies.calibration.split import CLIP_SECONDS, FOLDS, blocks_of
from crowdtwin.twin.studies.calibration.tracks import SampledTracks
from crowdtwin.twin.studies.reading import read_input, remarks

# The numbers below are chosen, not fitted.
_MIN_FREE_WALKERS = 20  # in one recording, for their speeds to be measured
_MAX_SPEED_SPREAD = 0.25  # of the free speed
# The samples on which one set of parameters is tried.
_BLOCK_SAMPLES = 12_000  # of each recording
_CLIP_SAMPLES = 12_000  # shared among the recordings
_MIN_CLIP_SAMPLES = 5000  # of each

SiteTracks = tuple[Site, "AnyTable"]


@dataclass(frozen=True, kw_only=True)
class RecordingErrors:
    """The errors on one recording, or on the part of it that was held back from the fit."""

    name: str
    before: ModelErrors  # with its own site's parameters
    after: ModelErrors
    yardstick: ModelErrors  # of everyone walking straight on
    seconds: float
    simulated: float  # the share of the people who were simulated; the others stop by choice


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The errors are those of what was held back from the fit.

    Of several recordings, `before`, `after` and `yardstick` hold the worst flow error and agreement.
    """

    model: ModelSettings
    changes: Mapping[str, tuple[float, float]]  # each parameter that changed, before and after
    recordings: tuple[RecordingErrors, ...]
    fitted_seconds: float
    rejected: tuple[RejectionGroup, ...]

    @property
    def before(self) -> ModelErrors:
        return ModelErrors.over([one.before for one in self.recordings])

    @property
    def after(self) -> ModelErrors:
        return ModelErrors.over([one.after for one in self.recordings])

    @property
    def yardstick(self) -> ModelErrors:
        return ModelErrors.over([one.yardstick for one in self.recordings])

    @property
    def held_seconds(self) -> float:
        return sum(one.seconds for one in self.recordings)

    @property
    def simulated(self) -> float:
        return fmean(one.simulated for one in self.recordings)


class _Part(NamedTuple):
    """Blocks of one recording, either all to fit or all to judge."""

    name: str
    model: ModelSettings  # of its site
    free_speeds: Numbers
    scorer: Scorer


def calibrate(
    site: Site | Sequence[SiteTracks],
    path: "AnyTable | None" = None,
    *,
    judge_on: Sequence[SiteTracks] = (),
    threads: int = 1,
    mapper: Mapper = map,
    progress: Callable[[float], None] = lambda share: None,
) -> Calibration:
    """Fit one set of the model's parameters to recordings, and score it on what was not fitted.

    Args:
        site: one with a plan, or a list of (site, tracks) pairs. The search starts from the first's model.
        path: the one site's tracks, as a data frame or in any file that `replay` reads.
        judge_on: (site, tracks) pairs to score on. Without any, a third of each recording is held back.
        threads: for each simulation.
        mapper: runs independent pieces of work, such as on a cluster; by default `map`.
        progress: called with the share that is done.

    Raises:
        InputError: a file holds no tracks or too little walking, or is both fitted and judged.
    """
    recordings = _named(_paired(site, path), "tracks")
    rejected = RejectionCounter()
    read = partial(_read, rejected=rejected, threads=threads)
    if judge_on:
        fitted = [read(*pair, split=False)[0] for pair in recordings]
        judged = [read(*pair, split=False)[0] for pair in _named(judge_on, "judged tracks")]
        _refuse_overlap(fitted, judged)
    else:
        fitted, judged = map(list, zip(*(read(*pair, split=True) for pair in recordings), strict=True))
    start = _with_measured(fitted[0].model, [part.free_speeds for part in fitted])
    found = fit(start, partial(_batch_residuals, [part.scorer for part in fitted]), progress, mapper)
    return Calibration(
        model=found,
        changes=_changes([part.model for part in (*fitted, *judged)], found),
        recordings=tuple(_judged(part, found) for part in judged),
        fitted_seconds=sum(part.scorer.seconds for part in fitted),
        rejected=rejected.causes,
    )


def _paired(site: Site | Sequence[SiteTracks], path: "AnyTable | None") -> Sequence[SiteTracks]:
    if isinstance(site, Site) and path is not None:
        return [(site, path)]
    if isinstance(site, Site) or path is not None or not site:
        raise InputError("give a site and its tracks, or a list of (site, tracks) pairs")
    return site


def _named(pairs: Sequence[SiteTracks], name: str) -> list[tuple[Site, TableSource]]:
    """Data frames are told apart by their numbers."""
    return [
        (site, table_source(tracks, f"{name} {number}" if len(pairs) > 1 else name))
        for number, (site, tracks) in enumerate(pairs, 1)
    ]


def _read(
    site: Site, path: TableSource, *, split: bool, rejected: RejectionCounter, threads: int
) -> list[_Part]:
    """The whole recording, or with `split` the part to fit and the part to hold back."""
    space = site.require_space()
    model = site.settings.model
    recording = read_input(path, site)
    if recording.form is not TRACKS:
        raise InputError(f"{path} holds {recording.form.title}: give tracks, with the columns time,id,x,y")
    rejections = [*remarks(recording), *recording.rejections]
    own = RejectionCounter(rejections)
    rejected.add(rejections)
    tracks = SampledTracks.of(_frames(site, recording, own, rejected), space)
    blocks = blocks_of(tracks)
    partitions = () if blocks is None else blocks.train_test_split() if split else (blocks,)
    scorers = [Scorer.of(tracks, partition, space.layout, model, threads) for partition in partitions]
    if not scorers or not all(scorer.clips.clips.scored.any() for scorer in scorers):
        cause = next((f". {one.first}" for one in own.causes if one.rows), "")
        raise InputError(
            f"{path}: give over {FOLDS * CLIP_SECONDS:g} s of tracks in which people walk{cause}"
        )
    return [_Part(str(path), model, tracks.free_speeds, scorer) for scorer in scorers]


def _frames(site: Site, recording: Recording, *counters: RejectionCounter) -> Iterator[TrackFrame]:
    validator = Validator(site)
    for observation in recording:
        rejections: list[Rejection] = []
        valid = validator.valid_part(observation, rejections)
        for counter in counters:
            counter.add(rejections)
        if isinstance(valid, TrackFrame):
            yield valid


def _refuse_overlap(fitted: Sequence[_Part], judged: Sequence[_Part]) -> None:
    """By content, so that a copy is found too."""
    for one, other in product(fitted, judged):
        if np.array_equal(one.scorer.blocks.clips.place, other.scorer.blocks.clips.place, equal_nan=True):
            raise InputError(f"{other.name} is also fitted, as {one.name}: judge on other tracks")


def _with_measured(model: ModelSettings, free_speeds: Sequence[Numbers]) -> ModelSettings:
    """Those who walk unhindered give the spread of free speeds, and a first guess at their mean."""
    known = [speeds[np.isfinite(speeds)] for speeds in free_speeds]
    known = [speeds for speeds in known if len(speeds) >= _MIN_FREE_WALKERS]
    if not known:
        return model
    mean = np.concatenate(known).mean()
    spread = min(np.concatenate([speeds - speeds.mean() for speeds in known]).std(), _MAX_SPEED_SPREAD * mean)
    return replace(model, free_speed=round(float(mean), 2), free_speed_spread=round(float(spread), 2))


def _batch_residuals(scorers: Sequence[Scorer], seed: int) -> Residuals:
    clip_samples = max(_CLIP_SAMPLES // len(scorers), _MIN_CLIP_SAMPLES)
    return partial(_residuals, [scorer.batch(_BLOCK_SAMPLES, clip_samples, seed) for scorer in scorers], seed)


def _residuals(scorers: Sequence[Scorer], seed: int, model: ModelSettings) -> Numbers:
    """Each recording counts alike, whatever its size."""
    return np.concatenate([scorer.residuals(model, seed) for scorer in scorers])


def _judged(part: _Part, found: ModelSettings) -> RecordingErrors:
    scorer = part.scorer.in_full()
    clips = scorer.clips.clips
    return RecordingErrors(
        name=part.name,
        before=scorer.errors(part.model),
        after=scorer.errors(found),
        yardstick=scorer.yardstick(),
        seconds=scorer.seconds,
        simulated=float(clips.simulated.sum() / (clips.simulated | clips.stops).sum()),
    )


def _changes(models: Sequence[ModelSettings], found: ModelSettings) -> dict[str, tuple[float, float]]:
    """What any site must set in order to have `found`, with the old value of the first that must."""
    changes: dict[str, tuple[float, float]] = {}
    for (name, new), model in product(vars(found).items(), models):
        if (old := getattr(model, name)) != new:
            changes.setdefault(name, (old, new))
    return changes
