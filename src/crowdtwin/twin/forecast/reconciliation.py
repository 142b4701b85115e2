"""Make counts and flows agree: people now, plus those in, less those out, are the people then.

From one horizon to the next, the flows f over the links are the nearest to the forecast flows f₀ that give
the forecast change d in the zones' counts (forecast reconciliation, as in Wickramasuriya et al. 2019):

    minimise  Σ (f - f₀)² / v  +  |B·f - d|² / ε    with f ≥ 0

B is the zones' balance, and the variance v is f₀ as for a Poisson count. The counts are then taken from
the flows. So where d cannot be met, because doors are closed or a whole and its parts disagree, it gives way.

With f = f₀ + v·Bᵀλ, that is (B·v·Bᵀ + ε)·λ = d - B·f₀. It is solved by conjugate gradients with Jacobi's
preconditioner, which take one step for rooms that share no door. Flows that turn out negative are held at 0.
"""

import numpy as np
from scipy.sparse import csr_array

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.sim.jit import routine
from crowdtwin.twin.state.tables import row_step

# All chosen.
_SLACK = 1e-5  # ε, in people²
_LEAST_VARIANCE = 0.1  # people², of an open link's flow
_MAX_ROUNDS = 8  # of holding flows at zero that would be negative
_TOLERANCE = 1e-9  # people
_STEPS_A_ZONE = 20  # at most; without rounding errors, one would do

_Entries = tuple[Indices, Indices, Numbers]  # the zone, link and value of each entry of B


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
    cells = balance.tocoo()
    entries = cells.row.astype(np.intp), cells.col.astype(np.intp), cells.data.astype(float)
    flows = np.ascontiguousarray(np.diff(passed, axis=0, prepend=0).clip(min=0))
    _adjust(entries, np.ascontiguousarray(change, float), flows, flows + _LEAST_VARIANCE * is_open)
    adjusted = flows.cumsum(axis=0)
    return (balance @ adjusted.T).T, adjusted


@routine
def _adjust(entries: _Entries, change: Numbers, flows: Numbers, variance: Numbers) -> None:
    """Change `flows` [horizon, link], each since the horizon before. `variance` is used up."""
    zones, links, values = entries
    reached = np.zeros(change.shape[1])  # the change that the flows so far give
    vectors = np.empty((5, change.shape[1]))
    added = np.empty(flows.shape[1])
    for horizon in range(len(flows)):
        own = flows[horizon]
        for attempt in range(_MAX_ROUNDS):
            for zone in range(len(reached)):
                vectors[0, zone] = change[horizon, zone] - reached[zone]
            for entry in range(len(values)):
                vectors[0, zones[entry]] -= values[entry] * own[links[entry]]
            _solve(entries, variance[horizon], vectors, added)
            is_final = True
            for link in range(len(own)):
                if own[link] + added[link] < 0:
                    own[link] = added[link] = variance[horizon, link] = 0.0
                    is_final = False
            if is_final or attempt == _MAX_ROUNDS - 1:
                break
        for link in range(len(own)):
            own[link] += added[link]
        for entry in range(len(values)):
            reached[zones[entry]] += values[entry] * own[links[entry]]


@row_step
def _solve(entries: _Entries, variance: Numbers, vectors: Numbers, added: Numbers) -> None:
    """Fill in `added` [link] with v·Bᵀλ. The first of `vectors` [5, zone] is d - B·f₀; all are used up."""
    zones, links, values = entries
    residual = vectors[0]
    multipliers = vectors[1]
    diagonal = vectors[2]
    direction = vectors[3]
    product = vectors[4]
    for zone in range(len(residual)):
        multipliers[zone] = direction[zone] = 0.0
        diagonal[zone] = _SLACK
    for entry in range(len(values)):
        diagonal[zones[entry]] += values[entry] ** 2 * variance[links[entry]]
    norm = 1.0
    for _ in range(_STEPS_A_ZONE * len(residual)):
        earlier = norm
        norm = squares = 0.0
        for zone in range(len(residual)):
            norm += residual[zone] ** 2 / diagonal[zone]
            squares += residual[zone] ** 2
        if squares <= _TOLERANCE**2:
            break
        for zone in range(len(residual)):
            direction[zone] = residual[zone] / diagonal[zone] + norm / earlier * direction[zone]
            product[zone] = _SLACK * direction[zone]
        _spread(entries, variance, direction, added)
        for entry in range(len(values)):
            product[zones[entry]] += values[entry] * added[links[entry]]
        curvature = 0.0
        for zone in range(len(residual)):
            curvature += direction[zone] * product[zone]
        for zone in range(len(residual)):
            multipliers[zone] += norm / curvature * direction[zone]
            residual[zone] -= norm / curvature * product[zone]
    _spread(entries, variance, multipliers, added)


@row_step
def _spread(entries: _Entries, variance: Numbers, by_zone: Numbers, by_link: Numbers) -> None:
    """`by_link` = v·Bᵀ·`by_zone`"""
    zones, links, values = entries
    for link in range(len(by_link)):
        by_link[link] = 0.0
    for entry in range(len(values)):
        by_link[links[entry]] += variance[links[entry]] * values[entry] * by_zone[zones[entry]]
