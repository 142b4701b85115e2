"""The state that only the dashboard's plan draws: force fields, coverage and dwell times."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.detectors.findings import SiteFields


@dataclass(frozen=True, kw_only=True, eq=False)
class CoverageState:
    """What the tracking sources see. It is the same object until that changes."""

    owners: tuple[str | None, ...]  # the source of each drawn area; None until one has shown itself there
    live: frozenset[str]
    # [row, column] of the plane's square metres: what sources without a drawn area have had tracks in.
    live_cells: NDArray[np.bool_]
    lost_cells: NDArray[np.bool_]  # those that only silent sources have

    @property
    def has_blind_spot(self) -> bool:
        return bool(set(self.owners) - self.live - {None}) or bool(self.lost_cells.any())


@dataclass(frozen=True)
class DwellTimes:
    """How long people have kept to one spot, in ascending order of `key`."""

    key: NDArray[np.int64]
    since: Numbers  # s since the epoch


@dataclass(frozen=True, kw_only=True)
class PlanView:
    """References to arrays that nobody writes to, so it costs nothing until it is read."""

    fields: SiteFields | None
    in_view: CoverageState
    stays: DwellTimes
