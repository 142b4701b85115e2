"""Processor time and memory to read a large tracks file and data frames, and to decode messages.

python benchmarks/reading.py
"""

import json
import resource
import tempfile
import time
from datetime import UTC
from pathlib import Path

import numpy as np
import pandas
import polars

from crowdtwin.ingest.csv_writer import place_lines
from crowdtwin.ingest.memory_tables import table_source
from crowdtwin.ingest.messages import decode_message
from crowdtwin.ingest.tables import read_columns, read_recording

PEOPLE, FRAMES = 10_000, 300
IDS = [str(number) for number in range(PEOPLE)]
X, Y = np.random.default_rng(0).uniform(0, 100, (2, PEOPLE)).round(3)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def file_of_tracks() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tracks.csv")
        with path.open("w") as file:
            file.write("time,id,x,y\n")
            for frame in range(FRAMES):
                file.write(place_lines([frame / 5], IDS, (X, Y, np.zeros(PEOPLE, np.intp)), ()))
        before, start = peak_megabytes(), time.process_time()
        rows = len(read_recording(path, UTC))
        print(f"{rows:,} rows in {time.process_time() - start:.1f} s and {peak_megabytes() - before:.0f} MB")


def frames_of_tracks() -> None:
    seconds = np.repeat(np.arange(FRAMES) / 5, PEOPLE)
    columns = {"time": seconds, "id": IDS * FRAMES, "x": np.tile(X, FRAMES), "y": np.tile(Y, FRAMES)}
    for library in (pandas, polars):
        frame = library.DataFrame(columns)
        start = time.process_time()
        rows = len(read_columns(table_source(frame).columns, UTC))
        print(f"{rows:,} rows from {library.__name__} in {time.process_time() - start:.1f} s")


def messages(name: str, content: object, rows: int) -> None:
    payload, repeats, start = json.dumps(content).encode(), 20 if rows > 1 else 5000, time.process_time()
    for _ in range(repeats):
        decode_message(payload, source="camera", received=0, timezone=UTC)
    print(f"{name}: {rows * repeats / (time.process_time() - start):,.0f} rows a second")


if __name__ == "__main__":
    file_of_tracks()
    frames_of_tracks()
    messages("frames", {"time": 0.2, "ids": IDS, "x": X.tolist(), "y": Y.tolist()}, PEOPLE)
    messages(
        "rows", [{"time": 0.2, "id": i, "x": x, "y": y} for i, x, y in zip(IDS, X, Y, strict=True)], PEOPLE
    )
    messages("single rows", {"door": "main", "in": 1, "out": 0}, 1)
