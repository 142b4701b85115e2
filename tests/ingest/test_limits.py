import json
from datetime import UTC

import pytest

from crowdtwin.ingest.messages import decode_message
from crowdtwin.ingest.observations import RejectionCounter
from crowdtwin.ingest.tables import read_recording
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.cli.common import print_rejections


def decode(content):
    return decode_message(json.dumps(content).encode(), source="test", received=0, timezone=UTC)


def test_a_frame_of_100_000_people_passes():
    people = range(100_000)
    decoded = decode({"ids": [f"person-{n}" for n in people], "x": [*people], "y": [*people]})
    assert (len(decoded.observations[0].ids), decoded.rejections) == (100_000, ())


@pytest.mark.parametrize(("sources", "kept"), [(1, 250), (100, 1000)])
def test_of_10_000_frames_only_the_newest_reach_the_engine_but_every_count_does(sources, kept):
    frames = [{"time": n, "source": n % sources, "ids": ["a"], "x": [1], "y": [1]} for n in range(9999)]
    decoded = decode([{"time": -1, "door": "main", "in": 1, "out": 0}, *frames])
    assert [one.time // SECOND for one in decoded.observations] == [-1, *range(9999 - kept, 9999)]
    assert sum(rejection.rows for rejection in decoded.rejections) == 9999 - kept


@pytest.mark.parametrize("filling", [[[]] * 700_000, [0] * 3_100_000])
def test_a_message_of_countless_values_is_refused_unread(filling):
    (rejection,) = decode({"zone": "hall", "count": 1, "notes": filling}).rejections
    assert "more values" in rejection.cause


@pytest.mark.parametrize(
    ("content", "remark"),
    [
        ({"door": "a", "in": 1, "out": 0, "runing_total": True}, "did you mean running_total?"),
        ({"ids": ["a"], "x": [1], "y": [1], "storeys": ["1"]}, "did you mean storey?"),
        ({"door": "a", "in": 1, "out": 0, "status": "ok", "battery": 90}, None),
    ],
)
def test_a_misspelt_optional_key_is_pointed_out(content, remark):
    decoded = decode(content)
    assert len(decoded.observations) == 1
    assert [(one.rows, one.cause.partition(": ")[2]) for one in decoded.rejections] == [(0, remark)] * bool(
        remark
    )


def test_a_misspelt_optional_column_is_pointed_out(tmp_path, capsys):
    (tmp_path / "tracks.csv").write_text("time,id,x,y,Stroey,confidence\n0,a,1,1,roof,0.9\n")
    recording = read_recording(tmp_path / "tracks.csv", UTC)
    print_rejections(RejectionCounter(recording.rejections).causes)
    assert len(recording) == 1
    said = capsys.readouterr().err
    assert said == "tracks.csv, line 1: the column 'stroey' is not read: did you mean storey?\n"
