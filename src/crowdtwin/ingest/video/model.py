"""A person finder that runs the user's ONNX model, of the YOLO or the DETR family."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from scipy.special import softmax

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.observations import Numbers
from crowdtwin.ingest.video.pictures import Boxes, Picture, areas

_LEAST_CONFIDENCE = 0.3
_SAME_PERSON = 0.5  # intersection over union
_PADDING = (114, 114, 114)  # the grey that YOLO is trained with
_IMAGENET_MEAN, _IMAGENET_SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


class ModelFinder:
    """Raises InputError for a model that cannot be run."""

    def __init__(self, path: Path, size: tuple[int, int], person: int | None) -> None:
        self._size, self._person = size, person
        if not path.is_file():
            raise InputError(f"{path}: there is no such model file")
        try:
            self._net = cv2.dnn.readNetFromONNX(str(path))
            self._outputs = sorted(self._net.getUnconnectedOutLayersNames())
            self.find(np.zeros((size[1], size[0], 3), np.uint8))
        except cv2.error as error:
            mend = "give an ONNX export of a YOLO or DETR model, and the `size` that it was exported for"
            raise InputError(f"{path}: OpenCV cannot run it at {size[0]} by {size[1]}: {mend}") from error
        except (ValueError, IndexError) as error:
            raise InputError(f"{path}: {error}") from error

    def find(self, picture: Picture) -> Boxes:
        (height, width), is_detr = picture.shape[:2], len(self._outputs) == 2
        scale = min(self._size[0] / width, self._size[1] / height)
        fitted = cv2.resize(picture, (round(width * scale), round(height * scale)))
        below, beside = self._size[1] - fitted.shape[0], self._size[0] - fitted.shape[1]
        padded = cv2.copyMakeBorder(fitted, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=_PADDING)
        blob = cv2.dnn.blobFromImage(padded, 1 / 255, swapRB=True)
        if is_detr:
            blob = (blob - _IMAGENET_MEAN[:, None, None]) / _IMAGENET_SPREAD[:, None, None]
        self._net.setInput(blob)
        boxes = read_outputs(self._net.forward(self._outputs), self._size, self._person)
        boxes[:, :4] = (boxes[:, :4] / scale).clip(0, [width, height] * 2)
        return boxes.compress(areas(boxes) > 0, axis=0)

    def learn(self, seconds: float, people: Boxes) -> None:
        pass


def read_outputs(outputs: Sequence[Picture], size: tuple[int, int], person: int | None) -> Boxes:
    """One box a person, in pixels of the model's input. The outputs' shapes tell their layout."""
    match sorted((output.shape for output in outputs), key=lambda shape: shape[-1] != 4):
        case [(1, _, 4), (1, _, _)]:  # DETR: centred boxes from 0 to 1, and logits
            places, logits = sorted(outputs, key=lambda output: output.shape[-1] != 4)
            corners = _corners(places[0] * np.tile(size, 2))
            confidence = softmax(logits[0], axis=1)[:, 1 if person is None else person]
        case [(1, _, 6)]:  # YOLO end to end: corners, confidence and class
            rows = outputs[0][0]
            corners, confidence = rows[:, :4], rows[:, 4] * (rows[:, 5] == (person or 0))
        case [(1, values, anchors)] if 4 < values < anchors:  # YOLOv8 and later: a box, then each class
            rows = outputs[0][0].T
            corners, confidence = _corners(rows[:, :4]), rows[:, 4 + (person or 0)]
        case shapes:
            raise ValueError(f"its outputs have the shapes {shapes}, which are neither YOLO's nor DETR's")
    boxes = np.column_stack([corners, confidence]).astype(np.float64)
    sound = np.isfinite(boxes).all(axis=1) & (boxes[:, 2:4] > boxes[:, :2]).all(axis=1)
    boxes = boxes[sound & (confidence > _LEAST_CONFIDENCE)]
    sized = np.hstack([boxes[:, :2], boxes[:, 2:4] - boxes[:, :2]])
    kept = cv2.dnn.NMSBoxes(sized.tolist(), boxes[:, 4].tolist(), _LEAST_CONFIDENCE, _SAME_PERSON)
    people: Boxes = boxes[np.array(kept, np.intp)]
    return people


def _corners(centred: Numbers) -> Numbers:
    return np.hstack([centred[:, :2] - centred[:, 2:] / 2, centred[:, :2] + centred[:, 2:] / 2])
