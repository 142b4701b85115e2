"""Tables of records, which hold the state of many counters or zones, and the kernels that work on them.

A dataclass declares a record: its fields are numbers, flags, arrays of a fixed shape or other records, and
its defaults are a new row. Compiled code reads a row's fields as attributes, as if it were an instance.
"""

from collections.abc import Callable
from dataclasses import astuple, field, fields, is_dataclass
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import DTypeLike

from crowdtwin.base.arrays import Records
from crowdtwin.base.records import stored_keys
from crowdtwin.base.state import check_keys
from crowdtwin.sim.jit import cached_by

Function = TypeVar("Function", bound=Callable[..., Any])

# IEEE rules hold, as NaN marks what is unknown. Without numba's runtime no references are counted.
_OPTIONS = {"error_model": "numpy", "fastmath": False, "_nrt": False, "no_cfunc_wrapper": True}


def table_kernel(function: Function) -> Function:
    """Compile a pass over tables. It cannot allocate, and keeps the GIL, which takes longer to get back."""
    with cached_by(function.__module__):
        return cast("Function", numba.njit(cache=True, **_OPTIONS)(function))


def row_step(function: Function) -> Function:
    """Logic on single records: compiled into the kernels that call it, and plain Python otherwise."""
    return cast("Function", register_jitable(**_OPTIONS, no_cpython_wrapper=True)(function))


def array_field(*shape: int, fill: float = 0, dtype: DTypeLike = np.float64) -> Any:
    """A record's field that is an array."""
    return field(default_factory=lambda: np.full(shape, fill, dtype))


def new_table(kind: type, rows: int) -> Records:
    """So many records of a dataclass, with its defaults."""
    return _blank(kind).repeat(rows)


def grown(table: Records, kind: type, rows: int) -> Records:
    """The table itself if it has so many rows, or else a copy with room to spare."""
    if rows <= len(table):
        return table
    wider = new_table(kind, max(rows, 2 * len(table)))
    wider[: len(table)] = table
    return wider


def row_of(table: Records, index: int) -> Any:
    """One record, whose fields Python can read and set as attributes. That is slow, so keep it rare."""
    return table.view(np.recarray)[index]


def to_stored(table: Records, kind: type) -> Records:
    """A copy of the fields that the `@stored` dataclass `kind` has, under their stored keys."""
    parts = {}
    for name, key in stored_keys(kind).items():
        inner = _inner(kind).get(name)
        parts[key] = to_stored(table[name], inner) if inner else table[name]
    copy = np.zeros(len(table), [(key, part.dtype, part.shape[1:]) for key, part in parts.items()])
    for key, part in parts.items():
        copy[key] = part
    return copy


def load_stored(table: Records, kind: type, stored: Records) -> None:
    """Fill the first rows of a table from the result of `to_stored`. Raises ValueError for a wrong key."""
    if not len(stored):
        return
    keys = stored_keys(kind)
    check_keys(stored.dtype.names or (), keys.values(), f"a stored {kind.__name__}")
    for name, key in keys.items():
        if inner := _inner(kind).get(name):
            load_stored(table[name], inner, stored[key])
        else:
            table[name][tuple(map(slice, stored[key].shape))] = stored[key]


@cache
def _inner(kind: type) -> dict[str, type]:
    """The fields that are records themselves."""
    return {
        one.name: one.type for one in fields(kind) if isinstance(one.type, type) and is_dataclass(one.type)
    }


@cache
def _blank(kind: type) -> Records:
    record = kind()
    return np.array([astuple(record)], _layout(record))


def _layout(value: Any) -> np.dtype[Any]:
    if is_dataclass(value):
        return np.dtype([(one.name, _layout(getattr(value, one.name))) for one in fields(value)], align=True)
    array = np.asarray(value)
    return np.dtype((array.dtype, array.shape))
