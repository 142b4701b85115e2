"""Tell a Python user what the commands would print: rows that were left out, and parts that failed."""

import warnings
from collections.abc import Iterable

from crowdtwin.ingest.observations import RejectionGroup
from crowdtwin.twin.state.failures import PartFailure
from crowdtwin.twin.studies.formatting import format_count

_MAX_LINES = 10  # chosen


class ResultWarning(UserWarning):
    """A result lacks some of its input, or rests on a reading of the columns that should be checked."""


def warn_of(
    rejected: Iterable[RejectionGroup], failures: Iterable[PartFailure] = (), remarks: Iterable[str] = ()
) -> None:
    """One warning for all of them, which points at the caller's caller."""
    lines = [f"The {one.part} failed {format_count(one.times, 'time')}: {one.cause}" for one in failures]
    lines += [
        f"Left out {format_count(one.rows, 'row')}: {one.first}" if one.rows else str(one.first)
        for one in rejected
    ]
    lines += remarks
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES:] = [f"And {len(lines) - _MAX_LINES:,} more."]
    if lines:
        warnings.warn("\n".join(lines), ResultWarning, stacklevel=3)
