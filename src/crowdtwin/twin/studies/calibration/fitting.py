"""Search for the parameters with the least sum of squared residuals.

Gauss-Newton steps within a shrinking trust region (Nocedal and Wright, Numerical Optimization, 2006).
The unknowns z are the logarithms of the parameters over their present values, each divided by its reach so
that |z| <= 1. A chaotic crowd has no usable derivative, so each round simulates mirrored pairs along random
orthogonal directions, regresses the residuals r on z, and moves to the least of

    |r + J (z - z0)|² + regularisation |r|² |z|²

Each round draws a new batch of the recordings. Last, changes are undone while that costs no more than
the noise between batches: the one-standard-error rule (Breiman et al., 1984).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import lsq_linear

from crowdtwin.base.arrays import Numbers
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.twin.service.cluster.client import Mapper

# The parameters that are searched, each with the factor by which it may change either way. A free speed
# is held close, since a jam fits nearly any and the rest of the site would not.
FITTED = {
    "free_speed": 1.25,
    "free_speed_spread": 1.5,
    "relaxation": 2.0,
    "time_gap": 2.5,
    "sidestep": 2.5,
    "braking": 2.5,
    "wariness": 2.5,
    "crowd_flow": 2.5,
    "jam_density": 1.7,
    "persistence": 2.5,
    "repulsion": 2.5,
    "softness": 1.8,
    "anticipation": 2.5,
    "rear_weight": 2.5,
    "keep_right": 4.0,
    "wall_repulsion": 2.5,
}
_SHARES = ("persistence", "rear_weight")  # at most 1

# The numbers below are chosen, not fitted.
_TRUST = (0.4, 0.4, 0.3, 0.25, 0.2, 0.12)  # the most that each round moves any z
_PROBE = 0.15  # the root mean square by which a probe moves each z
_REGULARISATION = 0.01  # the share of the squared residuals that a change by a whole reach must save
_MIN_GAIN = 0.01  # the share of them that may be given up in all, to leave parameters unchanged
_LAST_BATCHES = 3  # on which each change is tested

Residuals = Callable[[ModelSettings], Numbers]


@dataclass(frozen=True)
class _SearchSpace:
    start: ModelSettings
    names: list[str]
    reach: Numbers

    @property
    def ceiling(self) -> Numbers:
        """The z at which each share is 1."""
        room = [-np.log(getattr(self.start, name)) if name in _SHARES else np.inf for name in self.names]
        return np.asarray(room / self.reach)

    def model(self, z: Numbers) -> ModelSettings | None:
        """None if it cannot work, such as when it is too stiff for the step."""
        values = {
            name: float(f"{getattr(self.start, name) * np.exp(log):.3g}")
            for name, log in zip(self.names, z * self.reach, strict=True)
            if log
        }
        try:
            return replace(self.start, **values)
        except ValueError:
            return None

    def towards(self, z: Numbers, target: Numbers) -> tuple[Numbers, ModelSettings]:
        """`target`, or the first point that works when the way there from `z` is halved again and again."""
        while (model := self.model(target)) is None:
            target = z + np.trunc((target - z) * 500) / 1000  # truncated, so that it ends at z
        return target, model


def fit(
    model: ModelSettings,
    residuals_for: Callable[[int], Residuals],
    progress: Callable[[float], None],
    mapper: Mapper = map,
) -> ModelSettings:
    """The model with the least residuals. `residuals_for` takes a seed, and stands for one random batch.

    A parameter keeps its value if the recordings say nothing of it, or if it is switched off.
    """
    names = [name for name in FITTED if getattr(model, name) > 0]
    space = _SearchSpace(model, names, np.log([FITTED[name] for name in names]))
    rng = np.random.default_rng(0)
    z = np.zeros(len(names))
    for turn, trust in enumerate(_TRUST):
        directions = np.linalg.qr(rng.standard_normal((len(z), len(z))))[0] * _PROBE * np.sqrt(len(z))
        probes = np.minimum(z + np.concatenate([directions, -directions]), space.ceiling)
        points, models = zip(*(space.towards(z, probe) for probe in probes), strict=True)
        found = np.array([*mapper(residuals_for(turn), models)])
        lower = np.maximum(z - trust, -1)
        upper = np.minimum(z + trust, space.ceiling.clip(max=1))
        z, model = space.towards(z, _gauss_newton(z, np.array(points), found, lower, upper))
        progress((turn + 1) / (len(_TRUST) + 1))
    batches = [residuals_for(len(_TRUST) + number) for number in range(_LAST_BATCHES)]
    return _fewest_changes(space, z, model, batches)


def _gauss_newton(z: Numbers, points: Numbers, found: Numbers, lower: Numbers, upper: Numbers) -> Numbers:
    """`found` holds the residuals at each of the `points`, which lie round `z`."""
    solution = np.linalg.lstsq(np.column_stack([np.ones(len(points)), points - z]), found)[0]
    residuals = solution[0]
    jacobian = solution[1:].T
    ridge = np.sqrt(_REGULARISATION * (residuals @ residuals)) * np.eye(len(z))
    wanted = np.concatenate([jacobian @ z - residuals, np.zeros(len(z))])
    return np.asarray(lsq_linear(np.vstack([jacobian, ridge]), wanted, (lower, upper), method="bvls").x)


def _fewest_changes(
    space: _SearchSpace, z: Numbers, model: ModelSettings, batches: Sequence[Residuals]
) -> ModelSettings:
    """Undo each change that saves next to nothing, or no more than chance could, the smallest first."""

    def losses(tried: ModelSettings) -> Numbers:
        return np.array([(residuals(tried) ** 2).sum() for residuals in batches])

    fitted = losses(model)
    for index in np.argsort(abs(z)):
        fewer = np.where(np.arange(len(z)) == index, 0, z)
        if (simpler := space.model(fewer)) is None:
            continue
        rise = losses(simpler) - fitted
        standard_error = rise.std(ddof=1) / np.sqrt(len(rise))
        if rise.mean() <= _MIN_GAIN * fitted.mean() + standard_error:
            z = fewer
            model = simpler
    return model
