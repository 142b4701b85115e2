import numpy as np
import pytest
from support.counters import DAY, HALL, HOUR, MONDAY, Building, visitors
from support.sites import write_site
from typer.testing import CliRunner

from crowdtwin.base.state import sections
from crowdtwin.twin.cli.main import app
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.reader import load_site

ROWS = visitors(4, seen=(1, 0.85))[:-20]  # it ends at 14:00, with the shop full


@pytest.fixture
def learn(tmp_path):
    def run(rows, header="time,door,in,out", door="main"):
        lines = [f"{time},{door},{entered},{left}" for time, entered, left, _ in rows]
        (tmp_path / "past.csv").write_text("\n".join([header, *lines]))
        files = write_site(tmp_path, **HALL), tmp_path / "past.csv"
        return CliRunner().invoke(app, ["learn", *map(str, files), "--state", str(tmp_path / "state")])

    return run


def memory_in(folder):
    with Store(folder / "state", load_site(folder / "site.yaml")).opened(Workers()) as memory:
        parts = {name: memory.section(name) for name in ("sensors", "health")}
        return {**memory.section("zones"), **sections(**parts)}


def test_old_counts_give_a_forecast_but_no_occupancy(learn, tmp_path):
    assert learn(ROWS).exit_code == 0
    shop = Building(tmp_path, memory=memory_in(tmp_path))
    shop.tell(MONDAY + 364 * DAY + 7 * HOUR)
    assert (shop.people(), shop.faults) == (None, {})
    shop.count(shop.now, 0, 0)
    assert shop.people() == 0
    assert shop.ahead(6.5 * HOUR) == pytest.approx(73, rel=0.35)
    assert shop.layer.biases()["main"].left > 1.03


def test_learning_again_changes_nothing(learn, tmp_path):
    learn(ROWS)
    once = memory_in(tmp_path)
    learn(ROWS)
    np.testing.assert_equal(memory_in(tmp_path), once)


def test_files_add_up_in_any_order(learn, tmp_path):
    learn(ROWS[96:])
    learn(ROWS[:96])
    assert len(memory_in(tmp_path)["history.slots"]) >= 3 * len(ROWS) - 6


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (ROWS[:3], {"door": "mian"}, "did you mean"),
        (ROWS[:3], {"header": "time,id,x,y"}, "holds tracks"),
        ([[4e9, 1, 0, 0]], {}, "in the future"),
    ],
)
def test_unusable_files_are_refused_and_nothing_is_saved(learn, tmp_path, rows, options, cause):
    result = learn(rows, **options)
    assert (result.exit_code, cause in result.output, memory_in(tmp_path)) == (1, True, {})
