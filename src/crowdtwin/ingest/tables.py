"""Read the CSV files of tracks, door counts and zone levels."""

import mimetypes
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crowdtwin.ingest.columns import Arrays, Faults, without
from crowdtwin.ingest.csv_reader import read_sheet
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.forms import (
    FORMS,
    SOURCE,
    TIME,
    TRACKS,
    RowSchema,
    contradictions,
    in_order,
    observations_of,
)
from crowdtwin.ingest.observations import Observation, Rejection
from crowdtwin.ingest.repeated_hour import place_repeats
from crowdtwin.ingest.times import DAY, SECOND, TimeForm

# The numbers below are chosen, not fitted.
_DAY_NUMBERS = (36_526, 73_051)  # of the years 2000 and 2100, in a spreadsheet
_DAY_ROUNDING = 0.05  # s: over half a millionth of a day


@dataclass(frozen=True, kw_only=True)
class Recording:
    """A file's valid rows, as an array for each column and in order of time."""

    source: str  # of the rows that name none
    form: RowSchema
    rows: Arrays
    rejections: tuple[Rejection, ...]
    time_form: TimeForm

    def __len__(self) -> int:
        return len(self.rows["time"])

    def __iter__(self) -> Iterator[Observation]:
        """The observations, made one at a time."""
        return observations_of(self.form, self.rows, self.source, None)


def read_recording(path: Path, timezone: tzinfo) -> Recording:
    """Read a CSV file of tracks, door counts or zone levels, as its header tells.

    Args:
        path: the file. Its stem is the source of the rows that name none.
        timezone: of times without an offset.

    Returns:
        The valid rows, which iterate as observations, and a rejection for each other row.

    Raises:
        InputError: the file has no such header, or none of its rows can be used.
    """
    if (mimetypes.guess_type(path)[0] or "").startswith("video/"):
        raise InputError(f"{path}: only `replay` reads video. Give a table of tracks or counts")
    sheet = read_sheet(path, *((TIME, *form.columns, SOURCE) for form in FORMS), timezone=timezone)
    form = FORMS[sheet.choice]
    rows = sheet.arrays
    if form is not TRACKS and _are_day_numbers(rows["time"]):
        raise InputError(
            f"{path}: its times are a spreadsheet's day numbers. Format them as dates, and save again"
        )
    faults: Faults = {}
    for name in sorted(rows.keys() & {"time", "start"}):
        faults |= place_repeats(rows[name], rows[form.columns[0].name], sheet.times.repeated)
    faults = contradictions(rows) | faults
    recording = Recording(
        source=path.stem,
        form=form,
        rows=in_order(without(rows, faults)),
        rejections=(*sheet.rejections, *sheet.reject(faults)),
        time_form=sheet.times.form,
    )
    if recording.rejections and not len(recording):
        raise InputError(f"{recording.rejections[0]}. No row of the file can be used")
    return recording


def _are_day_numbers(times: NDArray[np.int64]) -> bool:
    """Whether times make whole seconds when taken for days, and not even milliseconds as they stand."""
    days = times / SECOND
    seconds = days * (DAY // SECOND)
    recent = (days >= _DAY_NUMBERS[0]) & (days < _DAY_NUMBERS[1])
    return bool((recent & (abs(seconds - seconds.round()) < _DAY_ROUNDING)).all() and (times % 1000).any())
