"""Score a model against tracks: flows on whole blocks, where errors add up, and paths on short clips.

Outflow is the number of people who reach the place where their track left the view. The fit lowers

    mean |e|² + (5 m)² (F² + sum f²)

where e is a simulated less a recorded position in metres, which saturates at 2 m, f is a block's excess
outflow as a share of the whole recorded outflow, and F = sum f.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Self

import numpy as np

from crowdtwin.base.arrays import Indices, Numbers, Points
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.twin.studies.calibration.clips import RUN_ON, Clips, ClipSimulator
from crowdtwin.twin.studies.calibration.excerpts import excerpts
from crowdtwin.twin.studies.calibration.split import CLIP_TICKS, Partition
from crowdtwin.twin.studies.calibration.tracks import TICK, SampledTracks

# Chosen. The first three state the goals that `calibrate` prints.
AGREEMENT_RADIUS = 1.0  # m between a simulated and a recorded position
MAX_FLOW_ERROR = 0.08
MIN_AGREEMENT = 0.91

_FINISH = (RUN_ON + 0.1, RUN_ON + 0.5)  # m from the aim: a strip just before the end of the track
_MIN_LEAVERS = 3  # from a block, on average, for a flow to be measured
_METRES_PER_FLOW_ERROR = 5.0  # so that the two goals weigh about alike
_SATURATION = 2.0  # m: someone who takes another way altogether says little of the force law
_JUDGED_SAMPLES = 30_000  # over all clips: fewer are simulated several times
_MAX_REPEATS = 12


@dataclass(frozen=True, kw_only=True)
class ModelErrors:
    """Flow is that of the people who walk out of view. It is NaN if too few do."""

    leavers: float  # the people that the recorded flow is of
    flow: float  # simulated over recorded, less 1, over all blocks together
    flow_by_block: float  # the same without its sign, block by block, so that errors do not cancel
    agreement: float  # the share of positions within AGREEMENT_RADIUS of the recorded one
    distance: float  # m from the recorded position, on average

    @classmethod
    def over(cls, errors: Sequence["ModelErrors"]) -> Self:
        """Of several recordings: the worst flow error and agreement, and the means of the others."""
        flowing = [one for one in errors if not math.isnan(one.flow)] or errors
        return cls(
            leavers=sum(one.leavers for one in errors),
            flow=max((one.flow for one in flowing), key=abs),
            flow_by_block=fmean(one.flow_by_block for one in flowing),
            agreement=min(one.agreement for one in errors),
            distance=fmean(one.distance for one in errors),
        )

    @property
    def loss(self) -> float:
        """One figure, in metres, by which to compare two models."""
        return math.hypot(self.distance, _METRES_PER_FLOW_ERROR * float(np.nan_to_num(self.flow)))

    @property
    def is_good(self) -> bool:
        return abs(self.flow) < MAX_FLOW_ERROR and self.agreement >= MIN_AGREEMENT


@dataclass(frozen=True)
class Scorer:
    """Scores a model on the blocks and clips of one recording."""

    blocks: ClipSimulator
    clips: ClipSimulator
    seconds: float  # of the recording that the blocks cover
    repeats: int = 1  # `blocks` holds the same ones so many times over

    @classmethod
    def of(
        cls, tracks: SampledTracks, part: Partition, layout: Layout, model: ModelSettings, threads: int
    ) -> Self:
        long = excerpts(tracks, part.starts, part.ticks, at_exits=True)
        short = excerpts(tracks, part.clip_starts, CLIP_TICKS, at_exits=False)
        return cls(
            blocks=ClipSimulator.of(layout, Clips.of(tracks, long, part.ticks, layout), model, threads),
            clips=ClipSimulator.of(layout, Clips.of(tracks, short, CLIP_TICKS, layout), model, threads),
            seconds=len({excerpt.start for excerpt in long}) * part.ticks * TICK,
        )

    def batch(self, block_samples: int, clip_samples: int, seed: int) -> Self:
        """Blocks and clips with about so many samples: some drawn at random, or all, several times over."""
        rng = np.random.default_rng(seed)
        return self._taken(
            _drawn(self.blocks.clips, block_samples, rng), _drawn(self.clips.clips, clip_samples, rng)
        )

    def in_full(self) -> Self:
        """Every block and clip. A few are run several times, to average out the noise."""
        blocks, clips = (
            np.tile(np.arange(len(one.clips)), (_repeats(one.clips, _JUDGED_SAMPLES), 1))
            for one in (self.blocks, self.clips)
        )
        return self._taken(blocks, clips)

    def _taken(self, blocks: Indices, clips: Indices) -> Self:
        """The indices are [repeat, clip]."""
        return replace(
            self,
            blocks=self.blocks.take(blocks.ravel()),
            clips=self.clips.take(clips.ravel()),
            repeats=len(blocks),
        )

    def errors(self, model: ModelSettings, seed: int = 0) -> ModelErrors:
        excess = self._excess(lambda: self.blocks.run(model, seed))
        return self._errors(excess, self.clips.run(model, seed, own_pace=True))

    def yardstick(self) -> ModelErrors:
        """The errors if everyone keeps the velocity that they came on with."""
        excess = self._excess(lambda: _straight_on(self.blocks.clips))
        return self._errors(excess, _straight_on(self.clips.clips))

    def residuals(self, model: ModelSettings, seed: int) -> Numbers:
        """In metres. Their squares add up to what the fit lowers.

        The path error is split into each clip's mean lead over the real people and the scatter about it,
        because each of those is nearly linear in the parameters, and their sum of squares is not.
        """
        excess = np.nan_to_num(self._excess(lambda: self.blocks.run(model, seed)))
        clips = self.clips.clips
        error = (self.clips.run(model, seed, own_pace=True) - clips.place)[clips.scored]
        error /= np.hypot(1, abs(error) / _SATURATION)
        clip, slot, _ = np.nonzero(clips.scored)
        way = np.exp(1j * np.angle(clips.aim - clips.at(clips.place, clips.first)))[clip, slot]
        counts = np.bincount(clip)
        lead = np.bincount(clip, (error / way).real) / np.sqrt(counts.clip(1) * len(error))
        scatter = math.sqrt(max((abs(error) ** 2).mean() - lead @ lead, 0))
        return np.concatenate([lead, [scatter], _METRES_PER_FLOW_ERROR * np.append(excess, excess.sum())])

    def _errors(self, excess: Numbers, in_clips: Points) -> ModelErrors:
        apart = abs(in_clips - self.clips.clips.place)[self.clips.clips.scored]
        return ModelErrors(
            leavers=float(self._recorded_outflow.sum()),
            flow=float(excess.sum()),
            flow_by_block=float(abs(excess).sum()),
            agreement=float((apart <= AGREEMENT_RADIUS).mean()),
            distance=float(apart.mean()),
        )

    def _excess(self, places: Callable[[], Points]) -> Numbers:
        """[block]: outflow above the recorded, as a share of all. If too few leave, NaN without a run."""
        real = self._recorded_outflow
        if real.mean() < _MIN_LEAVERS:
            return np.array([np.nan])
        return np.asarray((self._outflow_by_block(places()) - real) / real.sum())

    @cached_property
    def _recorded_outflow(self) -> Numbers:
        return self._outflow_by_block(self.blocks.clips.place)

    def _outflow_by_block(self, places: Points) -> Numbers:
        return np.asarray(_outflow(self.blocks.clips, places).reshape(self.repeats, -1).mean(axis=0))


def _repeats(clips: Clips, samples: int) -> int:
    return int(np.clip(samples // max(clips.seen.sum(), 1), 1, _MAX_REPEATS))


def _drawn(clips: Clips, samples: int, rng: np.random.Generator) -> Indices:
    """[repeat, clip]. Those with nobody to score are drawn last."""
    order = rng.permutation(len(clips))
    order = order[np.argsort(~np.asarray(clips.scored.any(axis=(1, 2)))[order], kind="stable")]
    count = math.ceil(len(clips) * samples / max(clips.seen.sum(), 1))
    return np.tile(order[:count], (_repeats(clips, samples), 1))


def _straight_on(clips: Clips) -> Points:
    place, velocity = (clips.at(array, clips.first)[..., None] for array in (clips.place, clips.velocity))
    return np.asarray(place + velocity * TICK * (np.arange(clips.ticks + 1) - clips.first[..., None]))


def _outflow(clips: Clips, places: Points) -> Numbers:
    """[clip]: people who get to where they walked out of view. Someone about to counts in part."""
    leaves = clips.simulated & clips.walks_out
    aim = clips.aim[leaves]
    first = clips.first[leaves]
    away = np.where(np.arange(clips.ticks + 1) >= first[:, None], abs(places[leaves] - aim[:, None]), np.nan)
    at_first = abs(clips.at(clips.place[leaves], first) - aim)
    before, after = np.interp([at_first, np.fmin.reduce(away, axis=-1)], _FINISH, [1, 0])
    return np.asarray(np.bincount(np.nonzero(leaves)[0], after - before, len(clips)), float)
