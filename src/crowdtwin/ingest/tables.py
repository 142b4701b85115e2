"""Read the CSV files of tracks, door counts and zone levels."""

import csv
from dataclasses import dataclass
from datetime import tzinfo
from itertools import groupby
from pathlib import Path

import numpy as np

from crowdtwin.ingest.observations import Decoded, DoorCounts, Observation, TrackFrame, ZoneLevels
from crowdtwin.ingest.times import TimeForm, parse_time


@dataclass(frozen=True)
class Recording:
    decoded: Decoded
    time_form: TimeForm


def read_recording(path: Path, timezone: tzinfo) -> Recording:
    """Read a file whose header tells what it holds. The source is named after the file."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    times = {text: parse_time(text, timezone) for text in {row["time"] for row in rows}}
    rows.sort(key=lambda row: times[row["time"]])
    moments = groupby(rows, lambda row: times[row["time"]])
    observations = tuple(_observation(path.stem, time, list(group)) for time, group in moments)
    return Recording(Decoded(observations), TimeForm(timezone if ":" in rows[0]["time"] else None))


def _observation(source: str, time: int, rows: list[dict[str, str]]) -> Observation:
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    if "x" in columns:
        x, y, storeys = columns["x"].astype(float), columns["y"].astype(float), columns.get("storey")
        return TrackFrame(
            source=source, time=time, received=time, ids=columns["id"], x=x, y=y, storeys=storeys
        )
    if "door" in columns:
        entered, left = columns["in"].astype(float), columns["out"].astype(float)
        return DoorCounts(
            source=source, time=time, received=time, doors=columns["door"], entered=entered, left=left
        )
    counts = columns["count"].astype(float)
    return ZoneLevels(source=source, time=time, received=time, zones=columns["zone"], counts=counts)
