"""The Python API, with everything loaded."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from interfaces.inputs import Inputs, Timing, timed

from crowdtwin.twin import Engine, Memory, WhatIf, load_site, read_recording


def timings(given: Inputs) -> Iterator[Timing]:
    for name, file, recording in (("hall", given.hall, given.tracks), ("campus", given.campus, given.counts)):
        for feature, seconds in _of_site(given, file, recording):
            yield "Python", f"{feature}, {name}", seconds


def _of_site(given: Inputs, file: Path, recording: Path) -> Iterator[tuple[str, float]]:
    site = load_site(file)
    observations = list(read_recording(recording, site.timezone))
    engine, memory = Engine(site), given.folder / "memory.npz"

    def take_all() -> None:
        for observation in observations:
            engine.submit(observation)
            engine.advance(observation.time)

    def what_if() -> None:
        engine.what_if_job(WhatIf(evacuate=True)).run()

    yield "`load_site`", timed(partial(load_site, file), 3)
    yield "`read_recording`", timed(lambda: list(read_recording(recording, site.timezone)))
    yield "`submit` and `advance`, a message", timed(take_all) / len(observations)
    yield "`snapshot`", timed(engine.snapshot, 9)
    yield "a forecast", timed(lambda: engine.forecast_job().run(), 3)
    yield "a what-if", timed(what_if, 3)
    yield "saving the memory", timed(lambda: engine.memory().save(memory), 3)
    yield "an engine from it", timed(lambda: Engine(site, Memory.load(memory)), 3)
