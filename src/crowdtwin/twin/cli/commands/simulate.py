"""`crowdtwin simulate`"""

import csv
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from crowdtwin.twin.cli.common import SiteArgument, ThreadsOption, running


def simulate(
    site_file: SiteArgument,
    people: Annotated[Path, typer.Option()],
    duration: Annotated[float, typer.Option()],
    out: Annotated[Path, typer.Option()],
    every: float = 0.2,
    dt: float | None = None,
    threads: ThreadsOption = None,
) -> None:
    """Walk a list of people to their doors, and write their tracks."""
    import numpy as np

    from crowdtwin.sim.crowd import WALKING, Crowd
    from crowdtwin.sim.simulator import available_threads
    from crowdtwin.twin.site.reader import load_site

    with running(), people.open() as source, out.open("w", newline="") as file:
        site = load_site(site_file)
        model = replace(site.settings.model, step=dt or site.settings.model.step)
        space = replace(site, settings=replace(site.settings, model=model)).space
        assert space
        rows, simulator = list(csv.DictReader(source)), space.simulator
        columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        crowd = Crowd.of(len(rows), model)
        slots = crowd.people[0]
        slots["x"], slots["y"] = space.layout.onto_floor(
            *space.plane.from_plan(columns["x"], columns["y"], 0)
        )
        slots["status"], slots["appears"] = WALKING, np.round(columns["time"].astype(float) / model.step)
        slots["goal"] = [simulator.world.goal_ids.index(door) for door in columns["door"]]
        slots["free_speed"] = columns.get("speed", slots["free_speed"])
        table = csv.writer(file)
        table.writerow(["time", "id", "x", "y"])
        for time in np.arange(0, duration + every / 1000, every).round(6).tolist():
            simulator.advance(
                crowd, round(time / model.step) - crowd.step, threads=threads or available_threads()
            )
            here = crowd.present()[0]
            x, y, _ = space.plane.to_plan(slots["x"][here], slots["y"][here])
            places = zip(columns["id"][here].tolist(), x.round(3).tolist(), y.round(3).tolist(), strict=True)
            table.writerows((time, *place) for place in places)
