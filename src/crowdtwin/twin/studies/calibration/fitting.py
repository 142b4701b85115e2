"""Search for the parameters with the least loss.

An evolution strategy with mirrored samples and the rank-mu covariance update of CMA-ES (Hansen, The CMA
Evolution Strategy: A Tutorial, 2016), without its step-size control. It searches z, the logarithms of the
parameters over their present values, and minimises loss(z) (1 + regularisation |z|²). With d the best
samples' offsets from the mean m, and weights w that sum to 1, each generation sets

    m = m + sum(w d),  C = C + rate (sum(w d d') - C)

The loss of a chaotic crowd is too rough for gradients. Last, changes that gain little are undone.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.twin.service.cluster.client import Mapper

# The parameters that are searched, each with the factor by which it may change either way. A free speed
# is held close, since a jam fits nearly any and the rest of the site would not.
FITTED = {
    "free_speed": 1.2,
    "relaxation": 2.0,
    "time_gap": 2.5,
    "sidestep": 2.5,
    "wariness": 2.5,
    "crowd_flow": 2.5,
    "jam_density": 1.7,
    "repulsion": 2.5,
    "wall_repulsion": 2.5,
}

# The numbers below are chosen, not fitted.
_GENERATIONS = 18
_POPULATION = 16
_ELITE = 5
_INITIAL_SD = 0.35  # of a parameter's reach
_LEARNING_RATE = 0.4  # the share of the spread that each round renews
_REGULARISATION = 0.06  # the share by which the loss must fall to justify a change by a factor e
_MIN_GAIN = 0.015  # the share of the loss that a changed parameter must save

Loss = Callable[[ModelSettings, int], float]  # of a model and a seed


def fit(
    model: ModelSettings, loss: Loss, progress: Callable[[float], None], mapper: Mapper = map
) -> ModelSettings:
    """The model with the least `loss`, which takes a model and a seed.

    A parameter keeps its value if the recording says nothing of it, or if it is switched off.
    """
    names = [name for name in FITTED if getattr(model, name) > 0]
    reach = np.log([FITTED[name] for name in names])

    changed = partial(_changed, model, names)
    cost = partial(_cost, changed, loss)
    rng = np.random.default_rng(0)
    weights = np.log((_ELITE + 0.5) / np.arange(1, _ELITE + 1))
    mean = np.zeros(len(names))
    spread = np.diag(_INITIAL_SD * reach) ** 2
    for turn in range(_GENERATIONS):
        steps = rng.standard_normal((_POPULATION // 2, len(names))) @ np.linalg.cholesky(spread).T
        tried = (mean + np.concatenate([steps, -steps])).clip(-reach, reach)
        best = tried[np.argsort([*mapper(partial(cost, turn), tried)])[:_ELITE]] - mean
        spread += _LEARNING_RATE * ((best.T * weights) @ best / weights.sum() - spread)
        mean = mean + weights @ best / weights.sum()
        progress((turn + 1) / (_GENERATIONS + 1))
    return changed(
        _fewest_changes(mean, lambda logs: cost(_GENERATIONS, logs) + cost(_GENERATIONS + 1, logs))
    )


def _changed(model: ModelSettings, names: list[str], logs: Numbers) -> ModelSettings:
    values = {name: getattr(model, name) * np.exp(log) for name, log in zip(names, logs, strict=True) if log}
    return replace(model, **{name: float(f"{value:.3g}") for name, value in values.items()})


def _cost(changed: Callable[[Numbers], ModelSettings], loss: Loss, seed: int, logs: Numbers) -> float:
    try:
        trial = changed(logs)
    except ValueError:  # such as too stiff for the step
        return np.inf
    return loss(trial, seed) * (1 + _REGULARISATION * float(logs @ logs))


def _fewest_changes(logs: Numbers, cost: Callable[[Numbers], float]) -> Numbers:
    """Undo each change that saves next to nothing, the smallest first."""
    found = cost(logs)
    for index in np.argsort(abs(logs)):
        fewer = np.where(np.arange(len(logs)) == index, 0, logs)
        if cost(fewer) <= found * (1 + _MIN_GAIN):
            logs = fewer
    return logs
