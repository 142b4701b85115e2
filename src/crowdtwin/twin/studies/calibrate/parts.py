"""Divide a recording into a part to fit on and a part to judge the fit by."""

import math
from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Indices
from crowdtwin.twin.studies.calibrate.tracks import TICK, Tracks

CLIP_TICKS = 15
CLIP_SECONDS = CLIP_TICKS * TICK
TURN = 3  # of this many blocks, one is held back

_SHORT_BLOCK, _LONGEST_BLOCK = 30, 75  # ticks
_ENOUGH_TURNS = 3  # for both parts to see a crowd build up and ebb; blocks are shortened to get them
_MOST_BLOCKS = 24
_MOST_SAMPLES = 100_000  # over all blocks: of a longer recording only some are taken


class Part(NamedTuple):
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


def divide(tracks: Tracks) -> tuple[Part, Part] | None:
    """Blocks spread over the times at which someone walks; None if there are too few of those."""
    walking = tracks.tick[~tracks.lingering]
    busy = len(np.unique(walking)) - 1
    if busy < TURN * CLIP_TICKS:
        return None
    turns = max(math.ceil(busy / (TURN * _LONGEST_BLOCK)), min(busy // (TURN * _SHORT_BLOCK), _ENOUGH_TURNS))
    ticks = busy // (TURN * turns)
    blocks, samples = np.unique((walking - walking.min()) // ticks, return_counts=True)
    blocks = blocks[(samples >= CLIP_TICKS) & (walking.min() + (blocks + 1) * ticks <= tracks.last_tick)]
    if len(blocks) < TURN:
        return None
    count = min(len(blocks), _MOST_BLOCKS, max(int(_MOST_SAMPLES / samples.mean()), TURN))
    starts = walking.min() + blocks[np.linspace(0, len(blocks) - 1, count).round().astype(np.intp)] * ticks
    held = np.arange(count) % TURN == 1
    return Part(starts[~held], ticks), Part(starts[held], ticks)
