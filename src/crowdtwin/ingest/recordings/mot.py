"""MOTChallenge text: `frame, id, left, top, width, height, confidence, ...`, in pixels and from 1."""

import numpy as np
from numpy.typing import NDArray

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.forms import Recording
from crowdtwin.ingest.homography import Homography
from crowdtwin.ingest.recordings.frames import FileHead, FrameRows

_BOX = ("frame", "id", "left", "top", "width", "height")
_COLUMNS = (*_BOX, "confidence", "class", "visibility")
# As the MOTChallenge format defines them.
_UNTRACKED = -1
_CLASSES = range(1, 14)  # of ground truth since MOT16
_PEOPLE = (1, 2, 7)  # pedestrian, person on a vehicle, static person
_BOX_WORDS = {"left", "bb", "w", "width"}


def is_mot(head: FileHead) -> bool:
    """The form has no header, though people add one. Any other header makes it a table."""
    lines = zip(head.lines, head.words, strict=True)
    headers = [words for line, words in lines if len(line.strip(",;|").split(head.separator)) >= len(_BOX)]
    is_ours = all(words and words[0].startswith("fr") and _BOX_WORDS.intersection(words) for words in headers)
    return head.width >= len(_BOX) and head.starts_with_number and is_ours


def read_mot(head: FileHead, ground: Homography, fps: float) -> Recording:
    """Each person stands at the middle of their box's lower edge. Raises InputError."""
    rows = FrameRows(head, _COLUMNS[: head.width])
    untracked = rows["id"] == _UNTRACKED
    if untracked.any() and untracked[rows.valid].all():
        raise InputError(f"{head.path}: every id is -1, so it holds detections: run a tracker on them first")
    people = _people(head, rows)
    rows.reject(people & untracked, "id -1 marks a detection that belongs to no track")
    rows.reject(people & ((rows["width"] <= 0) | (rows["height"] <= 0)), "the box has no width or no height")
    x, y = ground.to_floor(rows["left"] - 1 + rows["width"] / 2, rows["top"] - 1 + rows["height"])
    rows.reject(people & np.isnan(x), "the box ends above the horizon: check the camera's ground_points")
    counts_from_zero = (rows["frame"][rows.valid] == 0).any()
    return rows.as_tracks(x, y, fps=fps, zero=0 if counts_from_zero else 1, people=people)


def _people(head: FileHead, rows: FrameRows) -> NDArray[np.bool_]:
    """In ground truth the confidence is a flag, 0 to ignore. Since MOT16 a class follows it."""
    valid = rows.valid
    people = np.ones(len(rows["id"]), bool)
    if head.width == len(_BOX):
        return people
    confidences = set(np.unique(rows["confidence"][valid]).tolist())
    if confidences == {0, 1}:
        people = rows["confidence"] == 1
    # With ten columns, the last three are a position in the world or else -1.
    if head.width < 8 or (head.width > 9 and (rows["visibility"][valid] != -1).any()):
        return people
    classes = set(np.unique(rows["class"][valid]).tolist())
    if confidences <= {0, 1} and classes <= set(_CLASSES):
        return people & np.isin(rows["class"], _PEOPLE)
    if len(classes) > 1 and all(kind.is_integer() for kind in classes):
        raise InputError(
            f"{head.path}: column 8 holds several classes, not MOTChallenge's: keep only people's rows"
        )
    return people
