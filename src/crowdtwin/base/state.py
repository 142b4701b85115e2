"""State dicts: what a component saves, as arrays under fixed keys.

A key is part of the storage format, so it is always written out as a string and never taken from a
Python name. An empty state dict means that nothing was saved. Any other must have exactly the keys that
its reader expects.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices

StateDict = Mapping[str, NDArray[Any]]


class StoredKeyError(ValueError):
    """Stored data has a key that its reader does not know, or lacks one that it needs."""


def check_keys(found: Collection[str], expected: Collection[str], owner: str) -> None:
    """Raise StoredKeyError, naming `owner`, unless exactly the expected keys were found."""
    if unknown := sorted(set(found) - set(expected)):
        raise StoredKeyError(f"{owner} has the unknown key {unknown[0]!r}")
    if missing := sorted(set(expected) - set(found)):
        raise StoredKeyError(f"{owner} lacks the key {missing[0]!r}")


def sections(**parts: StateDict) -> StateDict:
    """Several state dicts as one, each under the prefix `name.`."""
    return {f"{name}.{key}": array for name, part in parts.items() for key, array in part.items()}


def section(state: StateDict, name: str) -> StateDict:
    """The state dict that `sections` put under `name`."""
    prefix = f"{name}."
    return {key.removeprefix(prefix): array for key, array in state.items() if key.startswith(prefix)}


def matching(ids: Sequence[str], state: StateDict) -> tuple[Indices, Indices]:
    """The rows in `ids`, and the rows in `state["ids"]`, of the ids that both have."""
    stored_ids = state["ids"] if state else np.zeros(0, str)
    _, here, there = np.intersect1d(np.array(ids, str), stored_ids, return_indices=True)
    return here, there


class Stored:
    """State held in arrays with one row an id, which carries over to a changed site by id."""

    ROWS: ClassVar[Mapping[str, str]]  # stored key: attribute
    SQUARES: ClassVar[Mapping[str, str]] = {}  # likewise, for arrays with one row and one column an id
    ids: Sequence[str]

    def state_dict(self) -> dict[str, NDArray[Any]]:
        arrays = {key: getattr(self, name).copy() for key, name in {**self.ROWS, **self.SQUARES}.items()}
        return {"ids": np.array(self.ids, str), **arrays}

    def load_state(self, state: StateDict, only: NDArray[np.bool_] | None = None) -> None:
        """Take the stored rows of the ids that still exist; with `only`, just the rows that it marks."""
        if not state:
            return
        here, there = matching(self.ids, state)
        if only is not None:
            here, there = here[only[here]], there[only[here]]
        for key, name in self.ROWS.items():
            getattr(self, name)[here] = state[key][there]
        for key, name in self.SQUARES.items():
            square = getattr(self, name)
            square[here] = square[:, here] = 0
            square[np.ix_(here, here)] = state[key][np.ix_(there, there)]
