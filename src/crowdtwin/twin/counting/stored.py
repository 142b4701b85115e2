"""Carry arrays over from an earlier drawing of the site, by id."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from crowdtwin.detectors.detector import Arrays

Rows = NDArray[np.intp]


def section(memory: Arrays, name: str) -> Arrays:
    return {
        key.removeprefix(f"{name}."): array for key, array in memory.items() if key.startswith(f"{name}.")
    }


def sections(**parts: Arrays) -> Arrays:
    return {f"{name}.{key}": array for name, part in parts.items() for key, array in part.items()}


def matching(ids: Sequence[str], memory: Arrays) -> tuple[Rows, Rows]:
    """The rows here, and those in the memory, of the ids that both have."""
    _, here, there = np.intersect1d(
        np.array(ids, str), memory.get("ids", np.zeros(0, str)), return_indices=True
    )
    return here, there


class Stored:
    """State held in arrays that have one row an id."""

    ROWS: ClassVar[tuple[str, ...]]
    SQUARES: ClassVar[tuple[str, ...]] = ()  # one row and one column an id
    ids: Sequence[str]

    def remember(self) -> dict[str, NDArray[Any]]:
        arrays = {name: getattr(self, name).copy() for name in self.ROWS + self.SQUARES}
        return {"ids": np.array(self.ids, str), **arrays}

    def recall(self, memory: Arrays, only: NDArray[np.bool_] | None = None) -> None:
        """Take the remembered rows; with `only`, just those that it marks here."""
        here, there = matching(self.ids, memory)
        if only is not None:
            here, there = here[only[here]], there[only[here]]
        for name in memory.keys() & self.ROWS:
            getattr(self, name)[here] = memory[name][there]
        for name in memory.keys() & self.SQUARES:
            square = getattr(self, name)
            square[here] = square[:, here] = 0
            square[np.ix_(here, here)] = memory[name][np.ix_(there, there)]
