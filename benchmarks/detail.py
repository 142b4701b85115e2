"""What the low level of detail saves, and what it costs in error.

    python benchmarks/detail.py simulated [--plan FLOOR.wkt] [--people N] [--blind SHARE]
    python benchmarks/detail.py quiet DATA/concourse
    python benchmarks/detail.py unseen DATA/concourse-blind DATA/concourse/tracks.csv c1 c2 c3

`simulated` runs one twin at each level on the same cameras' frames. `quiet` forecasts a recording at both
levels, and `unseen` estimates its hidden zones at both. Errors are mean absolute, in people a zone.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from forecast import HALL_FRAME, HORIZONS, WARM_UP, frames_of, show
from venue import Venue, read_floor

from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.studies.replay.inputs import InputFiles

LEVELS = ("full", "low")
RATE, CAMERAS = 2.5, 30  # Hz
LEARNING, SCORED, EVERY, AHEAD = 90, 60, 10, (10, 30, 60)  # s


def at_level(site, detail):
    settings = replace(site.settings, forecast=replace(site.settings.forecast, detail=detail))
    return replace(site, settings=settings)


def counted(site, places):
    return site.space.zones.count(*site.space.plane.from_plan(places.real, places.imag, 0))


def timed(work, *arguments):
    began = time.process_time()
    return work(*arguments), time.process_time() - began


def follow(engine, frames):
    for frame in frames:
        engine.submit(frame)
    engine.advance(frames[-1].received)


def simulated(options):
    with tempfile.TemporaryDirectory() as folder:
        floor = options.plan and read_floor(options.plan)
        venue = Venue(folder, options.people, floor=floor, cameras=CAMERAS, blind=options.blind)
    engines = {level: Engine(at_level(venue.site, level)) for level in LEVELS}
    truth, predictions, following, forecasting = {}, defaultdict(list), defaultdict(float), defaultdict(list)
    made = range(LEARNING, LEARNING + SCORED + 1, EVERY)
    for moment in venue.walk(made[-1] + AHEAD[-1], RATE):
        truth[moment.seconds] = counted(venue.site, moment.place)
        frames = list(venue.film([moment], RATE)) if moment.seconds <= made[-1] else None
        for level, engine in engines.items() if frames else ():
            following[level] += timed(follow, engine, frames)[1] * (moment.seconds > made[0])
            if moment.seconds in made:
                job = engine.forecast_job(AHEAD)
                outlook, seconds = timed(job.ensemble, 1)
                predictions[level].append([job.start, *outlook.occupancy.value])
                forecasting[level].append(seconds)
    later = np.array([[truth[now + ahead] for ahead in (0, *AHEAD)] for now in made])
    print(f"{options.people:,} people, {later.mean():.0f} a zone, {options.blind:.0%} unseen")
    print(f"detail, processor s for a second of tracks and for a forecast, error now and {AHEAD} s ahead")
    for level in LEVELS:
        errors = np.nanmean(abs(np.array(predictions[level]) - later), axis=(0, 2)).round(2)
        print(f"  {level:5} {following[level] / SCORED:.3f} {np.median(forecasting[level]):.2f}", errors)
    print("  the true count, unchanged", abs(later[:, :1] - later).mean(axis=(0, 2)).round(2))


def quiet(options):
    site, frames = load_site(options.folder / "site.yaml"), frames_of(options.folder, HALL_FRAME)
    engine, steps = Engine(site), np.round(np.array(HORIZONS) / HALL_FRAME).astype(int)
    made = np.arange(round(WARM_UP / HALL_FRAME), max(frames) - steps[-1], round(options.every / HALL_FRAME))
    truth, predictions, spent = (
        np.zeros((max(frames) + 1, len(site.zone_ids))),
        defaultdict(list),
        defaultdict(list),
    )
    for number, people in frames.items():
        show(engine, number * HALL_FRAME, people)
        truth[number] = counted(site, np.array(list(people.values())))
        for level in LEVELS if number in made else ():
            job = replace(engine.forecast_job(HORIZONS).ensemble, is_low_detail=level == "low")
            outlook, seconds = timed(job, 1)
            predictions[level].append(outlook.occupancy.value)
            spent[level].append(seconds)
    print(f"detail, processor s for each of {len(made)} forecasts, error {HORIZONS} s ahead")
    for level in LEVELS:
        errors = abs(np.array(predictions[level]) - truth[made[:, None] + steps]).mean(axis=(0, 2))
        print(f"  {level:5} {np.median(spent[level]):.3f}", errors.round(3))


def unseen(options):
    site, rows = load_site(options.folder / "site.yaml"), np.loadtxt(options.truth, delimiter=",", skiprows=1)
    zones = [site.zone_ids.index(zone) for zone in options.zones]
    observations = list(InputFiles([options.folder / "tracks.csv", options.folder / "doors.csv"], site))
    times = np.arange(WARM_UP, rows[-1, 0], 4)
    truth = [counted(site, rows[abs(rows[:, 0] - now) < 0.01, 2:] @ [1, 1j])[zones] for now in times]
    print("detail, processor s in all, error in the unseen zones")
    for level in LEVELS:
        engine, counts, began = Engine(at_level(site, level)), [], time.process_time()
        for observation in observations:
            engine.submit(observation)
        for now in times:
            engine.advance(int(now) * SECOND)
            counts.append(engine.snapshot().occupancy.value[zones])
        print(f"  {level:5} {time.process_time() - began:.1f} {abs(np.array(counts) - truth).mean():.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    parts = {part: commands.add_parser(part.__name__) for part in (simulated, quiet, unseen)}
    for part, command in parts.items():
        command.set_defaults(run=part)
    parts[simulated].add_argument("--plan", type=Path, help="by default a hall with pillars")
    parts[simulated].add_argument("--people", type=int, default=3000)
    parts[simulated].add_argument("--blind", type=float, default=0.3, help="the share that no camera sees")
    parts[quiet].add_argument("folder", type=Path)
    parts[quiet].add_argument("--every", type=float, default=12.0, help="seconds between two forecasts")
    parts[unseen].add_argument("folder", type=Path)
    parts[unseen].add_argument("truth", type=Path)
    parts[unseen].add_argument("zones", nargs="+")
    arguments = parser.parse_args()
    arguments.run(arguments)
