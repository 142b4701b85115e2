"""The skill of forecasts from tracks, what each part adds to it, and the time that a what-if takes.

    python benchmarks/forecast.py DATA [zones] [paths] [what-if]

DATA has a folder for each recording, with its site.yaml and a tracks.csv of time,id,x,y in numbers.
"""

import argparse
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.signal import lfilter
from scipy.spatial.distance import pdist

from crowdtwin.ingest.observations import TrackFrame
from crowdtwin.ingest.times import microseconds
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.dynamics import available_threads
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.forecast.agents.arrivals import AHEAD
from crowdtwin.twin.forecast.agents.neighbour_index import build_index
from crowdtwin.twin.forecast.agents.site_model import SiteModel
from crowdtwin.twin.forecast.what_if import Surge, WhatIf
from crowdtwin.twin.site.reader import load_site

HALL, HALL_FRAME, WARM_UP = "concourse", 0.8, 1200  # s
HORIZONS = (4.8, 9.6, 20.0, 60.0)
STREETS, STREET_FRAME, SEEN, PREDICTED = ("eth", "zara1", "zara2", "univ1"), 0.4, 8, 12  # frames
CROWD = 500


def frames_of(folder, interval):
    """By frame number, each id's position as x + iy."""
    frames = defaultdict(dict)
    for seconds, id, x, y in np.loadtxt(folder / "tracks.csv", delimiter=",", skiprows=1).tolist():
        frames[round(seconds / interval)][f"{id:.0f}"] = complex(x, y)
    return dict(sorted(frames.items()))


def show(engine, seconds, people):
    now, points = microseconds(seconds), np.array(list(people.values()))
    ids = np.array(list(people))
    engine.submit(TrackFrame(source="camera", time=now, received=now, ids=ids, x=points.real, y=points.imag))
    engine.advance(now)


def without_routes(job):
    return replace(job, neighbours=build_index(job.neighbours.samples[:0], job.site_model.space.plane))


def ablations(job, forceless):
    steady = [replace(stream, arrived=stream.arrived[-1] * AHEAD / AHEAD[-1]) for stream in job.streams]
    return {
        "all parts": job,
        "no forces between people": replace(job, site_model=forceless),
        "no learned routes": without_routes(job),
        "arrivals at their mean rate": replace(job, streams=steady),
        "no arrivals": replace(job, streams=[]),
    }


def zones(options):
    site, frames = load_site(options.data / HALL / "site.yaml"), frames_of(options.data / HALL, HALL_FRAME)
    engine, space, forceless, predictions = Engine(site), site.space, None, defaultdict(list)
    no_forces = replace(site.settings.model, repulsion=0, keep_right=0, yielding=0, time_gap=0)
    steps = np.round(np.array(HORIZONS) / HALL_FRAME).astype(int)
    made = np.arange(round(WARM_UP / HALL_FRAME), max(frames) - steps[-1], round(options.every / HALL_FRAME))
    truth = np.zeros((max(frames) + 1, len(site.zone_ids)))
    for number, people in frames.items():
        show(engine, number * HALL_FRAME, people)
        points = np.array(list(people.values()))
        truth[number] = space.zones.count(*space.plane.from_plan(points.real, points.imag, 0))
        if number in made:
            job = engine.forecast_job(HORIZONS).ensemble
            forceless = forceless or SiteModel(space.with_model(no_forces), job.site_model.origins)
            for name, variant in ablations(job, forceless).items():
                predictions[name].append(variant(1).occupancy.value)
    fading = [1, 2 / (900 / HALL_FRAME + 1) - 1]
    mean = lfilter([1], fading, truth, axis=0) / lfilter([1], fading, np.ones((len(truth), 1)), axis=0)
    later = truth[made[:, None] + steps]
    unchanged = abs(truth[made, None] - later).mean(axis=(0, 2))
    print(
        f"zone error / persistence at {HORIZONS} s, {len(made)} forecasts; persistence: {unchanged.round(2)}"
    )
    for name, predicted in {**predictions, "15-minute moving mean": mean[made, None]}.items():
        print(f"  {name:30}", (abs(np.array(predicted) - later).mean(axis=(0, 2)) / unchanged).round(3))


def street_errors(folder):
    """By method, the misses [horizon, person], and the share of paths that end within 0.2 m of another."""
    engine, frames = Engine(load_site(folder / "site.yaml")), frames_of(folder, STREET_FRAME)
    ahead, misses, touching = np.arange(1, PREDICTED + 1), defaultdict(list), defaultdict(int)
    for number, people in frames.items():
        show(engine, number * STREET_FRAME, people)
        around = [frames.get(number + offset, {}) for offset in range(1 - SEEN, PREDICTED + 1)]
        if not (ids := [id for id in people if all(id in frame for frame in around)]):
            continue
        walked = np.array([[frame[id] for id in ids] for frame in around[SEEN - 2 :]])
        predictions = {"constant velocity": walked[1] + (walked[1] - walked[0]) * ahead[:, None]}
        job = engine.forecast_job((ahead * STREET_FRAME).tolist(), paths=True).ensemble
        for name, variant in (("all parts", job), ("no learned routes", without_routes(job))):
            found = variant.paths()
            predictions[name] = (found.x + 1j * found.y)[:, [found.ids.tolist().index(id) for id in ids]]
        for name, predicted in predictions.items():
            misses[name].append(abs(predicted - walked[2:]))
            touching[name] += 2 * (pdist(np.c_[predicted[-1].real, predicted[-1].imag]) < 0.2).sum()
    return {
        name: (miss := np.hstack(parts), touching[name] / miss.shape[1]) for name, parts in misses.items()
    }


def paths(options):
    scores = defaultdict(list)
    for street in STREETS:
        for name, (misses, touching) in street_errors(options.data / street).items():
            scores[name].append((misses.mean(), misses[-1].mean(), 100 * touching))
    print(f"mean and final miss in m on {', '.join(STREETS)} and their mean; % of near-collisions")
    for name, rows in scores.items():
        mean = np.mean(rows, axis=0)
        print(f"  {name:20}", *(f"{ade:.3f}/{fde:.3f}" for ade, fde, _ in (*rows, mean)), f"{mean[2]:.2f}")


def what_if(options):
    """The hall learns for five minutes, and is then filled by laying other frames over the present one."""
    site, frames = load_site(options.data / HALL / "site.yaml"), frames_of(options.data / HALL, HALL_FRAME)
    engine, last = Engine(site), round(300 / HALL_FRAME)
    for number in range(last):
        show(engine, number * HALL_FRAME, frames[number])
    engine = Engine(site, engine.memory())
    for number in range(last, last + 5):
        laid = [(f"{id}+{n}", xy) for n in range(12) for id, xy in frames[number + 250 * n].items()]
        show(engine, number * HALL_FRAME, dict(laid[:CROWD]))
    door = site.doors[0].id
    print(f"what-if and unchanged forecast, {CROWD} people, 300 s ahead, {available_threads()} threads")
    for name, edits in {
        "shut a door": WhatIf(doors={door: Passage.CLOSED}),
        "surge of 500": WhatIf(surges=(Surge(door=door, people=500),)),
        "evacuate": WhatIf(evacuate=True),
    }.items():
        for _ in range(2):  # the first loads the kernels
            began = time.perf_counter(), time.process_time()
            engine.what_if_job(edits).run(available_threads())
        wall, processor = time.perf_counter() - began[0], time.process_time() - began[1]
        print(f"  {name:14} {wall:.2f} s ({processor:.2f} s of processor)")


if __name__ == "__main__":
    known = {"zones": zones, "paths": paths, "what-if": what_if}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(known))
    parser.add_argument("--every", type=float, default=12.0, help="seconds between two zone forecasts")
    arguments = parser.parse_args()
    for part in arguments.parts:
        known[part](arguments)
