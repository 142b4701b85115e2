"""Rows of plain data as a table of records, for the steps that make one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from crowdtwin.base.arrays import Records


def table_of(rows: Sequence[Mapping[str, Any]]) -> Records:
    """The rows have the same keys. A dict becomes a record within the record, and lists are padded with 0."""
    columns: dict[str, Any] = {}
    for key, first in rows[0].items() if rows else ():
        values = [row[key] for row in rows]
        if isinstance(first, list):
            width = max(1, *map(len, values))
            values = [value + [0] * (width - len(value)) for value in values]
        columns[key] = table_of(values) if isinstance(first, dict) else np.array(values)
    layout = [(key, column.dtype, column.shape[1:]) for key, column in columns.items()]
    table = np.zeros(len(rows), layout or np.int64)
    for key, column in columns.items():
        table[key] = column
    return table
