"""A site's levers as ladders: for each group of places, what can be done there, from weak to strong."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.twin.advice.trials import Trials
from crowdtwin.twin.advice.ways import Ways
from crowdtwin.twin.site.schema import SiteFile
from crowdtwin.twin.site.settings.levers import Lever, MeasureKind
from crowdtwin.twin.state.measures import Intervention

# All chosen.
_DECADE = (1, 1.2, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9)  # of rates that staff can keep
_RATES = np.unique(np.outer(10.0 ** np.arange(5), _DECADE).round())  # people a minute
_METERED = (0.15, 2.5)  # of the usual flow; the higher rates let a queue through without a surge
_DIVERTED = (0.25, 0.5, 0.75, 1.0)  # shares of the most
_DESK_COUNTS = 5  # that are tried, at most
_DEFAULT_PLACES = 5  # groups of doors that are assumed to be levers


class Rung(NamedTuple):
    lever: Lever
    setting: tuple[Intervention, ...]  # one for each of its places


@dataclass(frozen=True, eq=False)
class Ladder:
    """Holding a door is the strongest way of metering it, so those two levers share a ladder."""

    rungs: tuple[Rung, ...]
    usual: float  # people a minute through its places, with no new measure

    @property
    def places(self) -> tuple[str, ...]:
        return self.rungs[0].lever.places

    def near(self, share: float) -> int:
        """The rung that lets about `share` of the usual flow through; for other kinds, the strongest."""
        misses = [abs(_rate(rung.setting) - share * self.usual) for rung in self.rungs]
        return len(misses) - 1 - int(np.argmin(misses[::-1]))

    def like(self, setting: Sequence[Intervention]) -> int | None:
        """The rung that is nearest to some measures of one kind, if it has that kind."""
        first = setting[0]
        misses = {
            index: abs(_amount(rung.setting) - _amount(setting))
            for index, rung in enumerate(self.rungs)
            if (rung.lever.kind, rung.lever.direction, rung.lever.to)
            == (first.kind, first.direction, first.to)
        }
        return min(misses, key=misses.__getitem__, default=None)


def ladders(settings: SiteFile, trials: Trials, ways: Ways, staffed: Mapping[str, int]) -> list[Ladder]:
    """The site's levers, or those that are assumed. `staffed` has the desks of each service point now."""
    levers = list(_assumed(settings, trials, ways) if settings.levers is None else settings.levers)
    rungs: dict[object, list[Rung]] = {}
    usual: dict[object, float] = {}
    for lever in levers:
        flows = np.array(
            [_per_minute(trials, ways.links_of(place, lever.direction)) for place in lever.places]
        )
        kind = MeasureKind.METER if lever.kind == MeasureKind.HOLD else lever.kind
        key = kind, frozenset(lever.places), lever.direction, lever.to
        usual[key] = float(flows.sum())
        rungs.setdefault(key, []).extend(Rung(lever, one) for one in _settings(lever, flows, staffed))
    return [
        Ladder(tuple(sorted(own, key=lambda rung: -_rate(rung.setting))), usual[key])
        for key, own in rungs.items()
        if own
    ]


def _settings(lever: Lever, flows: Numbers, staffed: Mapping[str, int]) -> list[tuple[Intervention, ...]]:
    """From the weakest to the strongest."""
    plain = [Intervention(kind=lever.kind, at=place, direction=lever.direction) for place in lever.places]
    match lever.kind:
        case MeasureKind.METER:
            return [
                tuple(replace(one, per_minute=rate) for one, rate in zip(plain, split, strict=True))
                for split in _splits(lever, flows + 1e-9)
            ]
        case MeasureKind.DIVERT:
            shares = (round(part * (lever.share or 1), 2) for part in _DIVERTED)
            return [tuple(replace(one, share=share, to=lever.to) for one in plain) for share in shares]
        case MeasureKind.DESKS:
            fewest = max(staffed[place] for place in lever.places) + 1
            counts = np.unique(np.linspace(fewest, lever.desks or 0, _DESK_COUNTS).round().astype(int))
            more = counts.tolist() if fewest <= (lever.desks or 0) else []
            return [tuple(replace(one, desks=desks) for one in plain) for desks in more]
    return [tuple(plain)]


def _splits(lever: Lever, flows: Numbers) -> list[tuple[int, ...]]:
    """A meter's rates at each of its doors, which share a total as they do the flow."""
    low, high = np.multiply(_METERED, flows.sum())
    totals = lever.rates or _RATES[(low <= _RATES) & (high >= _RATES)].tolist()
    parts = (np.maximum(total * flows / flows.sum(), 1).tolist() for total in sorted(totals, reverse=True))
    is_exact = bool(lever.rates) or len(flows) == 1
    rounded = (tuple(round(r) if is_exact or r < 20 else 5 * round(r / 5) for r in split) for split in parts)
    return list(dict.fromkeys(rounded))


def _per_minute(trials: Trials, links: Sequence[int] | np.ndarray) -> float:
    run = trials.baseline.run
    return float(run.passed[-1, links].sum() / run.times[-1] * 60)


def _assumed(settings: SiteFile, trials: Trials, ways: Ways) -> Iterator[Lever]:
    is_used = trials.baseline.run.passed[-1] >= 1
    for doors, direction in islice(ways.leading_to(trials.zone, is_used), _DEFAULT_PLACES):
        for kind in (MeasureKind.METER, MeasureKind.HOLD):
            free = tuple(door for door in doors if not any(one.forbids(kind, door) for one in settings.never))
            if free:
                yield Lever(kind=kind, at=free, direction=direction)


def _rate(setting: Sequence[Intervention]) -> float:
    return sum(one.per_minute or 0 for one in setting)


def _amount(setting: Sequence[Intervention]) -> float:
    return _rate(setting) + sum((one.desks or 0) + (one.share or 0) for one in setting)
