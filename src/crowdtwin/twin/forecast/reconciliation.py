"""Make counts and flows agree: people now, plus those in, less those out, are the people then.

From one horizon to the next, the flows f over the links are the nearest to the forecast flows f₀ that give
the forecast change d in the zones' counts (forecast reconciliation, as in Wickramasuriya et al. 2019):

    minimise  Σ (f - f₀)² / v  +  |B·f - d|² / ε    with f ≥ 0

B is the zones' balance, and the variance v is f₀ as for a Poisson count. The counts are then taken from
the flows. So where d cannot be met, because doors are closed or a whole and its parts disagree, it gives way.
"""

import numpy as np
from scipy.sparse import csr_array

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.sim.jit import routine

# All chosen.
_SLACK = 1e-5  # ε, in people²
_LEAST_VARIANCE = 0.1  # people², of an open link's flow
_MAX_ROUNDS = 8  # of holding flows at zero that would be negative
_MAX_ITERATIONS = 300  # of conjugate gradients
_TOLERANCE = 1e-6  # people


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
    starts, links = balance.indptr.astype(np.intp), balance.indices.astype(np.intp)
    steps = np.diff(passed, axis=0, prepend=0).clip(min=0)
    adjusted = np.zeros_like(passed)
    total = np.zeros(passed.shape[1])
    for horizon, flows in enumerate(steps):
        variance = flows + _LEAST_VARIANCE * is_open
        total = total + _nearest(
            starts, links, balance.data, change[horizon] - balance @ total, flows, variance
        )
        adjusted[horizon] = total
    return (balance @ adjusted.T).T, adjusted


@routine
def _nearest(
    starts: Indices, links: Indices, signs: Numbers, change: Numbers, flows: Numbers, variance: Numbers
) -> Numbers:
    """f = f₀ + v·Bᵀλ, where (B·v·Bᵀ + ε)·λ = d - B·f₀."""
    flows, variance = flows.copy(), variance.copy()
    for _ in range(_MAX_ROUNDS):
        residual = change - _balance(starts, links, signs, flows)
        direction = residual.copy()
        adjusted = flows.copy()
        norm = (residual * residual).sum()
        for _ in range(_MAX_ITERATIONS):
            if norm < _TOLERANCE**2:
                break
            shift = np.zeros(len(flows))
            for zone in range(len(change)):
                for entry in range(starts[zone], starts[zone + 1]):
                    shift[links[entry]] += signs[entry] * direction[zone] * variance[links[entry]]
            effect = _balance(starts, links, signs, shift) + _SLACK * direction
            length = norm / (direction * effect).sum()
            adjusted += length * shift
            residual -= length * effect
            before, norm = norm, (residual * residual).sum()
            direction = residual + norm / before * direction
        is_negative = adjusted < 0
        if not is_negative.any():
            break
        flows[is_negative] = 0
        variance[is_negative] = 0
    return np.maximum(adjusted, 0.0)


@routine
def _balance(starts: Indices, links: Indices, signs: Numbers, flows: Numbers) -> Numbers:
    change = np.zeros(len(starts) - 1)
    for zone in range(len(change)):
        for entry in range(starts[zone], starts[zone + 1]):
            change[zone] += signs[entry] * flows[links[entry]]
    return change
