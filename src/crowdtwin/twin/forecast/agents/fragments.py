"""What memory keeps of the trails: short fragments, which cannot be chained into anyone's walk.

Only every other stretch of a trail is kept. It is shifted at random, and shuffled among the rest. A
stretch that passes where hardly anyone else has walked is left out.
"""

import hashlib

import numpy as np

from crowdtwin.base.arrays import Indices, Records
from crowdtwin.base.state import StateDict
from crowdtwin.sim.layout import Layout
from crowdtwin.twin.forecast.agents.samples import LEAVES, NONE, TRAITS, UNKNOWN, blank_samples
from crowdtwin.twin.forecast.flow.tracked.origins import Origins, in_plan, in_plane

# All chosen.
LENGTH = 8  # samples in a fragment, at the most: 5.6 s

_SHIFT = 0.3  # m, at the most along each axis
_SQUARE = 2.0  # m
_MIN_TRAILS = 5  # trails that must have crossed a square of that side
_MOTION = (*TRAITS[2:], "away")


def fragments_of(samples: Records, first_new: int, layout: Layout) -> StateDict:
    """Trails numbered below `first_new` came from memory, and are fragments already."""
    # The seed cannot be told from what is kept, so the shuffle cannot be undone.
    random = np.random.default_rng(list(hashlib.sha256(samples.tobytes()).digest()))
    is_new = samples["trail"] >= first_new
    _, first, trail = np.unique(samples["trail"], return_index=True, return_inverse=True)
    offset = random.integers(2 * LENGTH, size=len(first)) - first
    stretch = is_new * ((np.arange(len(samples)) + offset[trail]) // LENGTH)
    ids, fragment = np.unique((trail << 32) + stretch, return_inverse=True)
    is_rare = np.bincount(fragment, is_new & (_trails_nearby(samples, trail) < _MIN_TRAILS)) > 0
    shift = is_new * random.uniform(-_SHIFT, _SHIFT, (2, len(ids)))[:, fragment]
    shuffled = random.permutation(len(ids))[fragment]
    kept = np.flatnonzero((stretch % 2 == 0) & ~is_rare[fragment])
    kept = kept[shuffled[kept].argsort(kind="stable")]
    samples = samples.take(kept)
    shift = shift[:, kept]
    fragment = np.unique_inverse(shuffled[kept])[1]
    return {
        **in_plan(layout, samples["x"] + shift[0], samples["y"] + shift[1]),
        **{name: samples[name].round(1).astype(np.float16) for name in _MOTION},
        "fragment": fragment.astype(np.int32),
        "arrives": samples["entry"] != NONE,
        "leaves": samples["onward"] == LEAVES,
    }


def samples_from(memory: StateDict, layout: Layout, origins: Origins) -> Records:
    """The fragments that still lie on the floor, as trails."""
    if "fragment" not in memory:
        return blank_samples(0)
    x, y, is_here = in_plane(layout, memory)
    samples = blank_samples(len(x))
    samples["x"], samples["y"] = layout.onto_floor(x, y)
    for name in _MOTION:
        samples[name] = memory[name]
    samples["trail"] = memory["fragment"]
    samples["onward"] = np.where(memory["leaves"], LEAVES, UNKNOWN)
    arrives = memory["arrives"]
    leaves = memory["leaves"]
    samples["entry"][arrives] = origins.entries_at(x[arrives], y[arrives])
    samples["exit"][leaves] = origins.exits_at(x[leaves], y[leaves])
    is_built_over = ~is_here | (np.hypot(samples["x"] - x, samples["y"] - y) > 2 * _SHIFT)
    return samples[~np.isin(samples["trail"], samples["trail"][is_built_over])]


def _trails_nearby(samples: Records, trail: Indices) -> Indices:
    """For each sample, how many trails have crossed its square."""
    column, row = ((samples[axis] // _SQUARE).astype(np.int64) for axis in "xy")
    _, square = np.unique((column << 32) + row, return_inverse=True)
    visits = np.unique(square * len(samples) + trail) // max(len(samples), 1)
    return np.bincount(visits)[square]
