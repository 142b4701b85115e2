import os
from pathlib import Path

import cv2
import numpy as np
import pytest

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.video.model import OnnxDetector, read_outputs


def yolo():
    output = np.zeros((1, 84, 8400), np.float32)
    output[0, :7, :3] = np.transpose(
        [[50, 100, 20, 40, 0.9, 0, 0], [51, 100, 20, 40, 0.8, 0, 0], [9, 9, 4, 4, 0, 0, 0.9]]
    )
    return [output]


def end_to_end():
    return [np.array([[[40, 80, 60, 120, 0.9, 0], [0, 0, 9, 9, 0.9, 2], [np.nan, 0, 9, 9, 0.9, 0]]])]


def detr():
    probabilities = np.array([[[0.01, 0.9, 0.01, 0.01, 0.07], [0.01, 0.01, 0.9, 0.01, 0.07]]])
    return [np.log(probabilities), np.array([[[0.25, 0.25, 0.1, 0.1], [0.5, 0.5, 0.1, 0.1]]])]


def with_sigmoids(classes, person):
    logits, boxes = np.full((1, 300, classes), -4.0), np.tile([0.5, 0.5, 0.1, 0.1], (1, 300, 1))
    logits[0, 0, person] = logits[0, 1, 2] = np.log(9)
    boxes[0, 0, :2] = 0.25
    return [logits, boxes]


def rt_detr():
    return with_sigmoids(80, 0)


def rt_detr_of_four_classes():
    return with_sigmoids(4, 0)


def deformable_detr():
    return with_sigmoids(91, 1)


def rt_detr_joined():
    logits, boxes = rt_detr()
    return [np.concatenate([boxes, 1 / (1 + np.exp(-logits))], axis=2)]


def rt_detr_end_to_end():
    return [np.array([[[0.25, 0.25, 0.1, 0.1, 0.9, 0], [0.5, 0.5, 0.1, 0.1, 0.9, 2]]])]


@pytest.mark.parametrize(
    "outputs",
    [
        yolo,
        end_to_end,
        detr,
        deformable_detr,
        rt_detr,
        rt_detr_of_four_classes,
        rt_detr_joined,
        rt_detr_end_to_end,
    ],
)
def test_each_layout_gives_one_box_a_person(outputs):
    assert read_outputs(outputs(), (200, 400), None) == pytest.approx(np.array([[40, 80, 60, 120, 0.9]]))


@pytest.mark.parametrize(
    "outputs",
    [
        [np.zeros((1, 1000))],
        [np.full((1, 25200, 6), 0.5)],
        [np.full((1, 8400, 85), 0.5)],
        [np.full((1, 8400, 4), 99.0), np.full((1, 8400, 80), 0.5)],
        [np.full((1, 56, 8400), 99.0)],
        [np.full((1, 300, 4), 0.5), np.full((1, 300, 80), 0.5)],
    ],
    ids=["classifier", "YOLOv5 of one class", "YOLOX", "YOLO-NAS", "poses", "scores for logits"],
)
def test_outputs_of_another_layout_are_refused(outputs):
    with pytest.raises(ValueError, match="its outputs"):
        read_outputs(outputs, (224, 224), None)


def test_a_file_that_is_no_model_is_refused(tmp_path):
    (tmp_path / "a.onnx").write_text("hello")
    for name, cause in (("a.onnx", "OpenCV cannot run it"), ("b.onnx", "no such model file")):
        with pytest.raises(InputError, match=cause):
            OnnxDetector(tmp_path / name, (640, 640), None)


@pytest.mark.soak
def test_a_real_model_finds_a_real_person():
    """CROWDTWIN_TEST_DETR names the export that docs/reference/sensors.md describes."""
    from matplotlib.cbook import get_sample_data

    if "CROWDTWIN_TEST_DETR" not in os.environ:
        pytest.skip("set CROWDTWIN_TEST_DETR to an ONNX export of DETR, 640 by 480")
    finder = OnnxDetector(Path(os.environ["CROWDTWIN_TEST_DETR"]), (640, 480), None)
    portrait = cv2.imread(get_sample_data("grace_hopper.jpg", asfileobj=False))
    wide = cv2.copyMakeBorder(portrait, 0, 0, 600, 0, cv2.BORDER_CONSTANT)
    ((left, _, right, bottom, _),) = finder.find(wide)
    assert (left, right, bottom) == pytest.approx((600, 1112, 600), abs=60)
