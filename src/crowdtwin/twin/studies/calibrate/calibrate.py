"""Calibrate a site's model on a tracks file."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.forms import TRACKS
from crowdtwin.ingest.observations import Rejection, TrackFrame
from crowdtwin.ingest.tables import Recording, read_recording
from crowdtwin.ingest.tally import Cause, Tally
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.twin.sensors.validation import Validator
from crowdtwin.twin.service.cluster.client import Mapper
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.studies.calibrate.errors import Errors, Judge
from crowdtwin.twin.studies.calibrate.fitting import fit
from crowdtwin.twin.studies.calibrate.parts import CLIP_SECONDS, TURN, divide
from crowdtwin.twin.studies.calibrate.tracks import Tracks

_ENOUGH_FREE_WALKERS = 20  # for their speeds to be measured
_WIDEST_SPREAD = 0.25  # of the free speed


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The errors are those of the part that was held back from the fit."""

    model: ModelSettings
    changes: Mapping[str, tuple[float, float]]  # each parameter that changed, before and after
    before: Errors
    after: Errors
    yardstick: Errors  # of everyone walking straight on
    fitted_seconds: float
    held_seconds: float
    acted: float  # the share of the people who were simulated; the others stop by choice
    rejected: tuple[Cause, ...]


def calibrate(
    site: Site,
    path: Path,
    *,
    threads: int = 1,
    mapper: Mapper = map,
    progress: Callable[[float], None] = lambda share: None,
) -> Calibration:
    """Fit on two thirds of a recording, and judge on the other. Raises InputError."""
    space, model = site.require_space(), site.settings.model
    recording = read_recording(path, site.timezone)
    if recording.form is not TRACKS:
        raise InputError(f"{path} holds {recording.form.title}: give tracks, with the columns time,id,x,y")
    tally = Tally(recording.rejections)
    tracks = Tracks.of(_frames(site, recording, tally), space)
    parts = divide(tracks)
    judges = [Judge(tracks, part, space.layout, model, threads) for part in parts or ()]
    if parts is None or not all(judge.clips.scored.any() for judge in judges):
        cause = f". {tally.causes[0].first}" if tally.causes else ""
        raise InputError(f"{path}: give over {TURN * CLIP_SECONDS:g} s of tracks in which people walk{cause}")
    fitted, held = judges
    found = fit(_with_measured(model, tracks.free_speeds), fitted.loss, progress, mapper)
    return Calibration(
        model=found,
        changes={name: (old, new) for name, old in vars(model).items() if (new := vars(found)[name]) != old},
        before=held.errors(model),
        after=held.errors(found),
        yardstick=held.yardstick(),
        fitted_seconds=parts[0].seconds,
        held_seconds=parts[1].seconds,
        acted=float(held.clips.acted.sum() / (held.clips.seen.sum(axis=-1) > 1).sum()),
        rejected=tally.causes,
    )


def _frames(site: Site, recording: Recording, tally: Tally) -> Iterator[TrackFrame]:
    validator = Validator(site)
    for observation in recording:
        rejections: list[Rejection] = []
        sound = validator.sound_part(observation, rejections)
        tally.add(rejections)
        if isinstance(sound, TrackFrame):
            yield sound


def _with_measured(model: ModelSettings, free_speeds: Numbers) -> ModelSettings:
    """Those who walk unhindered give the spread of free speeds, and a first guess at their mean."""
    known = free_speeds[np.isfinite(free_speeds)]
    if len(known) < _ENOUGH_FREE_WALKERS:
        return model
    mean, spread = known.mean(), min(known.std(), _WIDEST_SPREAD * known.mean())
    return replace(model, free_speed=round(float(mean), 2), free_speed_spread=round(float(spread), 2))
