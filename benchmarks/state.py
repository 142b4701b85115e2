"""What a large state costs: 100 zones and 100 doors with eight weeks of counts, and a full history.

Times the engine's longest step over a day, a checkpoint, recovery from a full journal, and history queries.
All are processor times.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
from harness import write_site

from crowdtwin.ingest.observations import DoorCounts
from crowdtwin.ingest.times import DAY, HOUR, MINUTE, SECOND
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.estimation.zones.history import DAYS, SLOT, SLOTS_A_DAY
from crowdtwin.twin.service.runtime.checkpointer import MAX_UNSAVED
from crowdtwin.twin.service.store.journal import JournalEntry
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.memory import Memory

ZONES = 100
START = 20_000 * DAY
NAMES = np.array([f"room {number}" for number in range(ZONES)])

Result = TypeVar("Result")
chance = np.random.default_rng(0)


def timed(label: str, work: Callable[[], Result]) -> Result:
    began = time.process_time()
    result = work()
    print(f"{label}: {1000 * (time.process_time() - began):.0f} ms")
    return result


def experienced(site: Site) -> Memory:
    memory, slots = Engine(site).memory(), np.arange(-DAYS * SLOTS_A_DAY, 0) + START // SLOT
    counts = chance.poisson(10 * np.sin(slots * np.pi / SLOTS_A_DAY) ** 2, (3 * ZONES, len(slots)))
    history = {"slots": slots, "weekday": (slots // SLOTS_A_DAY + 3) % 7, "counts": counts.astype(np.float32)}
    history["day_kind"] = np.zeros_like(slots)
    history["planned"] = np.zeros_like(history["counts"])
    zones = {**memory.section("zones"), **{f"history.{name}": array for name, array in history.items()}}
    return Memory({**memory.sections, "zones": zones})


def counts_at(now: int, doors: np.ndarray) -> DoorCounts:
    entered, left = chance.poisson(10 * np.sin(now * np.pi / DAY) ** 2, (2, len(doors))).astype(float)
    return DoorCounts(source="counters", time=now, received=now, doors=doors, entered=entered, left=left)


def run_a_day(engine: Engine) -> None:
    steps = []
    for now in range(START, START + DAY + HOUR, SLOT):
        engine.submit(counts_at(now, NAMES))
        began = time.process_time()
        engine.advance(now)
        steps.append(1000 * (time.process_time() - began))
    print(
        f"steps: first {steps[0]:.0f} ms, median {np.median(steps):.0f} ms, longest {max(steps[1:]):.0f} ms"
    )


def fill_history(store: Store, now: int) -> None:
    for moment in (*range(now - 7 * DAY, now - DAY, 10 * MINUTE), *range(now - DAY, now, MINUTE)):
        people = chance.poisson(20, ZONES).astype(float)
        store.occupancy.add(moment, Figures(people, people - 2, people + 2, np.ones(ZONES, np.int8)))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        rooms, folder = NAMES.tolist(), Path(name)
        keys = {"zones": [{"id": room} for room in rooms], "doors": [{"id": r, "into": r} for r in rooms]}
        site = load_site(write_site(folder, **keys))
        engine, store = Engine(site, experienced(site)), Store(folder, site)
        run_a_day(engine)
        with store.opened(Workers()):
            memory = timed("a checkpoint, on the engine's thread", engine.memory)
            size = timed("and off it", lambda: store.journal.checkpoint(memory, 0))
            print(f"it has {size / 1e6:.1f} MB")
            for number in range(MAX_UNSAVED):
                now = engine.now + number * SECOND // 10
                store.journal.add(JournalEntry.of([counts_at(now, NAMES[number % ZONES, None])]))
            fill_history(store, now)
        again = Store(folder, site)
        opening = again.opened(Workers())
        timed(f"recovery with {MAX_UNSAVED:,} counts in the journal", opening.__enter__)
        read = again.occupancy.read
        timed("a day of every zone", lambda: read(site.zone_ids, now - DAY, now, step=SLOT, now=now))
        opening.__exit__(None, None, None)


if __name__ == "__main__":
    main()
