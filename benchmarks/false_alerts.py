"""False alerts from motion over whole weekdays at the simulated station.

    PYTHONPATH=tests python benchmarks/false_alerts.py FOLDER --setting 2 --seeds 0 1 2 3 4 5 6

Each seed is a day. The days hold no incident, so every alert is false. The detectors start knowing nothing,
and are restarted from their memory each night. The cameras' tracks go straight to the group finder and to the
residual and crush detectors, with the timetable. That is several times faster than a whole twin (see
station.py), but no track is handed over between cameras, and surges are not looked for.

FOLDER keeps the tracks (see station_days.py) and each day's outcome, so a run resumes at the day where it
stopped. Delete its `outcome-*` files after a change to the detectors.
"""

import argparse
import pickle
import time
from dataclasses import replace
from pathlib import Path

from station_days import MONDAY, station_on, tracks_by_hour
from support.detection import NO_ZONES, context_of, frames, timetabled

from crowdtwin.detectors.checks.crush import CrushDetector
from crowdtwin.detectors.checks.residual import ResidualDetector
from crowdtwin.detectors.detector import MOTION_BUDGET_SHARE
from crowdtwin.detectors.evidence import Evidence
from crowdtwin.ingest.times import DAY, SECOND, to_datetime


def run_day(folder, seed, setting, memory):
    """A line for each alert of the day, and the residual detector's memory after it."""
    station = station_on(seed)
    space = station.site.space
    context = replace(context_of(station.site, false_alerts_per_day=setting), simulator=space.plain_simulator)
    residual = ResidualDetector(context, memory)
    crush = CrushDetector(context, {})
    with_timetable = timetabled(station.site, station.schedule(MONDAY + (seed + 2) * DAY))
    alerts = {}
    for rows in tracks_by_hour(folder, seed):
        for now, tracked in frames(rows, space.plane):
            evidence = with_timetable(Evidence(time=round(now * SECOND), tracked=tracked, zones=NO_ZONES))
            for finding in (*residual.assess(evidence).findings, *crush.assess(evidence).findings):
                if finding.key not in alerts:
                    x, y, storey = space.plane.to_plan(*finding.place)
                    alerts[finding.key] = (
                        f"{to_datetime(evidence.time):%H:%M:%S} {finding.kind} of {finding.people} "
                        f"at {x:.0f}, {y:.0f} on {space.plane.storeys[storey]}"
                    )
    return list(alerts.values()), residual.state_dict()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--setting", type=float, default=2.0, help="false alerts a day")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    args = parser.parse_args()

    memory = {}
    total = 0
    for days, seed in enumerate(args.seeds, 1):
        path = args.folder / f"outcome-{args.setting:g}-{'-'.join(map(str, args.seeds[:days]))}.pickle"
        if not path.exists():
            path.write_bytes(pickle.dumps(run_day(args.folder, seed, args.setting, memory)))
        alerts, memory = pickle.loads(path.read_bytes())
        total += len(alerts)
        allowed = MOTION_BUDGET_SHARE * args.setting * days
        print(
            *alerts,
            f"{total} alerts in {days} days, of {allowed:.1f} allowed for motion "
            f"({time.process_time():.0f} processor-seconds)",
            sep="\n",
            flush=True,
        )


if __name__ == "__main__":
    main()
