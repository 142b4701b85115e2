"""The smallest incident of each kind that is found nine times in ten, on recorded tracks.

    PYTHONPATH=tests python benchmarks/smallest_incidents.py FOLDER...

Each folder has a site.yaml and a tracks.csv or tracks.csv.gz. The detector learns from the first half of the
recording, or its first two hours. Each trial starts from that memory, and lays one scripted incident over a
drawn moment and place of the rest. A trial's size is the number of people who take part. The sizes are tried
downwards, until fewer than nine in ten are found. A dash stands for a size that the crowd is too thin for.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from detection import belongs, tracks
from support.detection import context_of, run_detector, timetabled
from support.incidents import ID, TIME, Incident, lay_over_some, places

from crowdtwin.detectors.checks.residual import ResidualDetector
from crowdtwin.twin.engine.schedule_file import load_schedule
from crowdtwin.twin.site.reader import load_site

LEARNING = 7200  # s at most
LEAD_IN = 20  # s of ordinary tracks before each incident
AFTER_ENTRY = 60  # s for which its crowd is still there
DRAWS = 3000  # of a moment and a place, for one trial
KINDS = {  # s, m of radius, and the sizes to try
    "dispersal": ((4, 7), (4, 10), (12, 8, 6, 5, 4, 3)),
    "counterflow": ((6, 8), (9, 11), (10, 8, 6, 5, 4, 3)),
    "stall": ((20, 40), (3, 5), (30, 24, 18, 14, 11, 9, 7)),
    "gathering": ((20, 45), (5, 9), (30, 24, 18, 14, 11, 9, 7)),
    "avoidance": ((30, 60), (2, 4), (30, 24, 18, 14, 10, 7, 5)),
}


class Recording:
    def __init__(self, folder, *, between_entries):
        self.site = load_site(folder / "site.yaml")
        self.context = replace(context_of(self.site), timezone=self.site.timezone)
        rows = tracks(next(folder.glob("tracks.csv*")))
        self.rows = rows[np.argsort(rows[:, TIME], kind="stable")]
        self.times = self.rows[:, TIME].copy()
        first, last = (round(time * 1e6) for time in self.times[[0, -1]])
        self.schedule = load_schedule(self.site, first, last).entries
        self.avoided = [
            (one.start / 1e6, one.end / 1e6 + AFTER_ENTRY) for one in self.schedule if between_entries
        ]
        learned = self.times[0] + min(np.ptp(self.times) / 2, LEARNING)
        self.first = self.times.searchsorted(learned + LEAD_IN)
        detector = ResidualDetector(self.context, {})
        self.alerts(detector, self.between(self.times[0], learned))
        self.memory = detector.state_dict()

    def between(self, start, end):
        return self.rows[slice(*self.times.searchsorted([start, end]))]

    def alerts(self, detector, rows):
        return run_detector(detector, rows, alter=timetabled(self.site, self.schedule)).alerts

    def is_found(self, kind, people, rng):
        """One trial, centred where somebody was. None if no drawn place has enough people."""
        durations, radii, _ = KINDS[kind]
        for row in rng.integers(self.first, len(self.rows), DRAWS):
            centre = places(self.rows[row : row + 1])[0]
            incident = Incident(kind, self.times[row], rng.uniform(*durations), centre, rng.uniform(*radii))
            span = 1 if kind == "dispersal" else incident.duration
            during = self.between(incident.start, incident.start + span)
            met = len(np.unique(during[abs(places(during) - centre) < incident.radius, ID]))
            if incident.end > self.times[-1] or (kind != "counterflow" and met < people):
                continue
            if any(start < incident.end and incident.start < end for start, end in self.avoided):
                continue
            if laid := lay_over_some(
                self.between(incident.start - LEAD_IN, incident.end + 2), incident, people, rng
            ):
                rows, incident = laid
                alerts = self.alerts(
                    ResidualDetector(self.context, self.memory), rows[rows[:, TIME] <= incident.end + 2]
                )
                return any(belongs(alert, incident, seconds=2, metres=4) for alert in alerts)
        return None


def ladder(recording, kind, trials, rng):
    """The smallest size that is found nine times in ten, as all larger ones are, and each size's count."""
    smallest = None
    counts = []
    for people in KINDS[kind][2]:
        first = recording.is_found(kind, people, rng)
        rest = [] if first is None else [recording.is_found(kind, people, rng) for _ in range(trials - 1)]
        results = [found for found in (first, *rest) if found is not None]
        counts.append(f"{people}: {sum(results)}/{len(results)}" if results else f"{people}: -")
        if len(results) > trials / 2:
            if np.mean(results) < 0.9:
                break
            smallest = people
    return smallest, counts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--trials", type=int, default=10, help="of each size")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--between-entries", action="store_true", help="not while a train's crowd is there")
    args = parser.parse_args()
    for folder in args.folders:
        recording = Recording(folder, between_entries=args.between_entries)
        for kind in args.kinds:
            smallest, counts = ladder(recording, kind, args.trials, np.random.default_rng(args.seed))
            print(f"{folder.name} {kind}: {smallest or 'none'} ({', '.join(counts)})", flush=True)


if __name__ == "__main__":
    main()
