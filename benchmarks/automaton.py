"""The automaton's time to clear beside the force model's: `python benchmarks/automaton.py`."""

import time
from collections.abc import Iterator

import numpy as np
from shapely import LineString, box

from crowdtwin.sim.crowd import WALKING, Crowd
from crowdtwin.sim.plan import Door, Feature, Floor, Obstacle, Plan, Stairs
from crowdtwin.twin.site.schema import SiteFile
from crowdtwin.twin.site.space import Space

MEMBERS = 4
MAX_DURATION = 900  # s
ROOM = Floor(shape=box(0, 0, 20, 15))


def cases() -> Iterator[tuple[str, list[Feature]]]:
    """Each starts with 300 people spread over the room, on the first storey drawn."""
    for width in (0.8, 1.0, 1.3, 2.0, 3.0):
        yield f"exit of {width} m", [ROOM, Door(id="out", shape=LineString([(20, 6), (20, 6 + width)]))]
    for width in (1.0, 1.3, 2.0):
        wall = [Obstacle(shape=box(20, 0, 20.3, 6)), Obstacle(shape=box(20, 6 + width, 20.3, 15))]
        lobby = [Floor(shape=box(20, 0, 28, 15)), Door(id="out", shape=box(27, 0, 28, 15))]
        yield f"gap of {width} m in a wall", [ROOM, *wall, *lobby]
    exits = [Door(id=f"out-{x}", shape=LineString([(x, 0), (x + 1.2, 0)])) for x in (1, 17)]
    yield "two exits of 1.2 m", [ROOM, *exits]
    below = [
        Floor(shape=box(0, 0, 30, 15), storey="-1"),
        Door(id="out", shape=box(29, 0, 30, 15), storey="-1"),
    ]
    stairs = Stairs(id="down", shape=LineString([(19.5, 7), (25, 7)]), to_storey="-1", width=2)
    yield "stairs of 2 m", [ROOM, *below, stairs]


def clear(space: Space, *, quick: bool) -> tuple[float, float]:
    """The members' mean time to clear, and the processor time that it took."""
    model = space.settings.model
    mover = space.evacuation(quick=quick)
    crowd = Crowd.of(300, model, members=MEMBERS)
    x, y = np.mgrid[:20, :15].reshape(2, -1) * 0.95 + 0.7
    crowd.people["x"], crowd.people["y"] = space.plane.from_plan(x, y, 0)
    crowd.people["status"] = WALKING
    mover.advance(crowd.copy(), model.steps_per_decision)
    seconds, began = np.zeros(MEMBERS), time.process_time()
    while crowd.present().any() and seconds.max() < MAX_DURATION:
        seconds += crowd.present().any(axis=1)
        mover.advance(crowd, round(1 / model.step))
    return seconds.mean(), time.process_time() - began


def main() -> None:
    print(
        "| 300 people, by | force model, s | automaton, s | difference | times faster |\n"
        + "| --- " * 5
        + "|"
    )
    for name, features in cases():
        space = Space(Plan(tuple(features)), SiteFile(name="room"), ())
        (full, slow), (quick, fast) = clear(space, quick=False), clear(space, quick=True)
        print(
            f"| {name} | {full:.0f} | {quick:.0f} | {quick / full - 1:+.0%} | {slow / fast:.0f} |", flush=True
        )


if __name__ == "__main__":
    main()
