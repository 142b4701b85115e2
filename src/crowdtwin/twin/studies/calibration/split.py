"""Split a recording into interleaved blocks of time, for training and for testing."""

import math
from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Indices
from crowdtwin.twin.studies.calibration.excerpts import LARGE_CROWD
from crowdtwin.twin.studies.calibration.tracks import TICK, SampledTracks

# The numbers below are chosen, not fitted.
CLIP_TICKS = 15
CLIP_SECONDS = CLIP_TICKS * TICK
FOLDS = 3  # of this many blocks, one is held back

_SHORT_BLOCK = 30  # ticks; also the most in a large crowd, lest a whole patch walk out
_MAX_BLOCK = 75  # ticks
_TARGET_ROUNDS = 3  # for both parts to see a crowd build up and ebb; blocks are shortened to get them
_MAX_BLOCKS = 24  # of a longer recording only some are taken


class Partition(NamedTuple):
    """Blocks of time, by their first ticks."""

    starts: Indices
    ticks: int  # in a block

    @property
    def clip_starts(self) -> Indices:
        """Of short clips that cover each block."""
        offsets = np.linspace(0, self.ticks - CLIP_TICKS, math.ceil(self.ticks / CLIP_TICKS)).astype(np.intp)
        return np.asarray(self.starts[:, None] + offsets).ravel()

    def train_test_split(self) -> tuple["Partition", "Partition"]:
        is_held = np.arange(len(self.starts)) % FOLDS == 1
        return Partition(self.starts[~is_held], self.ticks), Partition(self.starts[is_held], self.ticks)


def blocks_of(tracks: SampledTracks) -> Partition | None:
    """Blocks spread over the times at which someone walks; None if there are too few of those."""
    walking = tracks.tick[~tracks.lingering]
    _, at_once = np.unique(walking, return_counts=True)
    busy = len(at_once) - 1
    if busy < FOLDS * CLIP_TICKS:
        return None
    longest = _SHORT_BLOCK if at_once.max() > LARGE_CROWD else _MAX_BLOCK
    turns = max(math.ceil(busy / (FOLDS * longest)), min(busy // (FOLDS * _SHORT_BLOCK), _TARGET_ROUNDS))
    ticks = busy // (FOLDS * turns)
    blocks, samples = np.unique((walking - walking.min()) // ticks, return_counts=True)
    blocks = blocks[(samples >= CLIP_TICKS) & (walking.min() + (blocks + 1) * ticks <= tracks.last_tick)]
    if len(blocks) < FOLDS:
        return None
    taken = np.linspace(0, len(blocks) - 1, min(len(blocks), _MAX_BLOCKS)).round().astype(np.intp)
    return Partition(walking.min() + blocks[taken] * ticks, ticks)
