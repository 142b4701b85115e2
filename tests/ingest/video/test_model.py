import os
from pathlib import Path

import cv2
import numpy as np
import pytest

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.video.model import ModelFinder, read_outputs


def yolo():
    output = np.zeros((1, 84, 8400), np.float32)
    output[0, :7, :3] = np.transpose(
        [[50, 100, 20, 40, 0.9, 0, 0], [51, 100, 20, 40, 0.8, 0, 0], [9, 9, 4, 4, 0, 0, 0.9]]
    )
    return [output]


def end_to_end():
    return [np.array([[[40, 80, 60, 120, 0.9, 0], [0, 0, 9, 9, 0.9, 2], [np.nan, 0, 9, 9, 0.9, 0]]])]


def detr():
    chances = np.array([[[0.01, 0.9, 0.01, 0.01, 0.07], [0.01, 0.01, 0.9, 0.01, 0.07]]])
    return [np.log(chances), np.array([[[0.25, 0.25, 0.1, 0.1], [0.5, 0.5, 0.1, 0.1]]])]


@pytest.mark.parametrize("outputs", [yolo, end_to_end, detr])
def test_each_layout_gives_one_box_a_person(outputs):
    assert read_outputs(outputs(), (200, 400), None) == pytest.approx(np.array([[40, 80, 60, 120, 0.9]]))


def test_a_classifier_is_refused():
    with pytest.raises(ValueError, match="neither YOLO's nor DETR's"):
        read_outputs([np.zeros((1, 1000))], (224, 224), None)


def test_a_file_that_is_no_model_is_refused(tmp_path):
    (tmp_path / "a.onnx").write_text("hello")
    for name, cause in (("a.onnx", "OpenCV cannot run it"), ("b.onnx", "no such model file")):
        with pytest.raises(InputError, match=cause):
            ModelFinder(tmp_path / name, (640, 640), None)


@pytest.mark.soak
def test_a_real_model_finds_a_real_person():
    """CROWDTWIN_TEST_DETR names the export that docs/video.md describes."""
    from matplotlib.cbook import get_sample_data

    if "CROWDTWIN_TEST_DETR" not in os.environ:
        pytest.skip("set CROWDTWIN_TEST_DETR to an ONNX export of DETR, 640 by 480")
    finder = ModelFinder(Path(os.environ["CROWDTWIN_TEST_DETR"]), (640, 480), None)
    portrait = cv2.imread(get_sample_data("grace_hopper.jpg", asfileobj=False))
    wide = cv2.copyMakeBorder(portrait, 0, 0, 600, 0, cv2.BORDER_CONSTANT)
    ((left, _, right, bottom, _),) = finder.find(wide)
    assert (left, right, bottom) == pytest.approx((600, 1112, 600), abs=60)
