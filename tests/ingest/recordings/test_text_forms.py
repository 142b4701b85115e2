import pytest
from support.sites import hall, write_site

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.studies.reading import read_input

# Seen from above, at 100 pixels a metre.
POINTS = [[0, 0, 0, 0], [1000, 0, 10, 0], [1000, 1000, 10, 10], [0, 1000, 0, 10]]
CAMERA = {"id": "camera", "fps": 10, "ground_points": POINTS}
BOX = "81,101,40,200"  # whose feet are at 1 m, 3 m


@pytest.fixture
def read(tmp_path):
    def read(text, cameras=(CAMERA,)):
        """Each frame's seconds and people, and the rejections."""
        (tmp_path / "input.txt").write_text(text)
        site = load_site(write_site(tmp_path, hall(), cameras=[*cameras]))
        recording = read_input(tmp_path / "input.txt", site)
        frames = {
            f.time / 1e6: {
                name: (round(x, 6), round(y, 6)) for name, x, y in zip(f.ids, f.x, f.y, strict=True)
            }
            for f in recording
        }
        return frames, [f"{rejection.place}: {rejection.cause}" for rejection in recording.rejections]

    return read


@pytest.mark.parametrize(
    "text",
    [
        f"1,7,{BOX},0.9,-1,-1,-1\n2,7,{BOX},0.8,-1,-1,-1\n",
        f"2,7,{BOX}\r\n\r\n1,7,{BOX}",
        f"frame,id,left,top,w,h,conf\n1.0, 7.0, {BOX}, 1\n2.0, 7.0, {BOX}, 1\n",
        f"0,7,{BOX},0.9,0,-1\n1,7,{BOX},0.8,0,-1\n",
        f"1,7,{BOX},1,-4.1,7.3,0\n2,7,{BOX},1,3,7.3,0\n2,8,{BOX},0,1,1,0\n",
        f"1,7,{BOX},1,-4.1,7.3,\n2,7,{BOX},1,3,7.3,\n",
        f"1,7,{BOX},1,−4.1,−7.3,0\n2,7,{BOX},1,−3,−7.3,0\n",
        "1;7;81,0;101;40;200;0,9\n2;7;81,0;101;40;200;0,9\n",
    ],
)
def test_boxes_stand_on_the_floor(read, text):
    assert read(text) == ({0: {"7": (1, 3)}, 0.1: {"7": (1, 3)}}, [])


def test_ground_truth_keeps_only_people_that_are_not_flagged(read):
    rows = [(1, 1), (0, 1), (1, 3), (1, 7), (1, 12)]
    frames, rejections = read(
        "".join(f"1,{n},{BOX},{flag},{kind},1\n" for n, (flag, kind) in enumerate(rows))
    )
    assert ([*frames[0]], rejections) == (["0", "3"], [])


def test_a_frame_without_rows_is_empty_but_one_of_bad_rows_is_unknown(read):
    frames, rejections = read(f"1,7,{BOX}\n6,-1,{BOX}\n11,7,81,101,wide,200\n21,7,{BOX}\n26,7,{BOX}\n")
    assert {time: len(people) for time, people in frames.items()} == {0: 1, 1.5: 0, 2: 1, 2.5: 1}
    assert [rejection[:16] for rejection in rejections] == ["line 2: id -1 ma", "line 3: width is"]


@pytest.mark.parametrize(
    "text",
    [
        "# PeTrack project: a.pet\n# framerate: 25 fps\n# id frame x/cm y/cm z/cm\n4 50 150 -200 176\n",
        "#framerate: 25.00\n#X,Y,Z: the agents coordinates (in metres)\n#V: speed (in m/s)\n\n"
        "#ID\tFR\tX\tY\tZ\tA\tB\tANGLE\tCOLOR\n4\t50\t1.5\t-2\t0\t0.2\t0.2\t90\t0\n",
        "# Frame rate = 12,5\n# ID FRAME X[m] Y[m]\n4  25  1,5  -2\n",
    ],
)
def test_juelich_text_is_read_in_its_own_rate_and_unit(read, text):
    assert read(text, cameras=()) == ({2: {"4": (1.5, -2)}}, [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("4 50 150 -200 176\n", "no frame rate"),
        ("# framerate: 25\n# id frame x y z\n4 50 150 -200 176\n", "no unit of length"),
        ("# framerate: 25\n# recorded in March\n4 50 150 -200 176\n", "no unit of length"),
        ("# framerate: 25\n# id frame x/cm y/m\n4 50 150 -2\n", "more than one unit"),
        ("# framerate: 25\n# framerate: 16\n# id frame x/m y/m\n4 50 1 2\n", "more than one frame rate"),
        ("# framerate: 0\n# id frame x/m y/m\n4 50 1 2\n", "the frame rate is 0"),
        ("# framerate: 25\n# frame id x/m y/m\n50 4 1 2\n", "give them as id frame x y z"),
        (f"1,-1,{BOX},0.9,-1,-1,-1\n", "holds detections"),
        (f"1,1,{BOX},0.9,0,-1,-1\n1,2,{BOX},0.9,2,-1,-1\n", "several classes"),
        ("time,zone,cont,a,b,c\n1,2,3,4,5,6\n", "any of 'cont', 'a'"),
        ("tme,id,x,y,z,speed\n1,2,3,4,5,6\n", "no column time"),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("cameras", "cause"),
    [
        ((), "one camera"),
        ((CAMERA, CAMERA | {"id": "b"}), "one camera"),
        (({"id": "a", "fps": 5},), "ground_p"),
    ],
)
def test_boxes_need_the_sites_only_camera(read, cameras, cause):
    with pytest.raises(InputError, match=cause):
        read(f"1,7,{BOX}\n", cameras)


def test_a_wide_csv_file_of_numbers_is_still_csv(read):
    assert read("frame,time,id,x,y,z\n50,2,4,1.5,-2,0\n") == ({2: {"4": (1.5, -2)}}, [])


def test_a_bad_cell_in_the_first_row_is_named(read):
    frames, rejections = read(f"1,#N/A,{BOX}\n2,7,{BOX}\n")
    assert ([*frames], rejections) == ([0.1], ["line 1: id is '#N/A': give a number"])
