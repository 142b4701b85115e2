"""How the sections of an update are framed. `static/feed/wire.js` reads this format."""

import struct
from enum import StrEnum

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.plane import Plane

_HEADER = struct.Struct("<12sI")  # the section's name padded with spaces, and its length in bytes
_POINTS_HEADER = struct.Struct("<5d")  # time; the x and y of a stored zero; metres to a stored unit; size
_MAX_COORDINATE = np.iinfo(np.uint16).max

PLACE = [("x", "<u2"), ("y", "<u2"), ("storey", "u1")]  # the first fields of every point


class FeedSection(StrEnum):
    SITE = "site"
    STATE = "state"
    FORECAST = "forecast"
    HISTORY = "history"
    BLIND = "blind"  # whether a silent source leaves some of the floor unseen
    PEOPLE = "people"
    FORCES = "forces"
    COVERAGE = "coverage"
    MOMENT = "moment"  # of the past or the forecast: itself a series of sections
    THEN = "then"  # in a moment: its time and, in the past, the alerts and the doors
    ENSEMBLE = "ensemble"  # in a moment of the forecast: the people of all its members


# Encoded and sent only for pages that name them.
ON_REQUEST = frozenset({FeedSection.PEOPLE, FeedSection.FORCES, FeedSection.COVERAGE})


def pack(name: FeedSection, content: object) -> bytes:
    """Bytes go as they are, and anything else as JSON, in which NaN becomes null."""
    body = content if isinstance(content, bytes) else msgspec.json.encode(content, enc_hook=_plain)
    return _HEADER.pack(name.encode().ljust(12), len(body)) + body


def points(
    plane: Plane, x: ArrayLike, y: ArrayLike, rows: NDArray[np.void], *, time: int, size: float
) -> bytes:
    """`rows`, with their `PLACE` filled in from the plane. `size` is what each stands for."""
    unit = max(plane.storey_width, plane.height) / _MAX_COORDINATE
    plan_x, plan_y, rows["storey"] = plane.to_plan(x, y)
    for axis, offset in (("x", plan_x - plane.origin_x), ("y", plan_y - plane.origin_y)):
        rows[axis] = (offset / unit).round().clip(0, _MAX_COORDINATE)
    return _POINTS_HEADER.pack(time / SECOND, plane.origin_x, plane.origin_y, unit, size) + rows.tobytes()


def signed_bytes(values: ArrayLike, unit: float) -> NDArray[np.int8]:
    """Whole numbers of `unit`, as far as a byte reaches."""
    return np.divide(values, unit).round().clip(-127, 127).astype(np.int8)


def _plain(array: object) -> object:
    if not isinstance(array, np.ndarray | np.generic):
        raise NotImplementedError(type(array))
    return array.tolist()
