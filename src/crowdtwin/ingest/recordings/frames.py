"""What the MOTChallenge and Jülich forms share: rows of numbers, timed by a frame number."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC
from functools import partial
from heapq import merge
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.columns import Arrays, CellReader, Column, ColumnType, Faults
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.forms import TRACKS, Recording, in_order
from crowdtwin.ingest.observations import Observation, Rejection, TrackFrame
from crowdtwin.ingest.read_options import MAX_FPS, MIN_FPS
from crowdtwin.ingest.table_files import TablePart, stem_of
from crowdtwin.ingest.times import MINUTE, SECOND, TimeForm, TimeReader

# The numbers below are chosen, not fitted.
MAX_HEAD_LINES = 200
MAX_FRAME = 10**8

_MAX_LINE = 2**12  # characters
_BLOCK = 2**12  # lines
_MAX_EMPTY = 10 * MINUTE  # a longer gap is taken for a pause in the recording
_SEPARATORS = (";", "|", "\t", ",", None)
_NUMBER = re.compile(r"[-+−]?\d+([.,]\d*)?(e[-+]?\d+)?", re.IGNORECASE)
_COMMENT = re.compile(r"^\s*#.*|\s#\s.*")
_BLANKS = " \t\n\"'\ufeff\u00a0"


@dataclass(frozen=True)
class FileHead:
    """The text before a file's first row of numbers, and the shape of that row."""

    part: TablePart
    lines: list[str]
    separator: str | None  # None is any white space
    width: int
    starts_with_number: bool

    @classmethod
    def of(cls, part: TablePart) -> Self | None:
        """None if the file has no such row near its top."""
        lines: list[str] = []
        with part.open() as file:
            while len(lines) < MAX_HEAD_LINES and (line := file.readline(_MAX_LINE)):
                separator = max(_SEPARATORS, key=partial(_fit, line))
                if _fit(line, separator):
                    cells = _cells(line, separator)
                    return cls(part, lines, separator, len(cells), _NUMBER.fullmatch(cells[0]) is not None)
                lines.append(line.strip().lower())
        return None

    @property
    def path(self) -> Path:
        return self.part.path

    @property
    def words(self) -> list[list[str]]:
        return [re.findall(r"[a-z]+", line) for line in self.lines]


@dataclass(frozen=True, kw_only=True)
class FramedRecording(Recording):
    """Every frame was looked at, so one without a row says that nobody was in view."""

    empty: NDArray[np.int64]  # the times of such frames

    def __iter__(self) -> Iterator[Observation]:
        ids = np.array([], str)
        none = np.array([], float)
        empty = (
            TrackFrame(source=self.source, time=time, received=time, ids=ids, x=none, y=none)
            for time in map(int, self.empty)
        )
        return merge(super().__iter__(), empty, key=lambda observation: observation.time)


class FrameRows:
    """A file's leading columns, two of which are `frame` and `id`. Rows with a fault are still there."""

    def __init__(self, head: FileHead, names: Sequence[str]) -> None:
        self._path = head.path
        columns = [Column(name, ColumnType.NUMBER) for name in names]
        reader = CellReader(TimeReader(UTC))
        parts = []
        self._faults: Faults = {}
        rows = _rows(head)
        done = 0
        while block := list(islice(rows, _BLOCK)):
            cells = zip_longest(*(row[: len(names)] for _, row in block), [""] * len(names), fillvalue="")
            arrays, faults = reader.read({c: values[:-1] for c, values in zip(columns, cells, strict=True)})
            for row, (_, row_cells) in enumerate(block):
                if len(row_cells) > head.width:
                    faults[row] = f"it has {len(row_cells)} cells, and the first row {head.width}"
            self._faults |= {done + row: cause for row, cause in faults.items()}
            parts.append(arrays | {"line": np.array([line for line, _ in block])})
            done += len(block)
        self._arrays: Arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        frames = self["frame"]
        ids = self["id"]
        self.reject(
            (frames != frames.round()) | (frames < 0) | (frames > MAX_FRAME),
            f"give the frame as a whole number, from 0 to {MAX_FRAME:,}",
        )
        self.reject(ids != ids.round(), "give the id as a whole number")

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._arrays[name]

    @property
    def valid(self) -> NDArray[np.bool_]:
        valid = np.ones(len(self["line"]), bool)
        valid[list(self._faults)] = False
        return valid

    def reject(self, rows: NDArray[np.bool_], cause: str) -> None:
        self._faults = dict.fromkeys(np.flatnonzero(rows).tolist(), cause) | self._faults

    def as_tracks(
        self, x: Numbers, y: Numbers, *, fps: float, zero: int = 0, people: NDArray[np.bool_] | bool = True
    ) -> Recording:
        """Frame `zero` is at time 0. Rows that are not `people` are passed over. Raises InputError."""
        if not MIN_FPS <= fps <= MAX_FPS:
            raise InputError(f"{self._path}: the frame rate is {fps:g}: give {MIN_FPS:g} to {MAX_FPS:g}")

        def times(frames: Numbers) -> NDArray[np.int64]:
            return ((frames - zero) * (SECOND / fps)).round().astype(np.int64)

        rejections = tuple(
            Rejection(source=self._path.name, place=f"line {self['line'][row]}", cause=self._faults[row])
            for row in sorted(self._faults)
        )
        valid = self.valid
        frames = self["frame"]
        kept = valid & people
        if not kept.any():
            cause = (
                f"{rejections[0]}. No row" if rejections else f"{self._path}: no row is of a person, so none"
            )
            raise InputError(f"{cause} of the file can be used")
        numbers, which = np.unique(self["id"][kept].astype(np.int64), return_inverse=True)
        ids = numbers.astype(str).astype(object)[which]
        # A frame whose rows were all rejected is unknown, not empty.
        empty = np.setdiff1d(_all_frames(frames[valid], _MAX_EMPTY / SECOND * fps), frames[kept | ~valid])
        return FramedRecording(
            source=stem_of(self._path),
            form=TRACKS,
            rows=in_order({"time": times(frames[kept]), "id": ids, "x": x[kept], "y": y[kept]}),
            rejections=rejections,
            time_form=TimeForm(),
            empty=times(empty[(empty > frames[kept].min()) & (empty < frames[kept].max())]),
        )


def _all_frames(frames: Numbers, longest_gap: float) -> Numbers:
    """The frames with the short gaps between them filled. A file may keep only every nth frame."""
    seen = np.unique(frames).astype(np.int64)
    gaps = np.diff(seen)
    stride = int(np.gcd.reduce(gaps))
    holes = np.flatnonzero((gaps > stride) & (gaps <= longest_gap))
    return np.concatenate([seen, *(np.arange(seen[at], seen[at + 1], stride) for at in holes)]).astype(float)


def _rows(head: FileHead) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and cells."""
    with head.part.open() as file:
        for number, line in enumerate(islice(file, len(head.lines), None), len(head.lines) + 1):
            if cells := _cells(line, head.separator):
                yield number, cells


def _fit(line: str, separator: str | None) -> int:
    """How many numbers a separator cuts a line into, or 0 if that makes no row. A bad cell is allowed."""
    cells = _cells(line, separator)
    numbers = sum(_NUMBER.fullmatch(cell) is not None for cell in cells)
    return numbers if len(cells) >= 4 and numbers >= min(len(cells) - 1, 6) else 0


def _cells(line: str, separator: str | None) -> list[str]:
    cells = [cell.strip(_BLANKS) for cell in _COMMENT.sub("", line).split(separator)]
    while cells and not cells[-1]:
        cells.pop()
    return cells
