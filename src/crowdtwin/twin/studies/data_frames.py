"""Make pandas or Polars data frames of results."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import date, datetime, tzinfo
from importlib.util import find_spec
from operator import attrgetter
from typing import Any, Literal, Self, TypeAlias, get_args, get_type_hints

import numpy as np

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.memory_tables import MemoryTable, TableSource
from crowdtwin.ingest.times import SECOND

Library = Literal["pandas", "polars"]
DataFrame: TypeAlias = Any  # of either library, neither of which need be installed

# The type of each column. One of `datetime` is given as seconds since the epoch.
Schema = Mapping[str, type]


@dataclass(frozen=True)
class FrameMaker:
    """Without a library it takes the first that is installed. Without a timezone, times stay seconds."""

    library: Library | None = None
    timezone: tzinfo | None = None

    def __post_init__(self) -> None:
        if self.library not in (None, *get_args(Library)):
            raise InputError(f"library is {self.library!r}: give 'pandas' or 'polars'")

    @classmethod
    def like(cls, sources: Iterable[TableSource], library: Library | None) -> Self:
        """By default, in the library of the first data frame that was passed in."""
        passed: list[Any] = [one.library for one in sources if isinstance(one, MemoryTable)]
        return cls(library or next((one for one in passed if one in get_args(Library)), None))

    def of_records(self, kind: type, records: Iterable[object]) -> DataFrame:
        """A column for each field of the dataclass `kind`."""
        schema = schema_of(kind)
        return self.of_rows(schema, list(map(attrgetter(*schema), records)))

    def of_rows(self, schema: Schema, rows: Sequence[Sequence[object]]) -> DataFrame:
        return self.of_columns(schema, list(zip(*rows, strict=True)) or [()] * len(schema))

    def of_columns(self, schema: Schema, columns: Iterable[Any]) -> DataFrame:
        """None and NaN become the library's blank."""
        import narwhals.stable.v2 as nw

        library = self.library or next((one for one in get_args(Library) if find_spec(one)), None)
        if library is None:
            raise ImportError("data frames need pandas or Polars: pip install 'crowdtwin[notebook]'")

        def series(name: str, holds: type, cells: Any) -> "nw.Series[Any]":
            if holds is datetime and self.timezone:
                moments = (np.array(cells, float) * SECOND).round().astype("M8[us]")
                in_utc = nw.new_series(name, moments, backend=library).dt.replace_time_zone("UTC")
                return in_utc.dt.convert_time_zone(str(self.timezone))
            if holds in (float, datetime):
                return nw.new_series(name, np.array(cells, float), backend=library).fill_nan(None)
            if holds is str:
                texts = cells.tolist() if isinstance(cells, np.ndarray) else list(cells)
                return nw.new_series(name, texts, nw.String(), backend=library)
            return nw.new_series(name, np.array(cells, "M8[D]" if holds is date else holds), backend=library)

        pairs = zip(schema, columns, strict=True)
        made = {name: series(name, schema[name], cells).to_native() for name, cells in pairs}
        return nw.from_dict(made, backend=library).to_native()


def schema_of(kind: type) -> dict[str, type]:
    """Of a dataclass of plain fields, in which a time is `float | str`."""
    hints = get_type_hints(kind)
    return {field.name: _column_type(hints[field.name]) for field in fields(kind)}


def _column_type(hint: Any) -> type:
    options = {*get_args(hint)} or {hint}
    if options == {float, str}:
        return datetime
    if float in options or options == {int, type(None)}:
        return float
    return hint if hint in (int, bool, date) else str
