"""An engine's saved state: plain arrays keyed by ids and plan coordinates. It holds no person's track."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np

from crowdtwin.base.state import StateDict
from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.state.migrations.upgrade import FORMAT_VERSION, upgrade_memory
from crowdtwin.twin.state.schema import check_memory


class MemoryFileError(InputError):
    """A file that holds no memory which this release can read."""


@dataclass(frozen=True)
class Memory:
    """One section of arrays for each part of the engine."""

    sections: Mapping[str, StateDict] = field(default_factory=dict)

    @classmethod
    def of(cls, parts: Iterable["Memory"]) -> Self:
        """A later part's section replaces an earlier one of that name."""
        return cls({name: arrays for part in parts for name, arrays in part.sections.items()})

    @classmethod
    def from_stored(cls, sections: Mapping[str, StateDict], version: int = FORMAT_VERSION) -> Self:
        """A memory that was stored in format `version`. Raises ValueError for an unknown or missing key."""
        upgraded = upgrade_memory(sections, version)
        check_memory(upgraded)
        return cls(upgraded)

    def section(self, name: str) -> StateDict:
        return self.sections.get(name, {})

    def save(self, path: str | Path) -> None:
        """Write a NumPy `.npz` file. A crash or a power cut leaves the earlier file whole."""
        arrays = {
            f"{name}/{key}": array for name, part in self.sections.items() for key, array in part.items()
        }
        draft = Path(f"{path}.draft")
        with draft.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, version=FORMAT_VERSION, **arrays)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            with np.lib.npyio.NpzFile(Path(path).open("rb"), own_fid=True) as file:
                arrays = dict(file)
            version = int(arrays.pop("version"))
        except (BadZipFile, KeyError, ValueError) as error:
            raise MemoryFileError(f"{path} is damaged, or is not a crowdtwin memory file: {error}") from error
        if version > FORMAT_VERSION:
            raise MemoryFileError(f"{path} has format {version}, from a later release: upgrade crowdtwin")
        sections: dict[str, dict[str, np.ndarray]] = {}
        for key, array in arrays.items():
            name, _, rest = key.partition("/")
            sections.setdefault(name, {})[rest] = array
        try:
            return cls.from_stored(sections, version)
        except ValueError as error:
            raise MemoryFileError(f"{path} is damaged: {error}") from error
