"""Make counts and flows agree: people now, plus those in, less those out, are the people then.

From one horizon to the next, the flows f over the links are the nearest to the forecast flows f₀ that give
the forecast change d in the zones' counts (forecast reconciliation, as in Wickramasuriya et al. 2019):

    minimise  Σ (f - f₀)² / v  +  |B·f - d|² / ε    with f ≥ 0

B is the zones' balance, and the variance v is f₀ as for a Poisson count. The counts are then taken from
the flows. So where d cannot be met, because doors are closed or a whole and its parts disagree, it gives way.
"""

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import spsolve

from crowdtwin.base.arrays import Mask, Numbers

# All chosen.
_SLACK = 1e-5  # ε, in people²
_LEAST_VARIANCE = 0.1  # people², of an open link's flow
_MAX_ROUNDS = 8  # of holding flows at zero that would be negative
_MAX_DENSE = 64  # zones, up to which dense matrices are the quicker


def reconcile(balance: csr_array, change: Numbers, passed: Numbers, is_open: Mask) -> tuple[Numbers, Numbers]:
    """Adjust cumulative flows to changes in counts.

    Args:
        balance: [zone, link], what one person who passes a link adds to a zone.
        change: [horizon, zone], the forecast count less the present one.
        passed: [horizon, link], the forecast people through each link so far.
        is_open: [link], whether people may pass beyond those forecast.

    Returns:
        `change` and `passed`, such that the first is exactly the balance of the second, which never falls.
    """
    steps = np.diff(passed, axis=0, prepend=0).clip(min=0)
    adjusted = np.zeros_like(passed)
    total = np.zeros(passed.shape[1])
    operator = balance.toarray() if balance.shape[0] <= _MAX_DENSE else balance
    for horizon, flows in enumerate(steps):
        variance = flows + _LEAST_VARIANCE * is_open
        total = total + _nearest(operator, change[horizon] - operator @ total, flows, variance)
        adjusted[horizon] = total
    return (balance @ adjusted.T).T, adjusted


def _nearest(balance: Numbers | csr_array, change: Numbers, flows: Numbers, variance: Numbers) -> Numbers:
    """f = f₀ + v·Bᵀλ, where (B·v·Bᵀ + ε)·λ = d - B·f₀."""
    for _ in range(_MAX_ROUNDS):
        normal = (balance * variance) @ balance.T
        residual = change - balance @ flows
        if isinstance(normal, np.ndarray):
            multipliers = np.linalg.solve(normal + _SLACK * np.eye(len(change)), residual)
        else:
            multipliers = spsolve(csr_array(normal + _SLACK * eye_array(len(change))), residual)
        adjusted: Numbers = flows + variance * (balance.T @ multipliers)
        is_negative = adjusted < 0
        if not is_negative.any():
            break
        flows = flows * ~is_negative
        variance = variance * ~is_negative
    return adjusted.clip(min=0)
