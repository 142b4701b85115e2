"""The simulator against measured crowds: `python benchmarks/verification.py [FOLDER]`.

FOLDER holds one folder a laboratory run, with `plan.geojson`, `people.csv` and the measured `tracks.csv`.
Without it, only the comparisons that need no data are made.
"""

import argparse
import csv
import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from crowdtwin.sim.crowd import LEFT, WALKING, Crowd
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Door, Floor, Plan
from crowdtwin.sim.settings import DECISION_INTERVAL, ModelSettings
from crowdtwin.sim.simulator import Simulator

WIDE_BOTTLENECKS = {2.4: 6.07, 3.0: 7.17, 3.6: 8.96, 4.4: 10.87, 5.0: 13.82}  # m: people/s (Jülich, HERMES)
DENSITIES = (0.5, 1, 1.5, 2, 3, 4, 5)
LONGEST_RUN = 400  # s
SAMPLING = 0.6  # s between two looks at who has crossed


@dataclass
class Trial:
    """People who cross the line y = ±`finish` on their way to the door `up` or `down`."""

    plan: Plan
    people: dict[str, np.ndarray]
    finish: float

    def __post_init__(self):
        self.layout = Layout(self.plan)
        self.world = self.layout.world(ModelSettings())
        self.way = np.where(self.people["door"] == "up", 1, -1)
        self.start = self.layout.onto_floor(
            *self.layout.plane.from_plan(self.people["x"], self.people["y"], 0)
        )

    def figures(self, crossed):
        """People a second from the 10th to the 90th percentile, and the mean seconds to the line."""
        early, late = np.percentile(crossed, [10, 90], axis=-1)
        return np.array([0.8 * len(self.way) / (late - early), (crossed - self.people["time"]).mean(axis=-1)])

    def simulate(self, settings, runs, seed=0, longest=LONGEST_RUN):
        """When each person crosses the line, in each run."""
        simulator, crowd = (
            Simulator(self.world, settings),
            Crowd.of(len(self.way), settings, members=runs, seed=seed),
        )
        people = crowd.people
        people["x"], people["y"], people["status"] = *self.start, WALKING
        people["appears"], people["free_speed"] = (
            np.ceil(self.people["time"] / settings.step - 1e-6),
            self.people["speed"],
        )
        people["goal"] = [self.world.goal_ids.index(door) for door in self.people["door"]]
        ys = [people["y"].copy()]
        while len(ys) * SAMPLING < longest and (people["status"] != LEFT).any():
            simulator.advance(crowd, round(SAMPLING / settings.step))
            ys.append(people["y"].copy())
        beyond = (np.array(ys) + self.layout.plane.origin_y) * self.way - self.finish
        first = (beyond > 0).argmax(axis=0)[None]
        before, after = (np.take_along_axis(beyond, first + shift, 0)[0] for shift in (-1, 0))
        return np.where(after > 0, (first[0] - after / (after - before + 1e-9)) * SAMPLING, longest)


def columns(path):
    with path.open() as file:
        rows = list(csv.DictReader(file))
    return {
        name: np.array([row[name] for row in rows], str if name in ("id", "door") else float)
        for name in rows[0]
    }


def laboratory(folder):
    """A run's trial, and the measured flow and passage time."""
    kinds = {"floor": Floor, "door": Door}
    features = [
        kinds[drawn["properties"]["kind"]](
            shape=shapely.geometry.shape(drawn["geometry"]), id=drawn["properties"].get("id", "")
        )
        for drawn in json.loads((folder / "plan.geojson").read_text())["features"]
        if drawn["properties"]["kind"] in kinds
    ]
    trial = Trial(
        Plan(tuple(features)), columns(folder / "people.csv"), 0.5 if "gate" in folder.name else 4.5
    )
    tracks = columns(folder / "tracks.csv")
    crossed = [
        tracks["time"][(tracks["id"] == person) & (tracks["y"] * way > trial.finish)].min()
        for person, way in zip(trial.people["id"], trial.way, strict=True)
    ]
    return trial, trial.figures(np.array(crossed))


def wide_bottleneck(width):
    """350 people at 3 per m² in a half circle, before a gap 1 m deep."""
    hall, gap, beyond = (
        shapely.box(-10, 1, 10, 11),
        shapely.box(-width / 2, 0, width / 2, 1),
        shapely.box(-10, -6, 10, 0),
    )
    plan = Plan(
        (
            *(Floor(shape=part) for part in (hall, gap, beyond)),
            Door(id="down", shape=shapely.box(-10, -6, 10, -5)),
        )
    )
    rng = np.random.default_rng(0)
    x, y = (np.mgrid[-16:17, 0.5:17].reshape(2, -1) + rng.uniform(-0.1, 0.1, (2, 33 * 17))) / np.sqrt(3)
    nearest = np.argsort(np.hypot(x, y))[:350]
    people = {"x": x[nearest], "y": y[nearest] + 1, "speed": rng.normal(1.55, 0.18, 350)}
    return Trial(plan, people | {"time": np.zeros(350), "door": np.full(350, "down")}, 0)


class Ring:
    """An endless corridor."""

    def __init__(self, radius, width):
        self.radius, self.width = radius, width
        floor = (
            shapely.Point(0, 0)
            .buffer(radius + width / 2)
            .difference(shapely.Point(0, 0).buffer(radius - width / 2))
        )
        self.layout, self.area = Layout(Plan((Floor(shape=floor),))), floor.area
        self.world = self.layout.world(ModelSettings())

    def speed(self, settings, count, seconds=40, seed=0):
        """The mean speed of people who walk round it, over the second half of the time."""
        simulator, crowd = Simulator(self.world, settings), Crowd.of(count, settings, seed=seed)
        people, centre = crowd.people[0], complex(*self.layout.plane.from_plan(0, 0, 0))
        across = (np.arange(count) * 0.618 % 1 - 0.5) * max(self.width - 0.5, 0)
        place = (self.radius + across) * np.exp(2j * np.pi * np.arange(count) / count)
        people["x"], people["y"], people["status"] = (place + centre).real, (place + centre).imag, WALKING
        people["desired_speed"], speeds = people["free_speed"], []
        for _ in range(round(seconds / DECISION_INTERVAL)):
            heading = 1j * place / abs(place) * np.exp(0.15j / self.radius)
            people["heading_x"], people["heading_y"] = heading.real, heading.imag
            simulator.advance(crowd, settings.steps_per_decision)
            before, place = place, people["x"] + 1j * people["y"] - centre
            speeds.append((np.angle(place / before) * abs(place)).mean() / DECISION_INTERVAL)
        return np.mean(speeds[len(speeds) // 2 :])


def weidmann(density):
    return 1.34 * (1 - np.exp(-1.913 * (1 / density - 1 / 5.4)))


def table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print()


def compared(ours, real, digits=2):
    return f"{real:.{digits}f}", f"{ours:.{digits}f}", f"{ours / real - 1:+.0%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--runs", type=int, default=10, help="seeds to average over")
    parser.add_argument("--step", type=float, default=ModelSettings.step)
    options = parser.parse_args()
    settings = replace(ModelSettings(), step=options.step)
    if options.folder:
        rows, errors = [], []
        for folder in sorted(path.parent for path in options.folder.glob("*/people.csv")):
            trial, real = laboratory(folder)
            ours = trial.figures(trial.simulate(settings, options.runs))
            errors.append(abs(ours / real[:, None] - 1))
            rows.append(
                [folder.name, *compared(ours[0].mean(), real[0]), *compared(ours[1].mean(), real[1], 1)]
            )
        table(
            ["run", "flow, measured", "simulated", "error", "passage, measured", "simulated", "error"], rows
        )
        flow, passage = np.swapaxes(errors, 0, 1)
        for name, by_seed in (
            ("mean flow", flow.mean(0)),
            ("worst flow", flow.max(0)),
            ("mean passage", passage.mean(0)),
        ):
            print(
                f"{name} error: {by_seed.mean():.1%}, from {by_seed.min():.1%} to {by_seed.max():.1%} by seed"
            )
        print()
    rows = []
    for width, real in WIDE_BOTTLENECKS.items():
        trial = wide_bottleneck(width)
        rows.append([width, *compared(trial.figures(trial.simulate(settings, 3))[0].mean(), real)])
    table(["width", "flow, measured", "simulated", "error"], rows)
    ring = Ring(8, 4)
    speeds = [ring.speed(settings, round(density * ring.area)) for density in DENSITIES]
    table(
        ["density", "Weidmann", "simulated"],
        [(d, f"{weidmann(d):.2f}", f"{v:.2f}") for d, v in zip(DENSITIES, speeds, strict=True)],
    )


if __name__ == "__main__":
    main()
