import sqlite3
from contextlib import closing

import pytest
from support.live import ROOMS
from support.sites import write_site

from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.service.service import Service
from crowdtwin.twin.service.store.database import StateError
from crowdtwin.twin.service.store.folder import StateFolder, StateInUseError
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.migrations.upgrade import FORMAT_VERSION

PAGE = 4096


@pytest.fixture
def site(tmp_path):
    return load_site(write_site(tmp_path, **ROOMS))


@pytest.fixture
def file(tmp_path, site):
    store = Store(tmp_path, site)
    with store.opened(Workers()):
        store.save(Engine(site).memory())
    return store.database.path


def refusal(site, file):
    before = file.read_bytes()
    with pytest.raises(StateError) as caught, Store(file.parents[1], site).opened(Workers()):
        pass
    assert file.read_bytes() == before
    return str(caught.value)


def change(file, sql):
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        connection.execute(sql)


def test_two_writers_cannot_share_a_sites_state(tmp_path, site):
    with StateFolder(tmp_path, "test"), StateFolder(tmp_path, "another site"):
        second = Service(site, port=0, state=tmp_path)
        with pytest.raises(StateInUseError, match="in use by another"), second:
            pass
    with StateFolder(tmp_path, "test"):
        pass


@pytest.mark.parametrize("name", ["..", "../elsewhere", "/etc", "a\\b"])
def test_a_sites_name_cannot_lead_out_of_the_state_folder(tmp_path, name):
    assert StateFolder(tmp_path, name).path.resolve().parent == tmp_path.resolve()


@pytest.mark.parametrize(
    "damage",
    [
        lambda good: b"",
        lambda good: b"zone,count\n",
        lambda good: good[: 3 * PAGE],
        lambda good: good[:PAGE] + bytes(PAGE) + good[2 * PAGE :],
    ],
    ids=["empty", "other", "cut", "overwritten"],
)
def test_a_damaged_state_stops_the_start_and_is_left_alone(site, file, damage):
    file.write_bytes(damage(file.read_bytes()))
    assert "move the folder away" in refusal(site, file)


def test_damage_that_sqlite_cannot_see_is_found_too(site, file):
    change(file, "UPDATE memory SET arrays = substr(arrays, 1, length(arrays) - 1)")
    assert "is damaged" in refusal(site, file)


def test_a_later_format_is_refused(site, file):
    change(file, f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    assert "upgrade crowdtwin" in refusal(site, file)
