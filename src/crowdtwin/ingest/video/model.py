"""A person finder that runs the user's ONNX model, of the YOLO, DETR or RT-DETR family.

An export does not name its family, so the outputs for a blank picture tell it. Outputs that fit no known
layout are refused: read by the wrong one, they would show an empty room.
"""

from collections.abc import Sequence
from enum import Enum, auto
from pathlib import Path

import cv2
import numpy as np
from scipy.special import expit, softmax

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.video.pictures import Boxes, Picture, areas

_MIN_CONFIDENCE = 0.3
_NMS_OVERLAP = 0.5  # intersection over union
_PADDING = (114, 114, 114)  # the grey that YOLO is trained with
_IMAGENET_MEAN, _IMAGENET_SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_MAX_FRACTION = 2.0  # chosen: coordinates that all lie below this are fractions of the input, not pixels
_MAX_QUERIES = 1000  # chosen: models that pick their own boxes give 100 to 900, and a grid of anchors more
_BACKGROUND_LOGIT = -1.0  # chosen: a model with sigmoids scores every class of an empty query below this
_COCO_CLASSES = 80  # with people first
_COCO_IDS = 91  # with people second; DETR adds one for "no object"


class OutputLayout(Enum):
    YOLO = auto()  # [1, 4 + classes, anchors]: a centred box, then each class's score
    END_TO_END = auto()  # [1, boxes, 6]: a box, its score and its class
    RT_DETR_JOINED = auto()  # [1, queries, 4 + classes]: a centred box in fractions, then each class's score
    # The rest give centred boxes in fractions, [1, queries, 4], and logits, [1, queries, classes].
    DETR = auto()  # softmax
    DEFORMABLE_DETR = auto()  # sigmoid, over COCO's ids
    RT_DETR = auto()  # sigmoid


_DETRS = (OutputLayout.DETR, OutputLayout.DEFORMABLE_DETR)
_RT_DETRS = (OutputLayout.RT_DETR, OutputLayout.RT_DETR_JOINED)


class OnnxDetector:
    """Raises InputError for a model that cannot be run, or whose outputs are not understood."""

    def __init__(self, path: Path, size: tuple[int, int], person: int | None) -> None:
        self._size = size
        self._person = person
        if not path.is_file():
            raise InputError(f"{path}: there is no such model file")
        try:
            self._net = cv2.dnn.readNetFromONNX(str(path))
            self._outputs = sorted(self._net.getUnconnectedOutLayersNames())
            self._net.setInput(np.zeros((1, 3, size[1], size[0]), np.float32))
            outputs = self._net.forward(self._outputs)
            self._layout = layout_of(outputs)
            read_outputs(outputs, size, person, self._layout)
        except cv2.error as error:
            hint = "give an ONNX export of a YOLO or DETR model, and the `size` that it was exported for"
            raise InputError(f"{path}: OpenCV cannot run it at {size[0]} by {size[1]}: {hint}") from error
        except IndexError:
            raise InputError(
                f"{path}: it has no class {person}: set `person` to its class for people"
            ) from None
        except ValueError as error:
            raise InputError(f"{path}: {error}") from error

    def find(self, picture: Picture) -> Boxes:
        height, width = picture.shape[:2]
        scale = np.divide(self._size, (width, height))
        if self._layout not in _RT_DETRS:  # which are trained on stretched pictures
            scale[:] = scale.min()
        fitted = cv2.resize(picture, (round(width * scale[0]), round(height * scale[1])))
        below = self._size[1] - fitted.shape[0]
        beside = self._size[0] - fitted.shape[1]
        padded = cv2.copyMakeBorder(fitted, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=_PADDING)
        blob = cv2.dnn.blobFromImage(padded, 1 / 255, swapRB=True)
        if self._layout in _DETRS:
            blob = (blob - _IMAGENET_MEAN[:, None, None]) / _IMAGENET_SPREAD[:, None, None]
        self._net.setInput(blob)
        boxes = read_outputs(self._net.forward(self._outputs), self._size, self._person, self._layout)
        boxes[:, :4] = (boxes[:, :4] / np.tile(scale, 2)).clip(0, [width, height] * 2)
        return boxes.compress(areas(boxes) > 0, axis=0)

    def learn(self, seconds: float, people: Boxes) -> None:
        pass


def layout_of(outputs: Sequence[Picture]) -> OutputLayout:
    """The layout that the shapes and ranges of a model's outputs fit. Raises ValueError if there is none."""
    first, *rest = ordered = _boxes_first(outputs)
    match [output.shape for output in ordered]:
        case [(1, queries, 4), (1, same, _)] if queries == same <= _MAX_QUERIES and _are_fractions(first):
            return _layout_of_logits(rest[0][0])
        case [(1, rows, 6)] if (
            rows <= _MAX_QUERIES and _are_scores(first[0, :, 4]) and _are_whole(first[0, :, 5])
        ):
            return OutputLayout.END_TO_END
        case [(1, values, anchors)] if 4 < values < anchors and _are_scores(first[0, 4:]):
            return OutputLayout.YOLO
        case [(1, rows, values)] if 4 < values < rows <= _MAX_QUERIES:
            if _are_fractions(first[0, :, :4]) and _are_scores(first[0, :, 4:]):
                return OutputLayout.RT_DETR_JOINED
    shapes = [output.shape for output in outputs]
    raise ValueError(f"its outputs, of the shapes {shapes}, are laid out as neither YOLO's nor DETR's")


def read_outputs(
    outputs: Sequence[Picture], size: tuple[int, int], person: int | None, layout: OutputLayout | None = None
) -> Boxes:
    """One box a person, in pixels of the model's input.

    Args:
        outputs: what the model gave for one picture.
        size: the width and height of its input.
        person: its class for people; None for COCO's.
        layout: that of the outputs; None to tell it from them.
    """
    layout = layout or layout_of(outputs)
    if person is None:
        person = 1 if layout in _DETRS else 0
    first, *rest = (output[0] for output in _boxes_first(outputs))
    rows = first.T if layout is OutputLayout.YOLO else first
    places = rows[:, :4]
    are_fractions = _are_fractions(places)
    if layout is OutputLayout.END_TO_END:
        confidence = rows[:, 4] * (rows[:, 5] == person)
        # YOLO gives corners in pixels, and RT-DETR centred boxes in fractions.
        is_centred = are_fractions and bool((places[:, 2:] < places[:, :2]).any())
    else:
        is_centred = True
        if rest:
            confidence = (softmax(rest[0], axis=1) if layout is OutputLayout.DETR else expit(rest[0]))[
                :, person
            ]
        else:
            confidence = rows[:, 4 + person]
    corners = (_corners(places) if is_centred else places) * (np.tile(size, 2) if are_fractions else 1)
    boxes = np.column_stack([corners, confidence]).astype(np.float64)
    valid = np.isfinite(boxes).all(axis=1) & (boxes[:, 2:4] > boxes[:, :2]).all(axis=1)
    boxes = boxes[valid & (confidence > _MIN_CONFIDENCE)]
    sized = np.hstack([boxes[:, :2], boxes[:, 2:4] - boxes[:, :2]])
    kept = cv2.dnn.NMSBoxes(sized.tolist(), boxes[:, 4].tolist(), _MIN_CONFIDENCE, _NMS_OVERLAP)
    people: Boxes = boxes[np.array(kept, np.intp)]
    return people


def _layout_of_logits(logits: Numbers) -> OutputLayout:
    classes = logits.shape[1]
    if _are_scores(logits):
        raise ValueError(
            "its outputs hold scores where DETR's hold logits: export it without post-processing"
        )
    if classes == _COCO_IDS:
        return OutputLayout.DEFORMABLE_DETR
    has_sigmoids = classes == _COCO_CLASSES or np.median(logits.max(axis=1)) < _BACKGROUND_LOGIT
    return OutputLayout.RT_DETR if has_sigmoids and classes != _COCO_IDS + 1 else OutputLayout.DETR


def _boxes_first(outputs: Sequence[Picture]) -> list[Picture]:
    """Logits of four classes have the shape of boxes, but not their range."""
    return sorted(outputs, key=lambda output: output.shape[-1] != 4 or not _are_scores(output))


def _are_fractions(coordinates: Numbers) -> bool:
    return not (np.abs(coordinates) > _MAX_FRACTION).any()


def _are_scores(values: Numbers) -> bool:
    return not ((values < 0) | (values > 1)).any()


def _are_whole(values: Numbers) -> bool:
    return not (values % 1 > 0).any()


def _corners(centred: Numbers) -> Numbers:
    return np.hstack([centred[:, :2] - centred[:, 2:] / 2, centred[:, :2] + centred[:, 2:] / 2])
