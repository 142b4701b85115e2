"""Accuracy on sites with counters alone: `python benchmarks/counters.py DATA [MEASURE...]`.

DATA holds the folders `lecture-halls`, `room-counter`, `institute` and `gym`, each a site with its counts.
Forecasts are made every 50 minutes, so that they fall on every part of the hour. Errors are absolute.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import harness  # noqa: F401  (puts the tests' support on the path)
import numpy as np
from support.counters import Building

from crowdtwin.ingest.observations import ZoneLevels
from crowdtwin.ingest.tables import read_recording
from crowdtwin.ingest.times import DAY, HOUR, MINUTE, NEVER, SECOND
from crowdtwin.twin.engine.schedule_file import load_schedule
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.situation import Situation

STEP = 10 * MINUTE
EVERY = 5  # steps between forecasts
WEEK = 7 * DAY // STEP
HORIZONS = np.array([30 * MINUTE, HOUR, 3 * HOUR, DAY])


class Run:
    """A zone layer's own counts at every step, and its forecasts of them."""

    def __init__(self, site, observations, *, start=-NEVER, forecast_from=-NEVER, end=NEVER) -> None:
        observations = [each for each in observations if start <= each.time <= end]
        times = np.arange(observations[0].time // STEP + 1, observations[-1].time // STEP + 1) * STEP
        entries = load_schedule(site, int(times[0]), int(times[-1])).entries
        situation = Situation(schedule=tuple(sorted(entries, key=lambda entry: entry.start)))
        building = Building(None, site=site)
        layer = building.layer
        waiting = observations[::-1]
        people = []
        self.outlooks = {}
        building.tell(observations[0].time / SECOND, schedule=situation.schedule)
        self.doors = [door.id for door in site.doors]
        self.passed = np.zeros((len(times), len(self.doors), 2))  # since the start
        for step, now in enumerate(times.tolist()):
            while waiting and waiting[-1].time <= now:
                building.feed(counts := waiting.pop())
                for row, door in enumerate(getattr(counts, "doors", ())):
                    self.passed[step, self.doors.index(door)] += counts.entered[row], counts.left[row]
            building.wait(now / SECOND)
            layer.tick(now)
            people.append(layer.occupancy(now).value)
            if now >= forecast_from and now // STEP % EVERY == 0:
                self.outlooks[step] = building.forecaster.forecast_task(
                    now, situation, tuple(HORIZONS / SECOND)
                )(1)
        self.people, self.passed, self.times = np.array(people), self.passed.cumsum(axis=0), times

    def occupancy(self, horizon: int) -> np.ndarray:
        """[truth or forecast or low or high or now or last week, case]"""
        lead, cases = HORIZONS[horizon] // STEP, []
        for step, outlook in self.outlooks.items():
            if step + lead < len(self.times):
                ahead, week_ago = outlook.occupancy, self.people[max(step + lead - WEEK, 0)]
                guess = ahead.value[horizon], ahead.low[horizon], ahead.high[horizon]
                cases.append([self.people[step + lead], *guess, self.people[step], week_ago])
        return known(np.hstack(cases))

    def flows(self, horizon: int) -> np.ndarray:
        """The same of the people through doors, with the span just past for `now`."""
        lead, cases = HORIZONS[horizon] // STEP, []
        for step, outlook in self.outlooks.items():
            if step + lead < len(self.times) and self.times[step] % (30 * MINUTE) == 0:
                for door, ahead in outlook.flows.items():
                    passed = self.passed[:, self.doors.index(door)]
                    truth, *past = (passed[at + lead] - passed[at] for at in (step, step - lead, step - WEEK))
                    cases.append(
                        [truth, ahead.value[horizon], ahead.low[horizon], ahead.high[horizon], *past]
                    )
        return known(np.hstack(cases))


def known(cases: np.ndarray) -> np.ndarray:
    return cases[:, ~np.isnan(cases).any(axis=0)]


def scores(cases: np.ndarray, *, week: bool = True) -> str:
    truth, value, low, high, now, week_ago = cases
    error, inside = np.abs(value - truth).mean(), ((low <= truth) & (truth <= high))[truth > 0].mean()
    against_week = f", {error / np.abs(week_ago - truth).mean():.2f} of last week's" if week else ""
    against_now = f"{error / np.abs(now - truth).mean():.2f} of persistence's"
    return f"error {error:.2f}, {against_now}{against_week}; {inside:.0%} in the band when not zero"


def load(folder: Path, name: str):
    site = load_site(folder / "site.yaml")
    return site, list(read_recording(folder / name, site.timezone))


def totals(data: Path) -> Iterator[str]:
    """Occupancy against true head counts."""
    for name in ("lecture-halls", "room-counter"):
        (site, counts), truths = load(data / name, "doors.csv"), load(data / name, "truth.csv")[1]
        building = Building(None, site=site)
        cases = []
        for item in sorted([*counts, *truths], key=lambda each: each.time):
            if isinstance(item, ZoneLevels):
                building.wait(item.time / SECOND)
                now = building.figures
                zones = [*map(site.zone_ids.index, item.zones)]
                cases.append([item.counts, now.value[zones], now.low[zones], now.high[zones]])
            else:
                building.feed(item)
        truth, value, low, high = known(cases := np.hstack(cases))
        inside = ((low <= truth) & (truth <= high))[truth > 0].mean()
        yield (
            f"{name}: error {np.abs(value - truth).mean():.2f}; {inside:.0%} in the band when "
            f"not zero; {cases.shape[1] - len(truth)} of {cases.shape[1]} unknown"
        )


def doors(data: Path) -> Iterator[str]:
    """From door counts alone, after two weeks; on the lecture halls also with their timetable."""
    halls, crossings = load(data / "lecture-halls", "doors.csv")
    timetabled = replace(halls, settings=replace(halls.settings, schedule="schedule.csv"))
    sites = {
        "lecture halls": (halls, crossings),
        "lecture halls with schedule": (timetabled, crossings),
        "institute": load(data / "institute", "doors.csv"),
    }
    for name, (site, counts) in sites.items():
        run = Run(site, counts, forecast_from=counts[0].time + 14 * DAY)
        for horizon, ahead in enumerate(HORIZONS // MINUTE):
            if name != "institute":  # one door of eight does not give its occupancy
                yield f"{name}, people in {ahead} min: {scores(run.occupancy(horizon))}"
            yield f"{name}, flow over {ahead} min: {scores(run.flows(horizon))}"


def learning(data: Path) -> Iterator[str]:
    """The same eight days of the gym's year, forecast by twins of different ages."""
    site, levels = load(data / "gym", "levels.csv")
    days = [levels[0].time + day * DAY for day in range(45, 365, 43)]  # 43: each on another weekday
    for age in (0, 1, 7, 28):
        runs = [Run(site, levels, start=d - age * DAY, forecast_from=d, end=d + 2 * DAY) for d in days]
        for run, day in zip(runs, days, strict=True):
            run.outlooks = {step: each for step, each in run.outlooks.items() if run.times[step] < day + DAY}
        for horizon, ahead in enumerate(HORIZONS // MINUTE):
            cases = np.hstack([run.occupancy(horizon) for run in runs])
            yield f"gym after {age} days, people in {ahead} min: {scores(cases, week=False)}"


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (totals, doors, learning)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("measures", nargs="*", default=measures, help=" ".join(measures))
    options = parser.parse_args()
    for chosen in options.measures:
        for line in measures[chosen](options.data):
            print(line, flush=True)
