"""`calibrate`, judged on runs that it did not fit: `python benchmarks/calibration.py FOLDER`.

FOLDER is that of verification.py, with a `site.yaml` for each run too. The runs are dealt into folds in the
order of their names, and each fold is judged by one fit to all the others. A run's kind is its name up to
the first hyphen.
"""

import argparse
from pathlib import Path

from verification import laboratory

from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.studies.calibration.runner import calibrate

SEEDS = 4  # of a run from start to end


def pairs(runs):
    return [(load_site(run / "site.yaml"), run / "tracks.csv") for run in runs]


def judge(fitted, judged):
    result = calibrate(pairs(fitted), judge_on=pairs(judged))
    print({name: new for name, (_, new) in result.changes.items()})
    for run, errors in zip(judged, result.recordings, strict=True):
        trial, measured = laboratory(run)
        start_to_end = trial.figures(trial.simulate(result.model, SEEDS))[0].mean() / measured[0] - 1
        print(
            f"| {run.name} | {errors.before.flow:+.1%} | {errors.after.flow:+.1%} "
            f"| {errors.before.agreement:.1%} | {errors.after.agreement:.1%} "
            f"| {errors.yardstick.agreement:.1%} | {start_to_end:+.1%} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--only", type=int, nargs="+", help="these folds, counted from 0")
    parser.add_argument("--alike", action="store_true", help="judge each run by a fit to others of its kind")
    options = parser.parse_args()
    runs = sorted(path.parent for path in options.folder.glob("*/tracks.csv"))
    print("| run | flow error, before | after | agreement, before | after | straight on | start to end |")
    folds = len(runs) if options.alike else options.folds
    for fold in options.only or range(folds):
        judged = runs[fold::folds]
        kind = judged[0].name.split("-")[0] if options.alike else ""
        judge([run for run in runs if run not in judged and run.name.startswith(kind)], judged)


if __name__ == "__main__":
    main()
