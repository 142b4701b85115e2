"""Load shedding: when the engine lags its input, skip forecasts first, and then stale frames."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from crowdtwin.ingest.observations import (
    DeviceReport,
    Observation,
    Rejection,
    TrackFrame,
    VelocityField,
    rows_in,
)
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.twin.engine.engine import Input

log = logging.getLogger(__name__)

# Chosen values.
BEHIND = SECOND // 2  # input that takes longer to be worked in thins the forecasts
STALE = SECOND  # a frame that has waited longer gives way to a newer one
_RECOVERY_TIME = 10 * SECOND  # without either, before the overload counts as over
_SAMPLE = 16  # ids by which two frames are taken to show the same people

_OVERLOADED = "the twin was overloaded, and went on to a newer frame"

Thinning = Literal["forecasts", "frames"]
_NOTICES: dict[Thinning | None, str] = {
    None: "The twin has caught up with its input.",
    "forecasts": "The twin is behind its input, so it forecasts less often.",
    "frames": "The twin is overloaded, so it skips stale track frames and forecasts less often. "
    "Counts and alerts are kept.",
}


@dataclass(frozen=True, kw_only=True)
class Load:
    """The engine's work. Totals run from the twin's start."""

    thinning: Thinning | None = None
    notice: str | None = None  # the same, as a sentence
    lag: float = 0.0  # s from the arrival of the latest batch's first input until all of it was worked in
    steps: int = 0  # batches
    step_seconds: float = 0.0
    rows: int = 0
    dropped_frames: int = 0
    skipped_forecasts: int = 0


class LoadShedder:
    """Measures the lag and drops stale frames. The engine's thread calls `admit` and `done`."""

    def __init__(self, site_name: str) -> None:
        self._load = Load()
        self._site_name = site_name
        self.skipped_forecasts = 0  # counted by the forecasts' own thread
        self._behind_at = -NEVER
        self._dropped_at = -NEVER
        self._oldest = -NEVER
        self._was_late = False

    @property
    def load(self) -> Load:
        return replace(self._load, skipped_forecasts=self.skipped_forecasts)

    def admit(self, items: Sequence[Input], now: int) -> Sequence[Input]:
        """The batch, with a rejection in place of each stale frame that a later one in it makes up for."""
        self._began = now
        self._oldest = min((item.received for item in items if isinstance(item, Observation)), default=now)
        kept = _without_stale_frames(items, now) if now - self._oldest > STALE else items
        if dropped := sum(one is not given for one, given in zip(kept, items, strict=True)):
            self._dropped_at = now
            self._load = replace(self._load, dropped_frames=self._load.dropped_frames + dropped)
        return kept

    def done(self, items: Sequence[Input], now: int) -> None:
        """The admitted batch has been worked in."""
        is_late = now - self._oldest > BEHIND
        if is_late and self._was_late:  # a single late batch is no overload
            self._behind_at = now
        self._was_late = is_late
        load = self._load
        thinning = self._thinning(now)
        if thinning != load.thinning:
            log.warning("%s: %s", self._site_name, _NOTICES[thinning])
        self._load = replace(
            load,
            thinning=thinning,
            notice=thinning and _NOTICES[thinning],
            lag=(now - self._oldest) / SECOND,
            steps=load.steps + 1,
            step_seconds=load.step_seconds + (now - self._began) / SECOND,
            rows=load.rows + sum(map(rows_in, items)),
        )

    def _thinning(self, now: int) -> Thinning | None:
        if now - self._dropped_at < _RECOVERY_TIME:
            return "frames"
        return "forecasts" if now - self._behind_at < _RECOVERY_TIME else None


def is_frame(item: Input) -> bool:
    if isinstance(item, DeviceReport):
        return bool(item.sightings) and not (item.crossings or item.levels or item.changes or item.statuses)
    return isinstance(item, TrackFrame | VelocityField)


def _without_stale_frames(items: Sequence[Input], now: int) -> list[Input]:
    later_ids: defaultdict[str, set[str]] = defaultdict(set)
    later_views: set[str] = set()  # sources whose every frame shows the whole view
    kept: list[Input] = []
    for item in reversed(items):
        is_shown_later = False
        if isinstance(item, TrackFrame):
            # Some sensors send each person alone, so a later frame counts only if it shows the same people.
            sample = item.ids[:: len(item.ids) // _SAMPLE + 1].tolist()
            is_shown_later = 2 * len(later_ids[item.source].intersection(sample)) > len(sample)
            if not (is_shown_later and now - item.received > STALE):
                later_ids[item.source].update(item.ids.tolist())
        elif isinstance(item, Observation) and is_frame(item):
            is_shown_later = item.source in later_views
            later_views.add(item.source)
        if isinstance(item, Observation) and is_shown_later and now - item.received > STALE:
            kept.append(Rejection(source=item.source, place="frame", cause=_OVERLOADED, rows=rows_in(item)))
        else:
            kept.append(item)
    return kept[::-1]
