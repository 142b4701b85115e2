"""Forecast skill and false alerts at the simulated station, on weekdays with no incident.

    python benchmarks/station.py --hours 72 --settings 0.5 2 10

One twin runs for each setting of `false_alerts_per_day`, and one more without the timetable. They start
knowing nothing. The simulated observations are cached, so a second run costs only the twins' time.
Ctrl-C ends a run early, with the figures so far.
"""

import argparse
import gzip
import hashlib
import pickle
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from crowdtwin import sim
from crowdtwin.detectors.findings import Kind
from crowdtwin.ingest.times import DAY, HOUR, MINUTE, SECOND, to_datetime
from crowdtwin.sim.jit import cache_folder
from crowdtwin.twin import scenarios
from crowdtwin.twin.alerts.events import AlertEvent, AlertState
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.scenarios.station import Station, StationFrame
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.situation import Action, Schedule

MONDAY = 4 * DAY  # the first since the epoch
HORIZONS = (60, 120, 300, 900)  # s
MOVING_MEAN = 15 * MINUTE
TRUTH_EVERY = 4 * SECOND  # a whole number of frames at each rate
NOT_OF_THE_CROWD = {Kind.CAPACITY, Kind.SENSOR}


class Twin:
    def __init__(self, site: Site, told: list[Action], *, setting: float, timetable: bool) -> None:
        detectors = replace(site.settings.detectors, false_alerts_per_day=setting)
        self.engine = Engine(replace(site, settings=replace(site.settings, detectors=detectors)))
        self.setting, self.timetable = setting, "with" if timetable else "without"
        self.alerts: list[AlertEvent] = []
        self.forecasts: list[Forecast] = []
        for action in told:
            if timetable or not isinstance(action, Schedule):
                self.engine.submit(action)

    def hear(self, moment: StationFrame) -> None:
        for observation in moment.observations:
            self.engine.submit(observation)
        self.alerts += [event for event in self.engine.advance(moment.time) if event.state is AlertState.OPEN]

    def forecast(self) -> None:
        self.forecasts.append(self.engine.forecast_job(HORIZONS).run())
        self.engine.submit(self.forecasts[-1])


def cache_path(options: object) -> Path:
    """A name that holds for as long as the options and the sources of the simulation stay the same."""
    sources = [path for package in (sim, scenarios) for path in Path(package.__path__[0]).rglob("*.*")]
    contents = b"".join(path.read_bytes() for path in sorted(sources) if path.suffix != ".pyc")
    return cache_folder() / f"station-{hashlib.sha256(contents + repr(options).encode()).hexdigest()[:16]}"


def recorded(station: Station, end: int, options: object) -> Iterator[StationFrame]:
    """The station's run, from the cache if it is there."""
    path = cache_path(options)
    if path.exists():
        with gzip.open(path) as file:
            while file.peek(1):
                yield pickle.load(file)
        return
    with gzip.open(path.with_suffix(".draft"), "wb", compresslevel=1) as file:
        for moment in station.run(end):
            pickle.dump(moment, file)
            yield moment
    path.with_suffix(".draft").replace(path)


def print_skill(twins: list[Twin], truth: dict[int, np.ndarray], since: int) -> None:
    print("\nMean absolute error: persistence's in people, and the others as a share of it")
    print("timetable  ahead  zones       forecasts  unknown  persistence  twin  moving mean  in band", end="")
    print("  bias  agents   flow rhythms")
    for twin in twins:
        each = [(zone, [index]) for index, zone in enumerate(twin.engine.site.zone_ids)]
        for index, horizon in enumerate(HORIZONS):
            made = [f for f in twin.forecasts if f.time >= since and f.time + horizon * SECOND in truth]
            for name, zones in (("all", slice(None)), *each) if made else ():
                table = np.array([guesses(forecast, index, truth) for forecast in made])[..., zones]
                if not np.isfinite(table).all(axis=1).any():  # a zone that only counters see
                    continue
                print(f"{twin.timetable:9} {horizon:4} s  {name:11} {len(made):9} {scores(table)}")


def guesses(forecast: Forecast, index: int, truth: dict[int, np.ndarray]) -> list[np.ndarray]:
    """What came, and what each method foresaw. The simple methods are given the true counts."""
    now, ahead = forecast.time, forecast.occupancy
    mean = np.mean([counts for when, counts in truth.items() if now - MOVING_MEAN < when <= now], axis=0)
    actual = truth[now + HORIZONS[index] * SECOND]
    band = ahead.value[index], ahead.low[index], ahead.high[index]
    return [actual, truth[now], mean, *band, *forecast.by_layer[:, index]]


def scores(table: np.ndarray) -> str:
    """Of [forecast, guess, zone]. Where the twin said "unknown", no method is scored."""
    known = np.isfinite(table).all(axis=1)
    actual, still, mean, value, low, high, *parts = (
        table[:, guess][known] for guess in range(table.shape[1])
    )
    base, simple, ours = (np.abs(guess - actual).mean() for guess in (still, mean, value))
    inside = ((low <= actual) & (actual <= high)).mean()
    alone = " ".join(f"{np.abs(part - actual).mean() / base:6.2f}" for part in parts)
    errors = f"{base:12.1f} {ours / base:5.2f} {simple / base:12.2f}"
    return f"{1 - known.mean():8.0%} {errors} {inside:8.0%} {value.sum() / actual.sum() - 1:+5.0%} {alone}"


def print_alerts(twins: list[Twin], days: float) -> None:
    print("\nsetting  timetable  crowd alerts  expected   a day  all alerts by kind")
    for twin in twins:
        crowd = sum(alert.kind not in NOT_OF_THE_CROWD for alert in twin.alerts)
        kinds = dict(Counter(str(alert.kind) for alert in twin.alerts))
        expected = twin.setting * days
        print(
            f"{twin.setting:7g}  {twin.timetable:9} {crowd:13} {expected:9.1f} {crowd / days:7.1f}  {kinds}"
        )
    for twin in twins:
        for alert in twin.alerts:
            when = f"{twin.setting:g} {twin.timetable} {to_datetime(alert.time):%a %H:%M:%S}"
            print(f"{when} {alert.kind} at {alert.x}, {alert.y}: {alert.message}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--hours", type=float, default=3, help="to simulate")
    parser.add_argument("--from-hour", type=int, default=6, help="of the first day")
    parser.add_argument("--learn", type=float, default=0.5, help="hours before forecasts are scored")
    parser.add_argument("--settings", type=float, nargs="+", default=[2], help="false alerts a day")
    parser.add_argument("--forecast-every", type=int, default=2, help="minutes; 0 measures alerts alone")
    parser.add_argument("--frame-rate", type=float, choices=(1, 1.25, 2.5, 5), default=1.25)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    start = MONDAY + args.from_hour * HOUR
    end = start + round(args.hours * HOUR)
    station = Station(start=start, seed=args.seed, frame_rate=args.frame_rate)
    told = station.told(end + HOUR)
    twins = [Twin(station.site, told, setting=setting, timetable=True) for setting in args.settings]
    if args.forecast_every:
        twins.append(Twin(station.site, told, setting=args.settings[0], timetable=False))
    forecasters = [twins[0], twins[-1]] if args.forecast_every else []

    truth = {}
    with suppress(KeyboardInterrupt):
        for moment in recorded(station, end, (start, end, args.seed, args.frame_rate)):
            for twin in twins:
                twin.hear(moment)
            if moment.time % TRUTH_EVERY == 0:
                truth[moment.time] = moment.occupancy
            for twin in forecasters:
                if moment.time % (args.forecast_every * MINUTE) == 0:
                    twin.forecast()

    span = max(truth) - start
    print(f"{span / MINUTE:.0f} min from {args.from_hour}:00 in {time.process_time():.0f} processor-seconds")
    if forecasters:
        print_skill(forecasters, truth, start + round(args.learn * HOUR))
    print_alerts(twins, span / DAY)


if __name__ == "__main__":
    main()
