"""Find a slip among a camera's ground points, and tell whether a source's calibration has changed.

Model: a point's floor position differs from where the true homography puts its pixel by normal noise with
covariance S = p² I + q² A Aᵀ, for a click on the plan (p, in metres) and one in the image (q), which the
homography's local derivative A stretches onto the floor. At most one point has slipped, which adds s² I to
its S. With the homography linearised (Jacobian J) and integrated out under a flat prior, each hypothesis
has the likelihood exp(-χ² / 2) / sqrt(|S| |Jᵀ S⁻¹ J|), where χ² is that of the weighted least-squares fit:
the variance-inflation model of outliers (Box and Tiao, Biometrika 55, 1968). The largest residual is no
guide, since a fit to few points bends towards the slip.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.homography import MIN_POINTS, Homography
from crowdtwin.twin.site.schema import SiteFile

# The numbers below are chosen, not fitted.
_PLAN_CLICK = 0.03  # m
_IMAGE_CLICK = 0.002  # of the points' extent in the image
_CARE = {0.3: 0.3, 1.0: 0.55, 2.5: 0.15}  # multiples of both, with their prior chances
_SLIP = 1.5  # m
_SLIP_CHANCE = 0.2  # that any point has slipped
_CONFIDENCE = 0.95
_MIN_SLIP = 0.3  # m: a smaller one is not worth a search
_MAX_ERROR = 0.5  # m, about a person's width
_MAX_NAMED = 3


@dataclass(frozen=True, kw_only=True)
class PointCheck:
    """How well ground points agree. Distances are in metres on the floor."""

    # From each point to where the others put it, leaving out a lone suspect; None where they fix no fit.
    misses: list[float | None]
    error: float | None  # the root mean square of those
    suspects: list[int]  # the fewest points among which the slip lies; empty if there is none

    @property
    def fault(self) -> str | None:
        """What is wrong, in words; None if nothing is known to be."""
        numbers = [str(index + 1) for index in self.suspects]
        if len(numbers) == 1:
            miss = self.misses[self.suspects[0]]
            return f"ground point {numbers[0]} lies {miss:.1f} m from where the others put it: check it"
        if 1 < len(numbers) <= _MAX_NAMED:
            return f"ground point {', '.join(numbers[:-1])} or {numbers[-1]} is off: add more to tell which"
        if numbers or (self.error or 0) > _MAX_ERROR:
            return "ground points disagree, and no single one is to blame: check each, and add more"
        return None


def check_points(ground_points: Sequence[Sequence[float]]) -> PointCheck:
    """Check rows of [u, v, x, y]. Raises InputError for points that fix no fit."""
    whole = Homography.fit(ground_points)
    points = np.array(ground_points, float)
    fits = [_fit(np.delete(points, index, axis=0)) for index in range(len(points))]
    misses = [_miss(fit, point) for fit, point in zip(fits, points, strict=True)]
    suspects = _suspects(points, whole, fits, misses) if len(points) > MIN_POINTS else []
    if len(suspects) == 1:
        rest = np.delete(points, suspects[0], axis=0)
        others = [_miss(_fit(np.delete(rest, index, axis=0)), point) for index, point in enumerate(rest)]
        misses = [*others[: suspects[0]], misses[suspects[0]], *others[suspects[0] :]]
    known = [miss for miss in misses if miss is not None]
    error = float(np.sqrt(np.mean(np.square(known)))) if known else None
    return PointCheck(misses=misses, error=error, suspects=suspects)


def calibrations(settings: SiteFile) -> dict[str, list[float]]:
    """By source, the numbers of the site file that put its view on the plan."""
    numbers = {camera.id: np.ravel(camera.ground_points).tolist() for camera in settings.cameras}
    for entry in settings.sources:
        place = astuple(entry.place) if entry.place else ()
        numbers[entry.id] = [*np.ravel(entry.ground_points).tolist(), *map(float, place)]
    return numbers


def _fit(points: Numbers) -> Homography | None:
    try:
        return Homography.fit(points.tolist())
    except InputError:
        return None


def _miss(fit: Homography | None, point: Numbers) -> float | None:
    miss = float(np.hypot(*(np.array(fit.to_floor(*point[:2])) - point[2:]))) if fit else np.nan
    return miss if np.isfinite(miss) else None


def _suspects(
    points: Numbers, whole: Homography, fits: Sequence[Homography | None], misses: Sequence[float | None]
) -> list[int]:
    count = len(points)
    evidence = np.full(count + 1, -np.inf)  # the last is for no slip
    evidence[count] = _log_likelihood(points, whole, None) + np.log(1 - _SLIP_CHANCE)
    for index, fit in enumerate(fits):
        if fit and misses[index] is not None:
            evidence[index] = _log_likelihood(points, fit, index) + np.log(_SLIP_CHANCE / count)
    chances = softmax(evidence)[:count]
    is_large = np.array([(miss or 0) >= _MIN_SLIP for miss in misses])
    if chances[is_large].sum() <= 1 / 2:
        return []
    order = np.argsort(-chances)
    needed = np.searchsorted(np.cumsum(chances[order]), _CONFIDENCE * chances.sum()) + 1
    return sorted(order[:needed].tolist())


def _log_likelihood(points: Numbers, fit: Homography, slipped: int | None) -> float:
    pixels = points[:, :2]
    placed = np.column_stack(fit.to_floor(*pixels.T))
    depths = pixels @ fit.matrix[2, :2] + fit.matrix[2, 2]
    stretch = (fit.matrix[:2, :2] - placed[:, :, None] * fit.matrix[2, :2]) / depths[:, None, None]
    stretch *= _IMAGE_CLICK * np.ptp(pixels, axis=0).max()
    noise = _PLAN_CLICK**2 * np.eye(2) + stretch @ stretch.transpose(0, 2, 1)
    # A small homography of the floor, in coordinates that are the same for every hypothesis.
    x, y = ((placed - points[:, 2:].mean(axis=0)) / points[:, 2:].std(axis=0).max()).T
    one, none = np.ones_like(x), np.zeros_like(x)
    jacobian = np.array(
        [[x, y, one, none, none, none, -x * x, -x * y], [none, none, none, x, y, one, -x * y, -y * y]]
    ).transpose(2, 0, 1)
    rows = np.concatenate([jacobian, (points[:, 2:] - placed)[:, :, None]], axis=2)
    is_slipped = np.arange(len(points))[:, None, None] == slipped
    terms = []
    for care, chance in _CARE.items():
        root = np.linalg.cholesky(care**2 * noise + _SLIP**2 * np.eye(2) * is_slipped)
        # The last diagonal entry of R is the norm of the residuals, and the others give |Jᵀ S⁻¹ J|.
        *pivots, residual = np.diag(np.linalg.qr(np.linalg.solve(root, rows).reshape(-1, 9), mode="r"))
        spread = np.log(np.diagonal(root, axis1=1, axis2=2)).sum() + np.log(np.abs(pivots)).sum()
        terms.append(np.log(chance) - residual**2 / 2 - spread)
    return float(logsumexp(terms))
