"""Observations as the JSON that a real sensor would send."""

import msgspec

from crowdtwin.ingest.observations import DoorCounts, TrackFrame
from crowdtwin.ingest.times import SECOND


def message(observation: TrackFrame | DoorCounts, *, time: int) -> bytes:
    """The message for an observation, stamped with `time` in place of its own."""
    stamp = {"time": time / SECOND}
    if isinstance(observation, DoorCounts):
        rows = zip(observation.doors.tolist(), observation.entered, observation.left, strict=True)
        return msgspec.json.encode([stamp | {"door": d, "in": int(i), "out": int(o)} for d, i, o in rows])
    columns = {"ids": observation.ids, "x": observation.x, "y": observation.y, "storey": observation.storeys}
    return msgspec.json.encode(stamp | {name: v.tolist() for name, v in columns.items() if v is not None})
