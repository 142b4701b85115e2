"""Take whatever a Python user gives for a table: a path, a data frame, columns, or PedPy's trajectories."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from crowdtwin.ingest.columns import CellReader, Column, column_name, misspellings, without
from crowdtwin.ingest.csv_reader import MissingHeaderError, Sheet, check_unique
from crowdtwin.ingest.errors import InputError, listed
from crowdtwin.ingest.layouts.grid import grid_of_columns
from crowdtwin.ingest.observations import Rejection
from crowdtwin.ingest.times import SECOND, TimeReader, to_datetime

if TYPE_CHECKING:
    import narwhals.stable.v2 as nw
    from narwhals.stable.v2.typing import IntoFrame


@runtime_checkable
class Trajectories(Protocol):
    """PedPy's `TrajectoryData`."""

    @property
    def data(self) -> Any: ...

    @property
    def frame_rate(self) -> float: ...


@dataclass(frozen=True, eq=False)
class MemoryTable:
    """Columns as `read_columns` takes them."""

    name: str  # in messages, and the source of the rows that name none
    columns: Mapping[str, Any]
    library: str | None = None  # of the data frame that it came from

    def __str__(self) -> str:
        return self.name


AnyPath: TypeAlias = str | PathLike[str]
TableSource: TypeAlias = Path | MemoryTable
AnyTable: TypeAlias = "AnyPath | IntoFrame | Mapping[str, Any] | Trajectories | MemoryTable"


def table_source(given: AnyTable, name: str = "table") -> TableSource:
    """A path, or else a table under `name`. Raises InputError for anything else."""
    if isinstance(given, MemoryTable):
        return given
    if isinstance(given, str | PathLike):
        return Path(given).expanduser()
    if isinstance(given, Mapping):
        return MemoryTable(name, {str(heading): column for heading, column in given.items()})
    table = _of_frame(given, name)
    if table is None and isinstance(given, Trajectories):
        rows = given.data
        columns = {role: rows[role].to_numpy() for role in ("id", "x", "y")}
        return MemoryTable(name, {"time": rows["frame"].to_numpy() / given.frame_rate, **columns}, "pandas")
    if table is None:
        raise InputError(f"{name} is a {type(given).__name__}: give a path, or a pandas or Polars data frame")
    return table


def table_sources(given: "AnyTable | Sequence[AnyTable]") -> list[TableSource]:
    """Of one table or of several. Those in memory are named `table`, or `table 1`, `table 2` and so on."""
    each: Any = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    each = [one for many in each for one in (many if isinstance(many, list) else [many])]
    if not each:
        raise InputError("give at least one file or data frame")
    names = [f"table {number}" for number in range(1, len(each) + 1)] if len(each) > 1 else ["table"]
    return list(map(table_source, each, names))


def paths_among(sources: Sequence[TableSource]) -> list[Path]:
    return [source for source in sources if isinstance(source, Path)]


def sheet_of_table(table: MemoryTable, columns: Sequence[Column], *, timezone: tzinfo) -> Sheet:
    """Like `read_sheet`, for a table in memory."""
    names = list(map(column_name, table.columns))
    if lacking := [column.name for column in columns if column.required and column.name not in names]:
        raise MissingHeaderError(f"{table} has no column {lacking[0]}, only {listed(table.columns)}")
    check_unique(names, columns, table.name)
    grid = grid_of_columns(table.name, table.columns)
    times = TimeReader(timezone)
    texts = {column: grid.columns[names.index(column.name)] for column in columns if column.name in names}
    cells = {column: np.array(text.values, object)[text.codes].tolist() for column, text in texts.items()}
    arrays, faults = CellReader(times).read(cells)
    whole = Sheet(
        name=table.name,
        headings=tuple(names),
        arrays=arrays,
        lines=grid.lines,
        rejections=(),
        times=times,
        unit="row",
    )
    remarks = [
        Rejection(source=table.name, place="columns", cause=f"the column {remark}", rows=0)
        for remark in misspellings(names, columns)
    ]
    return replace(
        whole,
        arrays=without(arrays, faults),
        lines=np.delete(grid.lines, list(faults)),
        rejections=(*whole.reject(faults), *remarks),
    )


def _of_frame(given: Any, name: str) -> MemoryTable | None:
    import narwhals.stable.v2 as nw  # only those who pass a data frame wait for it

    if nw.dependencies.is_pandas_dataframe(given):
        given = _with_index_as_columns(given, name)
    frame = nw.from_native(given, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return None
    has_dates = any(isinstance(dtype, nw.Date | nw.Datetime) for dtype in frame.schema.dtypes())
    columns = {heading: _array(frame.get_column(heading), has_dates) for heading in frame.columns}
    return MemoryTable(name, columns, str(frame.implementation))


def _with_index_as_columns(frame: Any, name: str) -> Any:
    """An index that has a name, or holds times, is data. Headings on several levels are joined."""
    index = frame.index
    names = ["time"] if index.name is None and index.dtype.kind in "mM" else index.names
    headings = [" ".join(map(str, one)).strip() if isinstance(one, tuple) else str(one) for one in frame]
    if len(set(headings)) < len(headings):
        raise InputError(f"{name}: two columns are named {max(headings, key=headings.count)}: rename one")
    levels = {
        str(level): index.get_level_values(place)
        for place, level in enumerate(names)
        if level is not None and str(level) not in headings
    }
    return frame.set_axis(headings, axis=1).reset_index(drop=True).assign(**levels)[[*levels, *headings]]


def _array(column: "nw.Series[Any]", has_dates: bool) -> NDArray[Any]:
    """Beside dates, a duration is a time of day, and otherwise the seconds since a start."""
    import narwhals.stable.v2 as nw

    dtype = column.dtype
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        return _with_offsets(column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy())
    if isinstance(dtype, nw.Duration) and not has_dates:
        seconds: NDArray[Any] = column.to_numpy().astype("m8[us]") / np.timedelta64(SECOND, "us")
        return seconds
    if not column.null_count() or isinstance(dtype, nw.Float64):  # where a blank is NaN
        return column.to_numpy()
    # Each library has blanks of its own, and whole numbers would lose digits as floats.
    cells = np.fromiter(column.to_list(), object, len(column))
    cells[column.is_null().to_numpy()] = None
    return cells


def _with_offsets(utc: NDArray[np.datetime64]) -> NDArray[np.object_]:
    """As text, since an array of times has no timezone."""
    distinct, codes = np.unique(utc.astype("M8[us]"), return_inverse=True)
    times = distinct.astype(np.int64).tolist()
    texts = [
        None if blank else str(to_datetime(t)) for t, blank in zip(times, np.isnat(distinct), strict=True)
    ]
    return np.array(texts, object)[codes]
