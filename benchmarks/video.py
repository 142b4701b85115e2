"""MOTA and IDF1 of the tracker beside ByteTrack on the same boxes, and the processor time of a picture.

    pip install --no-deps supervision==0.26.1 && pip install defusedxml requests tqdm
    python benchmarks/video.py SITE VIDEO TRUTH [--detections FILE]

TRUTH and the detections are MOTChallenge text files, and the site's camera needs `fps` and `ground_points`.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import supervision
from scipy.optimize import linear_sum_assignment

from crowdtwin.ingest.video.files import VideoFile
from crowdtwin.ingest.video.flow import FlowEstimator
from crowdtwin.ingest.video.model import OnnxDetector
from crowdtwin.ingest.video.pictures import areas, shared_areas
from crowdtwin.ingest.video.silhouettes import SilhouetteDetector
from crowdtwin.ingest.video.tracker import BoxTracker
from crowdtwin.twin.site.reader import load_site

MATCH = 0.5  # intersection over union


def read_mot(path, frames):
    rows = np.loadtxt(path, delimiter=",")
    rows = rows[rows[:, 6] != 0]  # marked to be ignored
    rows[:, 4:6] += rows[:, 2:4]
    return [
        (part[:, 1].astype(int).tolist(), part[:, 2:7]) for part in (rows[rows[:, 0] == n] for n in frames)
    ]


def scores(truth, tracks):
    """MOTA (Bernardin and Stiefelhagen, 2008), IDF1 (Ristani and others, 2016) and identity switches."""
    last, together, switches, matched = {}, Counter(), 0, 0
    for (people, true), (ids, boxes) in zip(truth, tracks, strict=True):
        shared = shared_areas(true, boxes)
        overlap = shared / (areas(true)[:, None] + areas(boxes) - shared)
        together.update((people[row], ids[column]) for row, column in np.argwhere(overlap >= MATCH))
        # A pair that still overlaps enough stays a pair.
        kept = np.reshape([last.get(person) == id for person in people for id in ids], overlap.shape)
        worth = (overlap + 10 + 1000 * kept) * (overlap >= MATCH)
        for row, column in zip(*linear_sum_assignment(-worth), strict=True):
            if worth[row, column]:
                switches += last.get(people[row], ids[column]) != ids[column]
                last[people[row]], matched = ids[column], matched + 1
    real, given = (sum(len(ids) for ids, _ in frames) for frames in (truth, tracks))
    table = np.zeros(np.max(list(together), axis=0) + 1)
    table[tuple(np.transpose(list(together)))] = list(together.values())
    identified = table[linear_sum_assignment(-table)].sum()
    return 1 - (real + given - 2 * matched + switches) / real, 2 * identified / (real + given), switches


def own_tracks(found, rate):
    tracker = BoxTracker()
    return [tracker.follow(1 / rate, boxes) for boxes in found]


def byte_tracks(found, rate):
    tracker = supervision.ByteTrack(frame_rate=rate)
    for boxes in found:
        seen = tracker.update_with_detections(supervision.Detections(boxes[:, :4], confidence=boxes[:, 4]))
        yield seen.tracker_id.tolist(), seen.xyxy


def find_people(site, path):
    """The frame numbers, and the boxes in each."""
    camera, model = site.settings.cameras[0], site.settings.cameras[0].model
    finder = model and OnnxDetector(site.folder / model.path, model.size, model.person)
    tracker, meter, frames, found, spent = BoxTracker(), FlowEstimator(), [], [], np.zeros(2)
    for when, picture in VideoFile(path, camera.fps):
        finder = finder or SilhouetteDetector(camera.ground, picture)
        started = time.process_time()
        meter.measure(when / 1e6, picture)
        measured = time.process_time()
        found.append(finder.find(picture))
        finder.learn(1 / camera.fps, tracker.follow(1 / camera.fps, found[-1])[1])
        spent += measured - started, time.process_time() - measured
        frames.append(round(when / 1e6 * camera.fps) + 1)
    print("ms a picture: flow {:.1f}, finding and tracking {:.1f}".format(*(1000 * spent / len(found))))
    return frames, found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("site", "video", "truth", "--detections"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    cv2.setNumThreads(1)
    site = load_site(given.site)
    frames, found = find_people(site, given.video)
    truth, sets = read_mot(given.truth, frames), {"own": found}
    rate = site.settings.cameras[0].fps / (frames[1] - frames[0])
    if given.detections:
        sets["given"] = [boxes for _, boxes in read_mot(given.detections, frames)]
    for name, boxes in sets.items():
        for label, track in (("crowdtwin", own_tracks), ("ByteTrack", byte_tracks)):
            mota, idf1, switches = scores(truth, list(track(boxes, rate)))
            print(f"{name} boxes, {label}: MOTA {mota:.3f}, IDF1 {idf1:.3f}, {switches} switches")


if __name__ == "__main__":
    main()
