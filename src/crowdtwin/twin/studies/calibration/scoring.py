"""Score a model against recorded tracks.

    loss = mean distance between simulated and recorded positions, in metres, over short clips
           + 3 m * sum |simulated - recorded outflow| / sum recorded outflow, over whole blocks

Outflow is the number of people who reach the place where their track left the view.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdtwin.base.arrays import Numbers, Points
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.twin.studies.calibration.clips import RUN_ON, Clips, ClipSimulator
from crowdtwin.twin.studies.calibration.split import CLIP_TICKS, Partition
from crowdtwin.twin.studies.calibration.tracks import TICK, SampledTracks

# Chosen. The first three state the goals that `calibrate` prints.
AGREEMENT_RADIUS = 1.0  # m between a simulated and a recorded position
MAX_FLOW_ERROR = 0.08
MIN_AGREEMENT = 0.91

_FINISH = (RUN_ON + 0.1, RUN_ON + 0.5)  # m from the aim: a strip just before the end of the track
_MIN_LEAVERS = 3  # from a block, on average, for a flow to be measured
_METRES_PER_FLOW_ERROR = 3.0  # so 5% of flow weighs as much as 0.15 m of distance
_TARGET_SAMPLES = 30_000  # over all clips: fewer are simulated several times, to average out noise
_MAX_REPEATS = 12


@dataclass(frozen=True, kw_only=True)
class ModelErrors:
    """Flow is that of the people who walk out of view. It is NaN if too few do."""

    leavers: float  # the people that the recorded flow is of
    flow: float  # simulated over recorded, less 1, over all blocks together
    flow_by_block: float  # the same without its sign, block by block, so that errors do not cancel
    agreement: float  # the share of positions within AGREEING of the recorded one
    distance: float  # m from the recorded position, on average

    @classmethod
    def of(cls, blocks: Clips, block_places: Points, clips: Clips, clip_places: Points, count: int) -> Self:
        """`blocks` holds `count` different ones, over and over."""
        apart = abs(clip_places - clips.place)[clips.scored]
        ours, real = (
            _outflow(blocks, places).reshape(-1, count).mean(axis=0)
            for places in (block_places, blocks.place)
        )
        total = real.sum() if real.mean() >= _MIN_LEAVERS else np.nan
        return cls(
            leavers=float(real.sum()),
            flow=float(ours.sum() / total - 1),
            flow_by_block=float(abs(ours - real).sum() / total),
            agreement=float((apart <= AGREEMENT_RADIUS).mean()),
            distance=float(apart.mean()),
        )

    @property
    def loss(self) -> float:
        """What the fit lowers."""
        return self.distance + _METRES_PER_FLOW_ERROR * float(np.nan_to_num(self.flow_by_block))

    @property
    def is_good(self) -> bool:
        return abs(self.flow) < MAX_FLOW_ERROR and self.agreement >= MIN_AGREEMENT


class Scorer:
    """Scores a partition: flows on whole blocks, where errors add up, and paths on short clips."""

    def __init__(
        self, tracks: SampledTracks, part: Partition, layout: Layout, model: ModelSettings, threads: int
    ) -> None:
        self._count = len(part.starts)
        blocks = Clips.of(tracks, part.starts, part.ticks, layout)
        self.clips = Clips.of(tracks, part.clip_starts, CLIP_TICKS, layout)
        self._long, self._short = (
            ClipSimulator(layout, _repeated(c), model, threads) for c in (blocks, self.clips)
        )

    def errors(self, model: ModelSettings, seed: int = 0) -> ModelErrors:
        return self._of(self._long.run(model, seed), self._short.run(model, seed, own_pace=True))

    def loss(self, model: ModelSettings, seed: int) -> float:
        return self.errors(model, seed).loss

    def yardstick(self) -> ModelErrors:
        """The errors if everyone keeps the velocity that they came on with."""
        return self._of(_straight_on(self._long.clips), _straight_on(self._short.clips))

    def _of(self, in_blocks: Points, in_clips: Points) -> ModelErrors:
        return ModelErrors.of(self._long.clips, in_blocks, self._short.clips, in_clips, self._count)


def _repeated(clips: Clips) -> Clips:
    repeats = np.clip(_TARGET_SAMPLES // max(clips.seen.sum(), 1), 1, _MAX_REPEATS)
    return clips.take(np.tile(np.arange(len(clips)), repeats))


def _straight_on(clips: Clips) -> Points:
    place, velocity = (clips.at(array, clips.first)[..., None] for array in (clips.place, clips.velocity))
    return np.asarray(place + velocity * TICK * (np.arange(clips.ticks + 1) - clips.first[..., None]))


def _outflow(clips: Clips, places: Points) -> Numbers:
    """[clip]: people who get to where they walked out of view. Someone about to counts in part."""
    away = np.where(
        np.arange(clips.ticks + 1) >= clips.first[..., None], abs(places - clips.aim[..., None]), np.nan
    )
    at_first = abs(clips.at(clips.place, clips.first) - clips.aim)
    at_best = np.fmin.reduce(away, axis=-1)
    before, after = np.interp([at_first, at_best], _FINISH, [1, 0])
    return np.asarray((after - before).sum(axis=1, where=clips.simulated & clips.walks_out))
