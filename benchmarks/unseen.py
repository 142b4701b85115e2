"""The error of zones that no camera sees: `python benchmarks/unseen.py SITE_FOLDER TRUE_TRACKS ZONE...`.

The folder holds site.yaml, tracks.csv and doors.csv. TRUE_TRACKS also has those out of sight.
"""

import sys
from pathlib import Path

import numpy as np

from crowdtwin.twin import Engine, TrackFrame, load_site, microseconds, read_recording

FIRST_REPORT = microseconds(1200)
REPORT_EVERY = microseconds(4)


def main(folder: Path, true_tracks: Path, zones: list[str]) -> None:
    site = load_site(folder / "site.yaml")
    space = site.space
    unseen = np.isin(site.zone_ids, zones)
    assert space
    truths = {
        frame.time: space.zones.count(*space.plane.from_plan(frame.x, frame.y, 0))
        for frame in read_recording(true_tracks, site.timezone)
        if isinstance(frame, TrackFrame) and frame.time >= FIRST_REPORT and frame.time % REPORT_EVERY == 0
    }
    counts = np.array(list(truths.values()))
    truth = counts[:, unseen]
    in_view = np.c_[np.ones(len(counts)), counts[:, ~unseen].sum(axis=1)]
    fitted = abs(in_view @ np.linalg.lstsq(in_view, truth)[0] - truth).mean()
    print(f"regression on the answers: {fitted:.2f} people")

    for files in (("tracks.csv", "doors.csv"), ("tracks.csv",)):
        engine = Engine(site)
        estimates = []
        for name in files:
            for observation in read_recording(folder / name, site.timezone):
                engine.submit(observation)
        for time in truths:
            engine.advance(time)
            now = engine.snapshot().occupancy
            estimates.append([now.value[unseen], now.low[unseen], now.high[unseen]])
        count, low, high = np.moveaxis(estimates, 1, 0)
        error = abs(count - truth).mean()
        inside = ((low <= truth) & (truth <= high)).mean()
        print(
            f"{' + '.join(files)}: {error:.2f} people, {error / fitted:.2f} of that; {inside:.0%} in the band"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
