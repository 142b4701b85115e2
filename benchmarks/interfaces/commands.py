"""The command line, from the start of the process to its end."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from interfaces.inputs import SECONDS, SIZES, Inputs, Timing, timed

PROGRAM = Path(sys.executable).with_name("crowdtwin")


def run(*arguments: object) -> None:
    done = subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def timings(given: Inputs) -> Iterator[Timing]:
    hall, campus, out = given.hall, given.campus, given.folder / "out"
    cases = {
        "`--help`": ["--help"],
        "`check`, hall": ["check", hall],
        "`check`, campus": ["check", campus],
        "`init` from tracks": ["init", given.tracks, "--out", out / "from-tracks"],
        "`init` from a sheet of rooms": ["init", given.sheet, "--out", out / "from-sheet"],
        "`simulate`": [
            "simulate",
            hall,
            "--people",
            given.people,
            "--duration",
            SECONDS,
            "--out",
            out / "t.csv",
        ],
        "`replay --no-forecast`, hall": ["replay", hall, given.tracks, "--out", out, "--no-forecast"],
        "`replay --every 5`, hall": ["replay", hall, given.tracks, "--out", out, "--every", 5],
        "`replay --no-forecast`, campus": ["replay", campus, given.counts, "--out", out, "--no-forecast"],
        "`replay --report`, campus": ["replay", campus, given.counts, "--out", out, "--report"],
        "`learn`": ["learn", campus, given.counts, "--state", out / "state"],
        "`sweep`, 8 surges, 60 s": [
            "sweep",
            hall,
            given.scenarios,
            given.tracks,
            "--out",
            out,
            "--horizons",
            60,
        ],
        "`validate`": ["validate", hall, "--out", out],
        "`calibrate`": ["calibrate", hall, given.tracks],
    }
    for feature, arguments in cases.items():
        if given.size == SIZES[0] and arguments[0] not in ("init", "learn", "calibrate"):
            run(*arguments)  # fills the kernel cache
        yield "command", feature, timed(partial(run, *arguments))
