"""Split a recording into interleaved blocks of time, for training and for testing."""

import math
from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Indices
from crowdtwin.twin.studies.calibration.tracks import TICK, SampledTracks

# The numbers below are chosen, not fitted.
CLIP_TICKS = 15
CLIP_SECONDS = CLIP_TICKS * TICK
FOLDS = 3  # of this many blocks, one is held back

_SHORT_BLOCK = 30  # ticks
_MAX_BLOCK = 75  # ticks
_TARGET_ROUNDS = 3  # for both parts to see a crowd build up and ebb; blocks are shortened to get them
_MAX_BLOCKS = 24
_MAX_SAMPLES = 100_000  # over all blocks: of a longer recording only some are taken


class Partition(NamedTuple):
    """Blocks of time, by their first ticks."""

    starts: Indices
    ticks: int  # in a block

    @property
    def seconds(self) -> float:
        return len(self.starts) * self.ticks * TICK

    @property
    def clip_starts(self) -> Indices:
        """Of short clips that cover each block."""
        offsets = np.linspace(0, self.ticks - CLIP_TICKS, math.ceil(self.ticks / CLIP_TICKS)).astype(np.intp)
        return np.asarray(self.starts[:, None] + offsets).ravel()


def train_test_split(tracks: SampledTracks) -> tuple[Partition, Partition] | None:
    """Blocks spread over the times at which someone walks; None if there are too few of those."""
    walking = tracks.tick[~tracks.lingering]
    busy = len(np.unique(walking)) - 1
    if busy < FOLDS * CLIP_TICKS:
        return None
    turns = max(math.ceil(busy / (FOLDS * _MAX_BLOCK)), min(busy // (FOLDS * _SHORT_BLOCK), _TARGET_ROUNDS))
    ticks = busy // (FOLDS * turns)
    blocks, samples = np.unique((walking - walking.min()) // ticks, return_counts=True)
    blocks = blocks[(samples >= CLIP_TICKS) & (walking.min() + (blocks + 1) * ticks <= tracks.last_tick)]
    if len(blocks) < FOLDS:
        return None
    count = min(len(blocks), _MAX_BLOCKS, max(int(_MAX_SAMPLES / samples.mean()), FOLDS))
    starts = walking.min() + blocks[np.linspace(0, len(blocks) - 1, count).round().astype(np.intp)] * ticks
    held = np.arange(count) % FOLDS == 1
    return Partition(starts[~held], ticks), Partition(starts[held], ticks)
