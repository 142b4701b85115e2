"""Online weighted ridge regression, shrunk towards a prior, with exponential forgetting.

For each batch of features X, targets y and weights W, with k = exp(-sum(W) / span):

    A <- k A + X'WX,   b <- k b + X'Wy
    coefficients = (A + L)^-1 (b + L prior),   L = diag(prior_weight)
"""

import numpy as np
from numpy.typing import ArrayLike

from crowdtwin.base.arrays import Numbers
from crowdtwin.base.state import StateDict, StoredKeyError


class OnlineRidge:
    """One linear fit for each lead time. `prior_weight` and `span` are in units of the examples' weight."""

    def __init__(self, prior: Numbers, memory: StateDict, *, prior_weight: ArrayLike, span: float) -> None:
        leads, features = prior.shape
        self._prior = prior
        self._span = span
        self._ridge = np.diag(np.broadcast_to(prior_weight, features))
        # The weighted products of the features and the target, which comes last.
        self._moments = np.zeros((leads, features + 1, features + 1))
        if memory:
            if (shape := memory["moments"].shape) != self._moments.shape:
                raise StoredKeyError(f"its moments have the shape {shape}, and not {self._moments.shape}")
            self._moments += memory["moments"]

    def add(self, lead: int, features: Numbers, targets: Numbers, weights: Numbers) -> None:
        """Add a batch at one lead: `features` is [example, feature]."""
        rows = np.column_stack([features, targets])
        self._moments[lead] *= np.exp(-weights.sum() / self._span)
        self._moments[lead] += np.einsum("ni,nj->ij", rows * weights[:, None], rows)

    def coefficients(self) -> Numbers:
        """[lead, feature]"""
        right_side = self._moments[:, :-1, -1] + self._prior @ self._ridge
        return np.linalg.solve(self._moments[:, :-1, :-1] + self._ridge, right_side[..., None])[..., 0]

    def state_dict(self) -> StateDict:
        return {"moments": self._moments.copy()}
