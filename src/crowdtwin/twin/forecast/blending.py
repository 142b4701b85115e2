"""Weigh the agents, the flow model and the rhythms against each other, for each horizon and zone.

Each quantile of the blend is the weighted mean of theirs. The weights w are the candidate of least cost

    n · log(absolute error of w so far)  +  k · |w - w₀|₁

which is the most probable one if errors are Laplace, after n independent forecasts. A forecaster can be
right a few times by luck, so the weights move from w₀ to that candidate only as n grows. The prior w₀ trusts
the agents for seconds, the flow model for minutes once it has seen the site at work, the rhythms for hours.
"""

from itertools import product

import numpy as np

from crowdtwin.base.arrays import Mask, Numbers
from crowdtwin.twin.state.figures import Basis, Figures

AGENTS, FLOW, RHYTHMS = range(3)  # the order of forecasters in every array

# [candidate, forecaster], in quarters. The order is part of the stored skill table.
CANDIDATES = np.array([(a, f, 4 - a - f) for a, f in product(range(5), repeat=2) if a + f <= 4]) / 4

# All chosen.
_FLOW_FROM = (15.0, 45.0)  # s, over which the flow model takes over from the agents
_FLOW_UNTIL = 3600.0  # s, beyond which the rhythms do
_PLANS_FROM = 120.0  # s; sooner than that, those who come or go are in view
_FEWEST_PLANNED = 3.0  # people
_PRIOR_STRENGTH = 2.0  # k
_ENOUGH_SAMPLES = 5.0  # n, from which w₀ has no share
_LAST_RESORT = np.array([1e-6, 1e-4, 1e-8])  # weights that count where those with a real one are unknown


def prior_weights(horizons: tuple[float, ...], flow_trust: float, *, is_usual: Mask | bool) -> Numbers:
    """[forecaster, horizon]: w₀. The rhythms get none but where all `is_usual` [horizon]."""
    flow = np.interp(horizons, _FLOW_FROM, (0, flow_trust))
    rhythms = (np.array(horizons) > _FLOW_UNTIL) * is_usual
    return np.array([(1 - flow) * (1 - rhythms), flow * (1 - rhythms), rhythms])


def among_known(weights: Numbers, is_known: Mask) -> Numbers:
    """Share out the weights of forecasters that are unknown. The first axis is the forecasters'."""
    resort = _LAST_RESORT.reshape(-1, *[1] * (weights.ndim - 1))
    own = weights * is_known
    kept = np.where(own.any(axis=0), own, resort * is_known)
    shared: Numbers = kept / np.maximum(kept.sum(axis=0), 1e-300)
    return shared


def candidate_errors(guesses: Numbers, truth: Numbers) -> Numbers:
    """[candidate, zone]: the absolute error of each blend of `guesses` [forecaster, zone]."""
    weights = among_known(CANDIDATES.T[:, :, None], np.isfinite(guesses)[:, None])
    errors: Numbers = abs((weights * np.nan_to_num(guesses)[:, None]).sum(axis=0) - truth)
    return errors


def choose_weights(prior: Numbers, errors: Numbers, samples: Numbers) -> Numbers:
    """[forecaster, horizon, zone], from w₀, `errors` [horizon, candidate, zone] and n [horizon, zone].

    The site's errors count as much as a zone's own, which alone are few.
    """
    pooled = errors + errors.sum(axis=2, keepdims=True) / max(errors.shape[2], 1)
    distance = abs(CANDIDATES - prior.T[:, None]).sum(axis=2)
    cost = 2 * samples[:, None] * np.log(pooled + 1) + _PRIOR_STRENGTH * distance[..., None]
    best = np.moveaxis(CANDIDATES[cost.argmin(axis=1)], 2, 0)
    share = np.minimum(samples / _ENOUGH_SAMPLES, 1)
    weights: Numbers = share * best + (1 - share) * prior[..., None]
    return weights


def following_plans(
    weights: Numbers, guesses: Numbers, planned: Numbers, horizons: tuple[float, ...], *, is_usual: bool
) -> Numbers:
    """`weights`, but all the rhythms' where the others fall short of a `planned` change [horizon, zone].

    Only the rhythms know of a zone's own entries and closures. They do not know of closed doors on a plan,
    so they are believed that people will leave only if all `is_usual`.
    """
    beyond = guesses[RHYTHMS] - (weights * np.nan_to_num(guesses)).sum(axis=0)
    is_due = (planned >= _FEWEST_PLANNED) | (is_usual & (planned <= -_FEWEST_PLANNED))
    is_missed = is_due & (beyond * planned > 0) & (np.array(horizons)[:, None] >= _PLANS_FROM)
    return np.where(is_missed, (np.arange(len(weights)) == RHYTHMS)[:, None, None], weights)


def blend(parts: list[Figures], weights: Numbers) -> Figures:
    """The weighted mean of each quantile. `weights` are those of `among_known`."""
    quantiles = np.nan_to_num([(part.value, part.low, part.high) for part in parts])
    is_known = weights.any(axis=0)
    value, low, high = np.where(is_known, (weights[:, None] * quantiles).sum(axis=0), np.nan)
    return Figures(value, low, high, np.where(is_known, Basis.INFERRED, Basis.UNKNOWN).astype(np.int8))
