"""False alerts from motion over whole weekdays at the simulated station, for several settings in one pass.

    PYTHONPATH=tests python benchmarks/false_alerts.py --days 7 --settings 2 0.5:1 10:1

`10:1` runs that setting for the first day only. The days hold no incident, so every alert is false. The
cameras' tracks go straight to the group finder and to the residual and crush detectors, with the timetable.
That is several times faster than a whole twin (see station.py), but no track is handed over between cameras,
and surges are not looked for. Each day's tracks are cached, so a second run costs only the detectors' time.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
import shapely
from station import MONDAY, cache_path
from support.detection import NO_ZONES, context_of, frames, timetabled

from crowdtwin.detectors.checks.crush import CrushDetector
from crowdtwin.detectors.checks.residual import ResidualDetector
from crowdtwin.detectors.detector import MOTION_BUDGET_SHARE
from crowdtwin.detectors.evidence import Evidence
from crowdtwin.ingest.observations import TrackFrame
from crowdtwin.ingest.times import DAY, HOUR, SECOND, to_datetime
from crowdtwin.sim.plan import Coverage
from crowdtwin.twin.scenarios.station import Station

FIRST_HOUR = 5  # of the 20 with trains
FRAME_RATE = 1  # Hz


def station_on(day, seed):
    return Station(start=MONDAY + day * DAY + FIRST_HOUR * HOUR, seed=seed + day, frame_rate=FRAME_RATE)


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


def hours_of(day, seed, count):
    """Each hour's rows, from the cache if it has the whole day."""
    path = cache_path(("tracks", day, seed, FRAME_RATE, FIRST_HOUR, count)).with_suffix(".npz")
    if path.exists():
        yield from np.load(path).values()
        return
    station = station_on(day, seed)
    hours = []
    for hour in range(FIRST_HOUR, FIRST_HOUR + count):
        hours.append(simulated_hour(station, MONDAY + day * DAY + (hour + 1) * HOUR))
        yield hours[-1]
    np.savez(path, *hours)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--days", type=int, default=1)
    parser.add_argument("--settings", nargs="+", default=["2"], help="false alerts a day, or SETTING:DAYS")
    parser.add_argument("--hours", type=int, default=20, help="of each day, from 05:00")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    site = station_on(0, args.seed).site
    plane = site.space.plane
    runs = [("crush", args.days, CrushDetector(context_of(site), {}), set())]
    for text in args.settings:
        setting, _, days = text.partition(":")
        context = context_of(site, false_alerts_per_day=float(setting))
        context = replace(context, simulator=site.space.plain_simulator)
        runs.append((setting, int(days or args.days), ResidualDetector(context, {}), set()))

    for day in range(args.days):
        with_timetable = timetabled(site, station_on(day, args.seed).schedule(MONDAY + (day + 2) * DAY))
        for rows in hours_of(day, args.seed, args.hours):
            for now, tracked in frames(rows, plane):
                evidence = with_timetable(Evidence(time=round(now * SECOND), tracked=tracked, zones=NO_ZONES))
                for name, days, detector, keys in runs:
                    for finding in detector.assess(evidence).findings if day < days else ():
                        if finding.key not in keys:
                            keys.add(finding.key)
                            x, y, storey = plane.to_plan(*finding.place)
                            where = f"{x:.0f}, {y:.0f} on {plane.storeys[storey]}"
                            when = f"{to_datetime(evidence.time):%a %H:%M:%S}"
                            print(f"{name}: {when} {finding.kind} of {finding.people} at {where}", flush=True)
        print(f"After day {day + 1}, and {time.process_time():.0f} processor-seconds:")
        for name, days, _, keys in runs:
            run = min(days, day + 1)
            allowed = (
                ""
                if name == "crush"
                else f", of {MOTION_BUDGET_SHARE * float(name) * run:.1f} allowed in whole days"
            )
            print(f"  {name}: {len(keys)} alerts in {run} days{allowed}", flush=True)


if __name__ == "__main__":
    main()
