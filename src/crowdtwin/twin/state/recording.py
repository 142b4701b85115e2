"""The blocks of a recording: a `RecordingHeader` first, and then lists of `RecordedBatch`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from crowdtwin.base.records import stored
from crowdtwin.ingest.recordings.packing import Tagged

SUFFIX = ".ctrec"


@stored(site="site", time="time", follows="follows", memory="memory")
@dataclass(frozen=True, kw_only=True)
class RecordingHeader:
    site: str
    time: int
    follows: int | None  # the `time` of the file that this one continues with nothing missing
    memory: dict[str, dict[str, Any]]  # the engine's at `time`


class RecordedBatch(NamedTuple):
    """Inputs that were submitted together. One that had waited was taken in later than it was received."""

    now: int  # the time that the engine had reached
    items: list[Tagged]
