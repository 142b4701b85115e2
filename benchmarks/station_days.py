"""Simulate ordinary weekdays at the station, and keep the cameras' tracks for false_alerts.py.

    python benchmarks/station_days.py FOLDER SEED...

A seed is one day, from 05:00 to 01:00 at 1 Hz. Days that the folder has are skipped, so a run can be resumed,
or split between processes. Empty the folder after a change to the simulator or the station.
"""

import sys
import time
from pathlib import Path

import numpy as np
import shapely

from crowdtwin.ingest.observations import TrackFrame
from crowdtwin.ingest.times import DAY, HOUR, SECOND
from crowdtwin.sim.plan import Coverage
from crowdtwin.twin.scenarios.station import Station

MONDAY = 4 * DAY  # the first since the epoch
HOURS = range(5, 25)  # with trains
UNITS = np.array([1, 1, 0.01, 0.01])  # of the stored whole numbers: s, id, m and m


def station_on(seed):
    """The day of a seed is that many days after MONDAY."""
    return Station(start=MONDAY + seed * DAY + HOURS[0] * HOUR, seed=seed, frame_rate=1)


def simulated_hour(station, end):
    """Rows of `time, id, x, y`, with the storeys side by side. Where cameras overlap, the first counts."""
    space = station.site.space
    cameras = list(space.plan.of(Coverage))
    seen = {camera.id: [np.zeros((0, 4))] for camera in cameras}
    for moment in station.run(end):
        for frame in moment.observations:
            if isinstance(frame, TrackFrame):
                times = np.full(len(frame.x), frame.time / SECOND)
                seen[frame.source].append(np.column_stack([times, frame.ids.astype(float), frame.x, frame.y]))
    parts = []
    for index, camera in enumerate(cameras):
        rows = np.concatenate(seen[camera.id])
        covered = shapely.union_all([one.shape for one in cameras[:index] if one.storey == camera.storey])
        rows = rows[~shapely.contains_xy(covered, rows[:, 2], rows[:, 3])]
        shift = space.plane.storeys.index(camera.storey) * space.plane.storey_width
        parts.append(rows * [1, len(cameras), 1, 1] + [0, index, shift, 0])
    return np.concatenate(parts)


def day_file(folder, seed):
    """The file of a day's tracks, which is made if it is missing."""
    path = folder / f"day-{seed}.npz"
    if not path.exists():
        station = station_on(seed)
        ends = [MONDAY + seed * DAY + (hour + 1) * HOUR for hour in HOURS]
        hours = [(simulated_hour(station, end) / UNITS).round().astype(np.int32) for end in ends]
        folder.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial.npz")
        np.savez(partial, *hours)
        partial.rename(path)
    return path


def tracks_by_hour(folder, seed):
    with np.load(day_file(folder, seed)) as hours:
        for rows in hours.values():
            yield rows * UNITS


if __name__ == "__main__":
    for seed in map(int, sys.argv[2:]):
        print(
            day_file(Path(sys.argv[1]), seed),
            f"after {time.process_time():.0f} processor-seconds",
            flush=True,
        )
