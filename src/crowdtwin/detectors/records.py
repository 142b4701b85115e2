"""Copy arrays of records in one piece. numpy goes field by field, which takes ten times as long."""

import numpy as np

from crowdtwin.base.arrays import Records


def whole(records: Records) -> Records:
    """A view without fields, to index or assign through. `take` and `compress` need none."""
    return records.view(np.dtype((np.void, records.itemsize)))


def end_to_end(*parts: Records) -> Records:
    joined: Records = np.concatenate([whole(part) for part in parts]).view(parts[0].dtype)
    return joined
