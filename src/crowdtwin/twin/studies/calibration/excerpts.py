"""Choose the parts of a recording that are simulated, so that the cost does not grow with its size.

An excerpt is a span of time. In a large crowd it is also a patch of the floor: the people nearest to one of
them are simulated, those who pass near these keep to their tracks, and the rest are left out.
"""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from crowdtwin.base.arrays import Indices
from crowdtwin.twin.studies.calibration.tracks import SampledTracks, in_space_and_time

# The numbers below are chosen, not fitted.
LARGE_CROWD = 400  # people at once, above which patches are taken
_PATCH = 300  # people: far more than leave it in a short block, so that too high a flow shows
_SURROUND = 2.5  # m: the reach of the force law, and room for someone simulated to stray
_MAX_SAMPLES = 60_000  # over all excerpts of one length


class Excerpt(NamedTuple):
    start: int  # tick
    samples: Indices
    in_patch: NDArray[np.bool_]  # of each sample; False for those who only surround the patch


def excerpts(tracks: SampledTracks, starts: Indices, ticks: int, *, at_exits: bool) -> list[Excerpt]:
    """Excerpts of `ticks` from some or all of `starts`, spread evenly over them.

    With `at_exits`, patches lie where tracks end, if any do. Otherwise they lie wherever people walk.
    """
    spans = [np.flatnonzero((tracks.tick >= start) & (tracks.tick <= start + ticks)) for start in starts]
    is_large = [len(span) > LARGE_CROWD * (ticks + 1) for span in spans]
    sizes = np.where(is_large, _PATCH * (ticks + 1), [len(span) for span in spans])
    wanted = math.ceil(_MAX_SAMPLES / max(sizes.mean(), 1))
    rng = np.random.default_rng(0)
    found = []
    for index in np.linspace(0, len(spans) - 1, min(wanted, len(spans))).round().astype(np.intp):
        span = spans[index]
        if not is_large[index]:
            found.append(Excerpt(starts[index], span, np.ones(len(span), bool)))
            continue
        patches = math.ceil(wanted / len(spans))
        found += [
            Excerpt(starts[index], *patch) for patch in islice(_patches(tracks, span, at_exits, rng), patches)
        ]
    return found


def _patches(
    tracks: SampledTracks, span: Indices, at_exits: bool, rng: np.random.Generator
) -> Iterator[tuple[Indices, NDArray[np.bool_]]]:
    """The samples of patches that share nobody, and which of them are not of the surround.

    People are chosen by where they are first seen, since where they get to would tell the outcome.
    """
    people, firsts, person = np.unique(tracks.person[span], return_index=True, return_inverse=True)
    origins = tracks.place[span[firsts]]
    lasts = tracks.ends[people] - 1
    leaves = tracks.tick[lasts] < tracks.tick[span].max()
    walks = np.bincount(person, ~tracks.lingering[span]) > 0
    centres = np.where(leaves & at_exits, tracks.place[lasts], origins)
    priority = rng.random(len(people)) + (leaves & at_exits) + 2 * walks
    points = in_space_and_time(tracks.place[span], tracks.tick[span])
    left = np.arange(len(people))
    while len(left) >= _PATCH:
        centre = centres[left[priority[left].argmax()]]
        chosen, left = np.split(left[np.argsort(abs(origins[left] - centre))], [_PATCH])
        in_patch = np.isin(person, chosen)
        low = points[in_patch].min(axis=0) - _SURROUND
        high = points[in_patch].max(axis=0) + _SURROUND
        boxed = np.flatnonzero(((points >= low) & (points <= high)).all(axis=1))
        away, _ = KDTree(points[in_patch]).query(points[boxed], distance_upper_bound=_SURROUND)
        kept = boxed[np.isfinite(away)]
        yield span[kept], in_patch[kept]
