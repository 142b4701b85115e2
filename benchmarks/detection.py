"""Figures of docs/evidence/accuracy.md: `PYTHONPATH=tests python benchmarks/detection.py DATA [PART...]`.

DATA has a folder for each recording, with its site.yaml and tracks.csv. `concourse` also has
incidents-1.csv and incidents-1-truth.csv. The parts are named in PARTS; by default all are run.
"""

import csv
import gzip
import sys
import tempfile
import time
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from support.detection import NO_ZONES, Alert, context_of, frames, run_detector
from support.incidents import (
    ID,
    KINDS,
    TIME,
    Incident,
    lay_over,
    scattered,
    walkers,
    with_noise,
    with_swaps,
)
from support.peaks import TAILS, alerts_per_day
from support.sites import hall, write_site

from crowdtwin.detectors.checks.crush import CrushDetector
from crowdtwin.detectors.checks.residual import ResidualDetector
from crowdtwin.detectors.evidence import Evidence
from crowdtwin.detectors.grid import FieldGrid
from crowdtwin.detectors.sampling.routes import RouteModel
from crowdtwin.detectors.sampling.schedule import ScheduleMap
from crowdtwin.detectors.sampling.tracks import TrackSampler
from crowdtwin.twin.site.reader import load_site


@cache
def tracks(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        ids, rows = {}, list(csv.reader(file))[1:]
    return np.array(
        [(float(t), ids.setdefault(name, len(ids)), float(x), float(y)) for t, name, x, y in rows]
    )


@cache
def load_context(folder):
    return context_of(load_site(folder / "site.yaml"))


def empty_hall(length, width):
    with tempfile.TemporaryDirectory() as folder:
        return context_of(load_site(write_site(Path(folder), hall(length, width))))


def given_incidents(data):
    with (data / "concourse/incidents-1-truth.csv").open() as file:
        rows = [(kind, *map(float, rest)) for kind, *rest in list(csv.reader(file))[1:]]
    return [Incident(kind, start, end - start, complex(x, y), r) for kind, start, end, x, y, r in rows]


def belongs(alert, incident, *, seconds, metres):
    in_time = incident.start <= alert.opened <= incident.end + seconds
    return in_time and abs(alert.place - incident.centre) <= incident.radius + metres


def report(title, alerts, incidents):
    hits = {one: [alert for alert in alerts if belongs(alert, one, seconds=2, metres=4)] for one in incidents}
    hits = {one: found for one, found in hits.items() if found}
    named = sum(
        any(alert.findings and alert.kind == one.kind for alert in found) for one, found in hits.items()
    )
    others = sum(not any(belongs(alert, one, seconds=30, metres=15) for one in incidents) for alert in alerts)
    print(f"{title}: {len(hits)} of {len(incidents)} found, {named} named, {others} other alerts")
    for kind in KINDS:
        delays = [found[0].opened - one.start for one, found in hits.items() if one.kind == kind]
        median = f"{np.median(delays):.1f} s" if delays else "-"
        print(f"  {kind} {len(delays)}/{sum(one.kind == kind for one in incidents)} {median}", end="")
    print(flush=True)


def plain_peaks(where, rows):
    """For each frame, the most runners, standers and people within 4.5 m of any point, and those points."""
    plane = where.simulator.world.plane
    grid = FieldGrid.over(plane)
    sampler = TrackSampler(where.simulator, RouteModel(plane, {}), ScheduleMap(grid))
    peaks = []
    for now, tracked in frames(rows, plane):
        if (samples := sampler.sample(now, tracked)) is not None:
            speed = abs(samples.velocity)
            counts = grid.spread(samples.place, 4.5, speed > 2, speed < 0.35, speed >= 0)
            points = grid.centres(counts.argmax(axis=1)) + complex(plane.origin_x, plane.origin_y)
            peaks.append((now, counts.max(axis=1), points))
    return peaks


def recorded(data):
    """Beside plain thresholds, each set as low as gives no alert on the same tracks without incidents."""
    where, incidents = load_context(data / "concourse"), given_incidents(data)
    rows = tracks(data / "concourse/incidents-1.csv")
    report("force residual", run_detector(ResidualDetector(where, {}), rows).alerts, incidents)
    limits = np.max([counts for _, counts, _ in plain_peaks(where, tracks(data / "concourse/tracks.csv"))], 0)
    peaks = plain_peaks(where, rows)
    print("limits of runners, standers and people:", limits.round(1))
    for title, used in {"speed": [0, 1], "density": [2], "speed and density": [0, 1, 2]}.items():
        alerts = [
            Alert(now, points[n]) for now, counts, points in peaks for n in used if counts[n] > limits[n]
        ]
        report(title, alerts, incidents)
    elsewhere = plain_peaks(load_context(data / "univ1"), tracks(data / "univ1/tracks.csv"))
    over = np.mean([counts > limits for _, counts, _ in elsewhere], axis=0)
    print("share of the time that univ1 is over those limits:", over.round(2))


def scripted(data):
    """Incidents of drawn sizes and places, on real tracks and on synthetic ones."""
    real, concourse = tracks(data / "concourse/tracks.csv"), load_context(data / "concourse")
    synthetic, size = empty_hall(40, 30), {"seconds": 1400, "size": (40, 30), "one_way": True}
    cases = {
        "concourse": (concourse, real, 0, 0),
        "concourse, 0.15 m noise, a swap a minute": (concourse, real, 0.15, 1),
        "concourse, every other person": (concourse, real[real[:, ID] % 2 == 0], 0, 0),
        "hall, 0.08 /m², 1 Hz": (synthetic, walkers(rate=1, arrivals=3, **size), 0.05, 0),
        "hall, 0.08 /m², 10 Hz": (synthetic, walkers(rate=10, arrivals=3, **size), 0.05, 0),
        "hall, 0.4 /m², 2.5 Hz": (synthetic, walkers(rate=2.5, arrivals=15, **size), 0.05, 0),
    }
    for title, (where, rows, noise, swaps) in cases.items():
        rng = np.random.default_rng(7)
        incidents = list(scattered(rows, first=rows[:, TIME].max() / 4, every=100, rng=rng))
        for incident in incidents:
            rows = lay_over(rows, incident, rng)
        rows = with_noise(with_swaps(rows, swaps, rng) if swaps else rows, noise, rng)
        report(title, run_detector(ResidualDetector(where, {}), rows).alerts, incidents)


def quiet(data):
    for name in ("concourse", "zara1", "zara2", "univ1", "eth"):
        rows = tracks(data / name / "tracks.csv")
        records = [
            run_detector(kind(load_context(data / name), {}), rows)
            for kind in (ResidualDetector, CrushDetector)
        ]
        alerts, top = sum(len(r.alerts) for r in records), max(max(r.scores.values()) for r in records)
        print(f"{name}: {alerts} alerts in {np.ptp(rows[:, TIME]) / 60:.0f} min, highest score {top:.2f}")


def crush(data):
    for folder in sorted((data / "lab").iterdir()):
        record = run_detector(CrushDetector(load_context(folder), {}), tracks(folder / "tracks.csv"))
        opened = [f"{alert.opened:.1f} s" for alert in record.alerts]
        print(f"{folder.name}: alerts at {opened}, highest score {max(record.scores.values()):.2f}")


def budget(_):
    for tail, people in product(TAILS, (100, 10_000)):
        rates = [alerts_per_day(people=people, budget=n, days=180, tail=tail) for n in (0.5, 2, 10)]
        print(f"{tail} tail, {people} people: {np.round(rates, 2)} a day for budgets of 0.5, 2 and 10")


def cost(_):
    for people, (length, width) in ((150, (40, 50)), (150, (300, 210)), (10_000, (300, 210))):
        where, rng = empty_hall(length, width), np.random.default_rng(0)
        start = rng.uniform((20, 0), (length - 20, width), (people, 2))
        velocity = rng.choice([-1, 0, 1], (people, 1)) * np.array([0.9, 0])
        steps = [np.c_[np.full(people, t), range(people), start + velocity * t] for t in np.arange(100) / 5]
        detectors = [ResidualDetector(where, {}), CrushDetector(where, {})]
        rows = with_noise(np.concatenate(steps), 0.05, rng)
        spent = []
        for now, tracked in frames(rows, where.simulator.world.plane):
            began = time.process_time()
            for detector in detectors:
                detector.assess(Evidence(time=round(now * 1e6), tracked=tracked, zones=NO_ZONES))
            spent.append(time.process_time() - began)
        print(f"{people} people on {length * width} m² at 5 Hz: {np.mean(spent[30:]) * 1e3:.1f} ms a frame")


PARTS = {part.__name__: part for part in (recorded, scripted, quiet, crush, budget, cost)}

if __name__ == "__main__":
    for name in sys.argv[2:] or PARTS:
        PARTS[name](Path(sys.argv[1]))
