from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from msgspec import msgpack
from support.sites import door_count, frame, level

from crowdtwin.base.arrays import Numbers
from crowdtwin.base.records import stored
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.observations import Observation, VelocityField
from crowdtwin.ingest.recordings.journal import Journal, JournalWriter
from crowdtwin.ingest.recordings.packing import Tagged, TagRegistry, pack, tagged, unpack

RECORD = np.dtype([("count", "<i4"), ("place", "<f8", (2,))])
GRID = np.arange(24, dtype=np.float32).reshape(3, 4, 2)
CONTENTS = [b"first", b"second" * 9, b"third"]


@stored("novel", grid="cells", size="size")
@dataclass(frozen=True, kw_only=True)
class Novel(Observation):
    grid: Numbers
    size: tuple[int, int]


@pytest.fixture
def written(tmp_path):
    writer = JournalWriter(path := tmp_path / "day.ctrec", CONTENTS[0], 0, version=1)
    for time, content in enumerate(CONTENTS[1:], 1):
        writer.append(content, time)
    writer.close()
    return path


@pytest.mark.parametrize(
    "item",
    [
        frame(1, ["é", "b"], [1, 2], [3, 4], storeys=np.array(["", "top"]), received=2),
        frame(1, [], [], []),
        door_count(1, "main", 3, 1, start=np.int64(5), sequence=7, running_total=True),
        level(1, "hall", 4),
        VelocityField(source="c", time=1, received=2, velocity=GRID, moving=GRID[..., 0], size=(4, 3)),
        Novel(source=np.str_("new"), time=1, received=1, grid=np.ones((2, 0, 2), np.float32), size=(4, 3)),
    ],
)
def test_any_kind_of_observation_comes_back_the_same(item):
    again = TagRegistry(Observation).build(*unpack(pack(tagged(item)), Tagged))
    assert type(again) is type(item)
    np.testing.assert_equal(vars(again), vars(item))


@given(arrays.arrays(arrays.scalar_dtypes() | st.just(RECORD), arrays.array_shapes(min_dims=0)))
def test_an_array_comes_back_bit_for_bit(array):
    again = unpack(pack(array), np.ndarray)
    assert (again.dtype, again.shape, again.tobytes()) == (array.dtype, array.shape, array.tobytes())


@pytest.mark.parametrize("layout", ["|O", "nonsense", 7])
def test_no_objects_are_built_from_a_file(layout):
    with pytest.raises(ValueError, match=r"OBJECT|valid type"):
        unpack(msgpack.encode(msgpack.Ext(1, msgpack.encode((layout, [1], bytes(8))))), np.ndarray)


def test_only_its_owner_can_read_it(written):
    assert written.stat().st_mode & 0o777 == 0o600


def test_a_cut_or_a_wrong_byte_anywhere_costs_only_what_follows(written):
    whole, kept = written.read_bytes(), []
    for at in range(whole.index(b"\n") + 1, len(whole)):
        results = []
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            written.write_bytes(damaged)
            try:
                results.append(list(Journal.open(written, max_version=1)))
            except InputError:
                results.append([])
        assert results[0] == results[1] == CONTENTS[: len(results[0])]
        kept.append(len(results[0]))
    assert kept == sorted(kept)
    assert set(kept) == {0, 1, 2}


def test_a_later_format_is_refused(written):
    written.write_bytes(written.read_bytes().replace(b"recording 1", b"recording 2"))
    with pytest.raises(InputError, match="format 2, from a later release"):
        Journal.open(written, max_version=1)
