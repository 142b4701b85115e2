"""How well "occupied within" is calibrated: python benchmarks/presence.py SITE FILE FIRST_DAY LAST_DAY

Days count from the file's first row. The chance is scored every 10 minutes, at the moments when a zone is
empty, against the twin's own count at each minute of the window.
"""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from crowdtwin.ingest.times import DAY, MINUTE
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.forecast.presence import SOMEONE
from crowdtwin.twin.service.outlook.presence import PresenceSwitch
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.studies.replay.runner import ReplayListener, ReplayRunner

RENEWAL = 10  # minutes
EDGES = (0, 0.02, 0.1, 0.3, 0.5, 0.7, 1.01)


class Minutes(ReplayListener):
    """The counts, chances and states of each minute."""

    def __init__(self, site: Site, first: int) -> None:
        self._first = first
        self._windows = site.settings.building_control.windows[:1]
        self._switch = PresenceSwitch(site)
        self.rows: list[np.ndarray] = []

    def stops(self, latest_input: int, end: int) -> range:
        return range(-(-max(latest_input, self._first) // MINUTE) * MINUTE, end + 1, MINUTE)

    def on_stop(self, engine: Engine) -> None:
        if len(self.rows) % RENEWAL == 0:
            self._model = engine.past_and_schedule().presence_model(self._windows, self._switch.wholes)
            engine.submit(engine.forecast_job(self._windows).run())
            engine.advance(engine.now)
        snapshot = engine.snapshot()
        presence = self._switch.update(snapshot, self._model)
        self.rows.append(np.array([snapshot.occupancy.value, presence.chance[0], presence.is_on[0]]))


def main(site_file: str, file: str, first_day: str, last_day: str) -> None:
    site = load_site(Path(site_file))
    runner = ReplayRunner(site, [Path(file)])
    minutes = Minutes(site, runner.inputs.first + int(first_day) * DAY)
    runner.play(minutes, until=runner.inputs.first + int(last_day) * DAY)
    counts, chance, is_on = np.moveaxis(minutes.rows, 1, 0)
    window = round(site.settings.building_control.windows[0] / 60)
    highest = sliding_window_view(counts, window + 1, axis=0).max(axis=-1)[::RENEWAL]
    at = np.arange(len(highest)) * RENEWAL
    is_empty = (counts[at] < SOMEONE) & np.isfinite(highest)
    is_scored = is_empty & np.isfinite(chance[at])
    said = chance[at][is_scored]
    came = highest[is_scored] >= SOMEONE
    print(f"{is_empty.sum()} empty moments, of which {len(said)} have a chance.")
    print(f"Brier score {np.mean((said - came) ** 2):.4f}; of the best constant, {came.var():.4f}.")
    for low, high in pairwise(EDGES):
        if (here := (low <= said) & (said < high)).any():
            print(f"from {low}: {here.sum()}, said {said[here].mean():.2f}, came {came[here].mean():.2f}")
    days = np.isfinite(counts).sum() * MINUTE / DAY
    is_used = counts >= SOMEONE
    starts = np.diff(is_used * 1, axis=0) > 0
    print(f"On ahead of {is_on[:-1][starts].mean():.0%} of {starts.sum()} arrivals in an empty zone.")
    print(f"On for {is_on[counts < SOMEONE].mean():.0%} of the empty time.")
    turns = (np.diff(is_on, axis=0) > 0).sum()
    print(f"Turns on {turns / days:.1f} times a day; the count itself {starts.sum() / days:.1f}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
