"""Forecast the people through each way in each slot, by a regression pooled over the site's doors.

The profile u is the weighted mean of like days at that time, each clipped about their median. A count's
scatter is taken as s = sqrt(1 + u + (0.05 u)²): Poisson's, and a twentieth. For each lead,

    count = u + weights . features,    in people

The features are other profiles (the weekday's, the last days', the neighbouring slots', and that of the
days whose last hours went like today's), and the recent residuals of the way and of the site as shares of
u. Residuals within 3 s are mostly chance, and the rest mostly news, so each part has its own weights.

The weights minimise Huber's loss of error / s, by reweighted least squares on each day as it ends. They are
pooled over all ways, with a ridge towards a prior. A way's own weights for the next slot have a ridge
towards the pooled ones. People whom the schedule brings are left out throughout.
"""

import copy
from collections.abc import Iterator
from typing import ClassVar, NamedTuple, Self

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.base.state import StateDict, Stored, section, sections
from crowdtwin.twin.estimation.zones.history import SLOTS_A_DAY, Columns, CountHistory
from crowdtwin.twin.estimation.zones.quantiles import quantiles
from crowdtwin.twin.forecast.zones.flow_profiles import CLIP, Analogues, EarlierDays, profiles, scatter_of
from crowdtwin.twin.state.figures import BAND, BAND_DEVIATIONS

# Chosen on the first four weeks of entries, and on the exits, at 31 stations of the Beijing subway.
_DAYS = 35
_HALF_LIFE = 28.0  # days
_RECENT_HALF_LIFE = 3.5
_OTHER_WEEKDAY = 0.7  # the weight of a day on the same side of the weekend
_HUBER = 1.5  # scatters
_KEPT = 0.85  # of the evidence, each day
_OWN_RIDGE = 30.0

# All chosen.
_OTHER_SIDE = 0.002  # the weight of a day on the other side of the weekend
_BACK = 48  # slots of today that are looked at
_MARGIN = 4  # slots either side, for smoothing profiles
_KNOTS = np.array([1, 3, 12])  # slots ahead that have a regression; others are interpolated
_FADE = 24.0  # slots over which today's residuals fade beyond the last knot
_RIDGE = 30.0
_BLOCK = 128  # ways that are worked out at once, and that stand for the site
_MIN_TRAFFIC = 500.0  # people in a day; a quieter way's counts are mostly chance, and teach little
_ANALOGUE_SLOTS = np.array([4.0, 24.0])  # over which earlier days are compared with today
_ANALOGUE_SHARPNESS = np.array([1.0, 1.5])
_FEW = 3.0  # people a slot, added to both sides of a ratio
_MAX_GROWTH = 2.0  # of a residual, as the profile rises

_PROFILE_PRIOR = [0.4, 0.1, 0.2, 0.3, 0.0, 0.0, 0.0]
_TODAY_PRIOR = [0.0, 0.0, 0.0, 0.1, 0.2, 0.2, 0.4, 0.3, 0.2, 0.2, 0.0, 0.0]
_PRIOR = np.array([_PROFILE_PRIOR + [fade * one for one in _TODAY_PRIOR] for fade in (1, 0.9, 0.6)])
_FEATURES = _PRIOR.shape[1]


class SlotFlows(NamedTuple):
    """Arrays are [way, slot]."""

    people: Numbers  # NaN where no earlier day has data
    scatter: Numbers  # the standard deviation by chance, which is independent from slot to slot
    drift: Numbers  # that of the rate, as a share, which is not


class _Cases(NamedTuple):
    """Arrays are [way, lead, origin]."""

    profile: Numbers
    scatter: Numbers
    spread: Numbers  # the like days' own standard deviation
    days_seen: Numbers
    features: Numbers  # [..., feature]


class _OwnFits(Stored):
    ROWS: ClassVar = {"gram": "gram", "moment": "moment", "weights": "weights", "band": "band"}

    def __init__(self, ways: tuple[str, ...]) -> None:
        self.ids = ways
        self.gram = np.zeros((len(ways), _FEATURES, _FEATURES), np.float32)
        self.moment = np.zeros((len(ways), _FEATURES), np.float32)
        self.weights = np.zeros((len(ways), _FEATURES))  # less the pooled ones
        self.band = np.ones(len(ways))  # the errors' standard deviation, in scatters


class FlowRegression:
    """Only the weights and their evidence are state. Profiles are read from the history at each forecast."""

    def __init__(self, ways: tuple[str, ...], first_row: int, memory: StateDict) -> None:
        """`first_row` is the history's row of the first way."""
        self._first_row = first_row
        self._own = _OwnFits(ways)
        self._gram = np.zeros((len(_KNOTS), _FEATURES, _FEATURES))
        self._moment = np.zeros((len(_KNOTS), _FEATURES))
        if memory:
            self._own.load_state(section(memory, "own"))
            self._gram = memory["gram"].copy()
            self._moment = memory["moment"].copy()

    def state_dict(self) -> StateDict:
        pooled = {"gram": self._gram.copy(), "moment": self._moment.copy()}
        return {**pooled, **sections(own=self._own.state_dict())}

    def adopt(self, other: "FlowRegression") -> None:
        if other._gram[0].trace() > self._gram[0].trace():
            self._gram = other._gram
            self._moment = other._moment
            self._own = other._own

    def frozen(self) -> Self:
        """A copy to forecast with. Training replaces the pooled arrays, so those are shared."""
        clone = copy.copy(self)
        clone._own = copy.copy(self._own)
        clone._own.weights = self._own.weights.copy()
        clone._own.band = self._own.band.copy()
        return clone

    def train(self, history: CountHistory, slot: int) -> None:
        """Learn from the day before a slot. Blocks of ways take turns, so as not to stall the engine."""
        column = history.column(slot)
        turn = int(slot + history.offset[column]) % SLOTS_A_DAY
        if turn == 0:
            self._gram = _KEPT * self._gram
            self._moment = _KEPT * self._moment
        for first in range(turn * _BLOCK, len(self._own.ids), SLOTS_A_DAY * _BLOCK):
            ways = np.arange(first, min(first + _BLOCK, len(self._own.ids)))
            targets = np.arange(column - SLOTS_A_DAY, column)
            outcomes = history.background(self._first_row + ways, targets)
            is_busy = np.nansum(outcomes, axis=1) >= _MIN_TRAFFIC
            if is_busy.any():
                self._learn(history, ways, is_busy, targets, outcomes[is_busy])

    def forecast(self, history: CountHistory, ways: Indices, last: Columns, columns: Columns) -> SlotFlows:
        """The flows in consecutive `columns`, which begin after each way's `last` complete one."""
        flows = SlotFlows(*np.zeros((3, len(ways), len(columns))))
        origin = int(columns[0]) - 1
        leads = columns - origin
        span = _Span(history, np.array([origin]), leads)
        mix = np.array([np.interp(leads, _KNOTS, knot) for knot in np.eye(len(_KNOTS))]).T
        pooled = mix @ self._pooled()
        for block in _blocks(ways):
            cases = span.cases(self._first_row + ways[block], last[block])
            weights = pooled + self._own.weights[ways[block], None] * mix[:, :1]
            weights[..., len(_PROFILE_PRIOR) :] *= np.exp(-(leads - _KNOTS[-1]).clip(min=0) / _FADE)[:, None]
            people = np.maximum(cases.profile[..., 0] + (cases.features[:, :, 0] * weights).sum(axis=-1), 0)
            flows.people[block] = people
            band = self._own.band[ways[block], None]
            # A quiet way has no fitted band, and its people may come in groups.
            flows.scatter[block] = np.fmax(band * scatter_of(people, 0.1), cases.spread[..., 0] * (band == 1))
            flows.drift[block] = (
                np.minimum(0.01 * (leads - 1), 0.08) + 0.5 / (1 + cases.days_seen[..., 0]) ** 2
            )
        return flows

    def _pooled(self) -> Numbers:
        """[knot, feature]"""
        return _solve(self._gram + _RIDGE * np.eye(_FEATURES), self._moment + _RIDGE * _PRIOR)

    def _learn(
        self, history: CountHistory, block: Indices, is_busy: Mask, targets: Columns, outcomes: Numbers
    ) -> None:
        origins = np.arange(targets[0] - _KNOTS[-1], targets[-1])
        cases = _Span(history, origins, _KNOTS).cases(
            self._first_row + block, np.full(len(block), targets[-1])
        )
        own = self._own
        ways = block[is_busy]
        pooled = self._pooled()
        gram = self._gram.copy()
        moment = self._moment.copy()
        for knot, lead in enumerate(_KNOTS):
            at = (is_busy, knot, slice(_KNOTS[-1] - lead, _KNOTS[-1] - lead + len(targets)))
            features = cases.features[at] / cases.scatter[at][..., None]
            residuals = (outcomes - cases.profile[at]) / cases.scatter[at]
            weights = pooled[knot] + own.weights[ways] * (knot == 0)
            errors = np.abs(residuals - (features @ weights[..., None])[..., 0])
            weighted = features.swapaxes(1, 2) * np.nan_to_num(1 / np.maximum(errors, _HUBER))[:, None]
            grams = weighted @ features
            moments = (weighted @ np.nan_to_num(residuals)[..., None])[..., 0]
            gram[knot] += grams.sum(axis=0)
            moment[knot] += moments.sum(axis=0)
            if knot == 0:
                own.gram[ways] = _KEPT * own.gram[ways] + grams
                own.moment[ways] = _KEPT * own.moment[ways] + moments
                self._fit_band(ways, np.where(cases.profile[at] >= 1, errors, np.nan))
        self._gram = gram
        self._moment = moment
        unexplained = own.moment[ways] - own.gram[ways] @ self._pooled()[0]
        own.weights[ways] = _solve(own.gram[ways] + _OWN_RIDGE * np.eye(_FEATURES), unexplained)

    def _fit_band(self, ways: Indices, errors: Numbers) -> None:
        """Move each way's band a third of the way to the one that would have held the day's errors."""
        held = quantiles(errors, BAND[1] - BAND[0]) / BAND_DEVIATIONS
        self._own.band[ways] += np.nan_to_num(held - self._own.band[ways]) / 3


def _blocks(ways: Indices) -> Iterator[Indices]:
    """Positions in `ways`, which ascend, by block."""
    yield from np.split(np.arange(len(ways)), np.flatnonzero(np.diff(ways // _BLOCK)) + 1)


def _solve(matrices: Numbers, vectors: Numbers) -> Numbers:
    return np.linalg.solve(matrices, vectors[..., None])[..., 0].astype(float)


def _known(values: Numbers) -> Numbers:
    """With 0 in place of NaN."""
    return np.where(np.isnan(values), 0.0, values)


class _Span:
    """The columns that forecasts from consecutive `origins` look at, and how each is weighed."""

    def __init__(self, history: CountHistory, origins: Columns, leads: Columns) -> None:
        self._past = history.past
        span = np.arange(origins[0] - _BACK, origins[-1] + leads[-1] + _MARGIN + 1)
        self._then = origins + leads[:, None] - span[0]  # [lead, origin]
        earlier = history.earlier(span, history.days_back(int(origins[-1]))[:_DAYS])
        same_day, same_side, age = history.likeness(span, earlier)
        likeness = np.where(same_day, 1, np.where(same_side, _OTHER_WEEKDAY, _OTHER_SIDE))
        like = likeness * 0.5 ** (age / _HALF_LIFE)
        weights = (
            like,
            like * np.where(same_day, 1, 0.015),
            likeness * 0.5 ** (age / _RECENT_HALF_LIFE),
            same_side,
        )
        self._days = EarlierDays(
            int(span[0]), earlier.T.copy(), np.array(weights, float).transpose(2, 0, 1).copy()
        )
        kernels = np.exp(-np.arange(_BACK + 1) / _ANALOGUE_SLOTS[:, None])
        kernels /= kernels.sum(axis=1, keepdims=True)
        self._analogues = Analogues(origins - span[0], leads, kernels, _ANALOGUE_SHARPNESS)
        gaussian = np.exp(-(((span - span[:, None]) / 2) ** 2) / 2) * (abs(span - span[:, None]) <= _MARGIN)
        self._smoothing = gaussian / gaussian.sum(axis=0)
        self._ages = origins - span[:, None]
        self._kernels: dict[float, Numbers] = {}

    def cases(self, rows: Indices, last: Columns) -> _Cases:
        """Only the counts up to each row's `last` column are taken as today's."""
        then = self._then
        recent = self._recent
        found = profiles(self._past, rows, last, self._days, self._analogues)
        profile = found.means[0]
        usual = _known(profile)
        scatter = scatter_of(usual, 1.0)
        weekly, lately = _known(found.means[1:] - profile)
        bend = np.zeros_like(usual)
        bend[:, 1:-1] = _known((profile[:, :-2] + profile[:, 2:]) / 2 - profile[:, 1:-1])
        residual = _known(found.residual)
        chance = np.clip(residual, -CLIP * scatter, CLIP * scatter)
        news = residual - chance
        compared = usual * ~np.isnan(found.residual)
        usual_then = usual[:, then]
        directions = rows % 2 == np.array([[0], [1]])

        def site(values: Numbers) -> Numbers:
            """The sum over the ways of the same direction."""
            total: Numbers = (directions @ values.reshape(len(rows), -1))[rows % 2].reshape(values.shape)
            return total

        def carried(values: Numbers, slots: float) -> Numbers:
            """A recent residual, in proportion to the profile."""
            growth = (usual_then + _FEW) / (recent(compared, slots) + _FEW)
            return recent(values, slots) * np.minimum(growth, _MAX_GROWTH)

        def shared(values: Numbers, slots: float) -> Numbers:
            """The site's recent residual, likewise."""
            share = site(recent(values, slots)) / (site(recent(compared, slots)) + _FEW)
            return np.clip(share, -1, 1) * usual_then

        bend = bend[:, then]
        scatter = scatter[:, then]
        features = (
            (weekly @ self._smoothing)[:, then],
            lately[:, then],
            (lately @ self._smoothing)[:, then],
            bend / (1 + (bend / scatter) ** 2),
            bend,
            site(bend) / (site(usual_then) + _FEW) * usual_then,
            scatter - 1,
            *(found.analogues * scatter),
            *(carried(chance, slots) for slots in (0.1, 2, 6, 36)),
            *(carried(news, slots) for slots in (0.1, 2, 36)),
            *(shared(chance, slots) for slots in (3, 12)),
            shared(weekly, 3),
        )
        spread = found.spread[:, then]
        return _Cases(
            profile[:, then], scatter, spread, found.days_seen[:, then], np.stack(features, axis=-1)
        )

    def _recent(self, values: Numbers, slots: float) -> Numbers:
        """[way, 1, origin]: the exponential mean of `values` [way, column] up to each origin."""
        if slots not in self._kernels:
            kernel = np.exp(-np.abs(self._ages) / slots) * ((self._ages >= 0) & (self._ages <= _BACK))
            self._kernels[slots] = kernel / kernel.sum(axis=0)
        mean: Numbers = (values @ self._kernels[slots])[:, None]
        return mean
