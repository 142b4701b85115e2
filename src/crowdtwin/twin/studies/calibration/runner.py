"""Calibrate a site's model on a tracks file."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.forms import TRACKS, Recording
from crowdtwin.ingest.observations import Rejection, RejectionCounter, RejectionGroup, TrackFrame
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.twin.sensors.validation import Validator
from crowdtwin.twin.service.cluster.client import Mapper
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.studies.calibration.fitting import fit
from crowdtwin.twin.studies.calibration.scoring import ModelErrors, Scorer
from crowdtwin.twin.studies.calibration.split import CLIP_SECONDS, FOLDS, train_test_split
from crowdtwin.twin.studies.calibration.tracks import SampledTracks
from crowdtwin.twin.studies.reading import read_input, remarks

# The numbers below are chosen, not fitted.
_MIN_FREE_WALKERS = 20  # for their speeds to be measured
_MAX_SPEED_SPREAD = 0.25  # of the free speed


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The errors are those of the part that was held back from the fit."""

    model: ModelSettings
    changes: Mapping[str, tuple[float, float]]  # each parameter that changed, before and after
    before: ModelErrors
    after: ModelErrors
    yardstick: ModelErrors  # of everyone walking straight on
    fitted_seconds: float
    held_seconds: float
    simulated: float  # the share of the people who were simulated; the others stop by choice
    rejected: tuple[RejectionGroup, ...]


def calibrate(
    site: Site,
    path: Path,
    *,
    threads: int = 1,
    mapper: Mapper = map,
    progress: Callable[[float], None] = lambda share: None,
) -> Calibration:
    """Fit the model's parameters on two thirds of a recording, and score them on the other third.

    Args:
        site: one with a plan. Its parameters are the starting point.
        path: a file of tracks, in any form that `replay` reads.
        threads: for each simulation.
        mapper: runs independent pieces of work, such as on a cluster; by default `map`.
        progress: called with the share that is done.

    Raises:
        InputError: the file holds no tracks, or too little walking.
    """
    space = site.require_space()
    model = site.settings.model
    recording = read_input(path, site)
    if recording.form is not TRACKS:
        raise InputError(f"{path} holds {recording.form.title}: give tracks, with the columns time,id,x,y")
    rejected = RejectionCounter((*remarks(recording), *recording.rejections))
    tracks = SampledTracks.of(_frames(site, recording, rejected), space)
    parts = train_test_split(tracks)
    scorers = [Scorer(tracks, part, space.layout, model, threads) for part in parts or ()]
    if parts is None or not all(scorer.clips.scored.any() for scorer in scorers):
        cause = f". {rejected.causes[0].first}" if any(one.rows for one in rejected.causes) else ""
        raise InputError(
            f"{path}: give over {FOLDS * CLIP_SECONDS:g} s of tracks in which people walk{cause}"
        )
    fitted, held = scorers
    found = fit(_with_measured(model, tracks.free_speeds), fitted.loss, progress, mapper)
    return Calibration(
        model=found,
        changes={name: (old, new) for name, old in vars(model).items() if (new := vars(found)[name]) != old},
        before=held.errors(model),
        after=held.errors(found),
        yardstick=held.yardstick(),
        fitted_seconds=parts[0].seconds,
        held_seconds=parts[1].seconds,
        simulated=float(held.clips.simulated.sum() / (held.clips.seen.sum(axis=-1) > 1).sum()),
        rejected=rejected.causes,
    )


def _frames(site: Site, recording: Recording, rejected: RejectionCounter) -> Iterator[TrackFrame]:
    validator = Validator(site)
    for observation in recording:
        rejections: list[Rejection] = []
        valid = validator.valid_part(observation, rejections)
        rejected.add(rejections)
        if isinstance(valid, TrackFrame):
            yield valid


def _with_measured(model: ModelSettings, free_speeds: Numbers) -> ModelSettings:
    """Those who walk unhindered give the spread of free speeds, and a first guess at their mean."""
    known = free_speeds[np.isfinite(free_speeds)]
    if len(known) < _MIN_FREE_WALKERS:
        return model
    mean = known.mean()
    spread = min(known.std(), _MAX_SPEED_SPREAD * known.mean())
    return replace(model, free_speed=round(float(mean), 2), free_speed_spread=round(float(spread), 2))
