"""Copy arrays of records in one piece. numpy goes field by field, which takes ten times as long."""

from functools import cache

import numpy as np

from crowdtwin.base.arrays import Records


def whole(records: Records) -> Records:
    """A view without fields, to index or assign through. `take` and `compress` need none."""
    return records.view(_opaque(records.itemsize))


def end_to_end(*parts: Records) -> Records:
    joined: Records = np.concatenate([whole(part) for part in parts]).view(parts[0].dtype)
    return joined


@cache
def _opaque(size: int) -> np.dtype[np.void]:
    return np.dtype((np.void, size))
