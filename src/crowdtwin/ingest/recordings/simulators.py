"""Trajectories that are no tables: JuPedSim's SQLite, the Jülich archive's HDF5 and Pathfinder's JSON."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.read_options import MAX_FPS, MIN_FPS
from crowdtwin.ingest.table_files import TablePart

# By a file's first bytes: the end of the names of PedPy's loaders, and what the file is.
_BINARY = {
    b"SQLite format 3": ("jupedsim_sqlite", "JuPedSim's SQLite"),
    b"\x89HDF\r\n\x1a\n": ("ped_data_archive_hdf5", "the Jülich archive's HDF5"),
}
_NUMBERED_OBJECTS = re.compile(r'\s*\{\s*"\d+"\s*:\s*\{')
_MAX_JSON = 2**30  # characters; chosen


class _Position(msgspec.Struct):
    x: float | None = None
    y: float | None = None


class _Sample(msgspec.Struct):
    position: _Position | None = None
    is_active: bool = msgspec.field(default=True, name="isActive")


def is_binary_trajectory(start: bytes) -> bool:
    return start.startswith(tuple(_BINARY))


def load_with_pedpy(path: Path, start: bytes, fps: float | None) -> tuple[dict[str, Any], str | None]:
    """Columns of time, id, x and y, and the walkable area as WKT if the file has one. Raises InputError."""
    form, title = next(value for magic, value in _BINARY.items() if start.startswith(magic))
    try:
        import pedpy
    except ImportError:
        raise InputError(f"{path}: {title} is read by PedPy: pip install 'crowdtwin[pedpy]'") from None
    # PedPy passes on whatever pandas, h5py and shapely raise for a file of another kind.
    try:
        loaded = getattr(pedpy, f"load_trajectory_from_{form}")(trajectory_file=path)
    except Exception as error:
        raise InputError(f"{path} is not {title} of trajectories: {str(error)[:300]}") from error
    area = None
    with suppress(Exception):
        area = getattr(pedpy, f"load_walkable_area_from_{form}")(trajectory_file=path).polygon.wkt
    rate = fps or float(loaded.frame_rate)
    if not MIN_FPS <= rate <= MAX_FPS:
        raise InputError(f"{path}: the frame rate is {rate:g}: give {MIN_FPS:g} to {MAX_FPS:g}")
    columns = {name: loaded.data[name].to_numpy() for name in ("id", "x", "y")}
    return columns | {"time": loaded.data["frame"].to_numpy() / rate}, area


def is_pathfinder_json(top: str) -> bool:
    return _NUMBERED_OBJECTS.match(top) is not None and '"position"' in top


def load_pathfinder_json(part: TablePart) -> dict[str, Any]:
    """Columns of time, id, x and y. PedPy's loader would round the times to a whole frame rate."""
    with part.open() as file:
        text = file.read(_MAX_JSON)
    try:
        people = msgspec.json.decode(text, type=dict[str, dict[str, msgspec.Raw]])
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{part.path} is not Pathfinder's JSON of occupants: {error}") from None

    def rows() -> Iterator[tuple[object, ...]]:
        for person, samples in people.items():
            for time, raw in samples.items():
                with suppress(msgspec.ValidationError):  # an entry that is no sample
                    sample = msgspec.json.decode(raw, type=_Sample)
                    if sample.position and sample.is_active:
                        yield time, person, sample.position.x, sample.position.y

    table = np.array(list(rows()), object).reshape(-1, 4)
    return dict(zip(("time", "id", "x", "y"), table.T, strict=True))
