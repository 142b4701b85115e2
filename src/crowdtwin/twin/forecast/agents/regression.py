"""Least squares that learns as examples come, starts from a prior, and forgets."""

import numpy as np
from numpy.typing import ArrayLike

from crowdtwin.base.arrays import Numbers
from crowdtwin.base.state import StateDict


class Regressions:
    """One linear fit for each lead time. `trust` and `span` are in units of the examples' weight."""

    def __init__(self, prior: Numbers, memory: StateDict, *, trust: ArrayLike, span: float) -> None:
        leads, features = prior.shape
        self._prior, self._span = prior, span
        self._ridge = np.diag(np.broadcast_to(trust, features))
        # The weighted products of the features and the target, which comes last.
        self._moments = np.zeros((leads, features + 1, features + 1))
        if np.shape(memory.get("moments", ())) == self._moments.shape:
            self._moments += memory["moments"]

    def add(self, lead: int, features: Numbers, targets: Numbers, weights: Numbers) -> None:
        rows = np.column_stack([features, targets])
        self._moments[lead] *= np.exp(-weights.sum() / self._span)
        self._moments[lead] += np.einsum("ni,nj->ij", rows * weights[:, None], rows)

    def coefficients(self) -> Numbers:
        """[lead, feature]"""
        pull = self._moments[:, :-1, -1] + self._prior @ self._ridge
        return np.linalg.solve(self._moments[:, :-1, :-1] + self._ridge, pull[..., None])[..., 0]

    def state_dict(self) -> StateDict:
        return {"moments": self._moments.copy()}
