"""A hall with tracks and a campus with counters, in two sizes."""

import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import FRAME_GAP, Walkers, write_site

Timing = tuple[str, str, float]  # interface, feature, seconds

SECONDS = 30  # of tracks
_COUNT_EVERY = 600  # s


@dataclass(frozen=True)
class Size:
    people: int
    rooms: int
    days: int


SIZES = (Size(people=100, rooms=3, days=7), Size(people=10_000, rooms=100, days=28))


def timed(work: Callable[[], object], repeats: int = 1) -> float:
    """The median, in seconds."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


class Inputs:
    def __init__(self, folder: Path, size: Size) -> None:
        self.folder, self.size = folder, size
        self.rooms = [f"room-{number}" for number in range(size.rooms)]
        self.hall, self.campus = self.hall_with("hall"), self.campus_with("campus")
        self.tracks, self.people, self.counts, self.sheet, self.scenarios = (
            folder / name
            for name in ("tracks.csv", "people.csv", "counts.csv", "rooms.csv", "scenarios.yaml")
        )
        self._write_tracks()
        self._write_counts()
        self.sheet.write_text("room,capacity,door\n" + "".join(f"{r},200,{r}-door\n" for r in self.rooms))
        surges = [[{"door": "west", "people": 50 * (number + 1)}] for number in range(8)]
        self.scenarios.write_text(
            json.dumps({"scenarios": [{"name": s[0]["people"], "surges": s} for s in surges]})
        )

    def hall_with(self, name: str, **keys: object) -> Path:
        return write_site(self.folder / name, Walkers(self.size.people).plan(), name=name, **keys)

    def campus_with(self, name: str, **keys: object) -> Path:
        zones = [{"id": room, "capacity": 200} for room in self.rooms]
        doors = [{"id": f"{room}-door", "into": room} for room in self.rooms]
        return write_site(self.folder / name, name=name, zones=zones, doors=doors, **keys)

    def _write_tracks(self) -> None:
        walkers = Walkers(self.size.people)
        with self.tracks.open("w") as file:
            file.write("time,id,x,y\n")
            for _ in range(round(SECONDS / FRAME_GAP)):
                frame = json.loads(walkers.frame(0))
                rows = [f"{i},{x},{y}" for i, x, y in zip(frame["ids"], frame["x"], frame["y"], strict=True)]
                file.writelines(f"{frame['time']:.1f},{row}\n" for row in rows)
        self.people.write_text("time,id,x,y,door\n" + "".join(f"0,{row},east\n" for row in rows))

    def _write_counts(self) -> None:
        """Up to now. People come by day, and stay an hour on average."""
        random, inside = np.random.default_rng(0), np.zeros(len(self.rooms), int)
        end = int(time.time()) // _COUNT_EVERY * _COUNT_EVERY
        with self.counts.open("w") as file:
            file.write("time,door,in,out\n")
            for moment in range(end - self.size.days * 86_400, end, _COUNT_EVERY):
                entered = random.poisson(max(-15 * np.cos(moment / 86_400 * 2 * np.pi), 0), len(inside))
                left = random.binomial(inside, _COUNT_EVERY / 3600)
                inside += entered - left
                rows = zip(self.rooms, entered, left, strict=True)
                file.writelines(f"{moment},{room}-door,{come},{gone}\n" for room, come, gone in rows)
