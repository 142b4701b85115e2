"""What cannot be read whole is refused with its cause, and left as it was."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from crowdtwin.twin import InputError, Memory, ReplayOptions, replay_recordings


def execute(file, statement):
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def dump(file):
    with closing(sqlite3.connect(file)) as connection:
        return [*connection.iterdump(), connection.execute("PRAGMA user_version").fetchone()]


def rewritten(path, change):
    with np.load(path) as file:
        arrays = dict(file)
    change(arrays)
    np.savez(path, **arrays)
    return path


def test_every_later_format_is_refused(release):
    twin, later = release("makers"), "format 99, from a later release"
    with pytest.raises(InputError, match=later):
        Memory.load(rewritten(twin.folder / "memory.npz", lambda arrays: arrays.update(version=99)))
    recording = twin.folder / "run.ctrec"
    recording.write_bytes(recording.read_bytes().replace(b"recording 1", b"recording 99"))
    with pytest.raises(InputError, match=later):
        replay_recordings(twin.site, [recording], twin.folder / "out", ReplayOptions())
    execute(twin.state_file, "PRAGMA user_version = 99")
    with pytest.raises(InputError, match=later), twin.serving():
        pass


@pytest.mark.parametrize("name", ["counters", "makers", "tracks"])
def test_no_key_of_a_memory_can_be_missing_or_unknown(release, name):
    path = release(name).folder / "memory.npz"
    sections = Memory.load(path).sections
    for section, arrays in sections.items():
        with pytest.raises(ValueError, match="unknown key 'stray'"):
            Memory.from_stored({section: {**arrays, "stray": np.zeros(1)}})
        for key in arrays:
            if len(arrays) > 1 and not key.startswith("place."):  # those appear as they are learned
                with pytest.raises(ValueError, match=f"lacks the key '{key}'"):
                    Memory.from_stored({section: {k: v for k, v in arrays.items() if k != key}})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda arrays: arrays.pop("zones/counters.json"), "lacks the key 'counters.json'"),
        (lambda arrays: arrays.pop("skill/tables"), "lacks the key 'tables'"),
        (lambda arrays: arrays.update({"weather/rain": np.zeros(1)}), "unknown section 'weather'"),
        (lambda arrays: arrays.update(version=0), "no format 0"),
    ],
)
def test_an_old_memory_that_is_not_whole_is_refused(release, change, cause):
    with pytest.raises(InputError, match=f"memory.npz is damaged.*{cause}"):
        Memory.load(rewritten(release("makers").folder / "memory.npz", change))


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE events SET event = CAST('{}' AS BLOB) WHERE rowid = (SELECT max(rowid) FROM events)",
        "UPDATE memory SET section = 'weather' WHERE section = 'skill'",
    ],
)
def test_an_upgrade_that_fails_leaves_the_state_for_the_earlier_release(release, damage):
    twin = release("counters")
    execute(twin.state_file, damage)
    before = dump(twin.state_file)
    with pytest.raises(InputError, match="is damaged"), twin.serving():
        pass
    assert dump(twin.state_file) == before
    assert before[-1] == (1,)


def test_a_state_that_cannot_be_written_is_not_called_damaged(release, monkeypatch):
    twin, connect = release("makers"), sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *given, **named: connect(*given, **named | {"timeout": 0}))
    with closing(connect(twin.state_file, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(InputError, match=r"cannot be upgraded.*locked"), twin.serving():
            pass
