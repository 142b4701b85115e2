import csv

import pytest
import yaml
from PIL import Image
from support.cluster import DaskCluster
from support.sites import hall, write_site
from typer.testing import CliRunner

from crowdtwin.twin.cli.main import app

SCENARIOS = [
    {"name": "=late train", "surges": [{"door": "west", "people": 120, "seconds": 10}]},
    {"name": "alarm", "evacuate": True},
]
CONDITIONS = [{"name": "east open"}, {"name": "east shut", "doors": {"east": "closed"}}]


@pytest.fixture
def folder(tmp_path):
    """Half a minute of people who walk through the hall from west to east."""
    write_site(
        tmp_path,
        hall(),
        zones=[{"id": "left", "capacity": 60}],
        behaviours={"evacuation": {"reaction": [0, 0]}},
    )
    rows = [
        f"{tick / 2},{person},{1 + 1.3 * (tick / 2 - person):.2f},{2 + person * 7 % 16}"
        for tick in range(61)
        for person in range(31)
        if 0 <= tick / 2 - person < 22
    ]
    (tmp_path / "tracks.csv").write_text("\n".join(["time,id,x,y", *rows]))
    return tmp_path


def run(folder, listed, *options, out="out"):
    (folder / "cases.yaml").write_text(listed if isinstance(listed, str) else yaml.safe_dump(listed))
    files = [folder / name for name in ("site.yaml", "cases.yaml", "tracks.csv")]
    return CliRunner().invoke(app, ["sweep", *map(str, files), "--out", str(folder / out), *options])


def test_a_sweep_compares_each_scenario_under_each_condition_and_a_cluster_agrees(folder):
    listed = {"scenarios": SCENARIOS, "conditions": CONDITIONS}
    result = run(folder, listed, "--at=25", "--horizons=15,40")
    assert result.exit_code == 0, result.output
    with (folder / "out/sweep.csv").open(encoding="utf-8") as file:
        rows = {row["scenario"]: row for row in csv.DictReader(file)}
    assert list(rows)[:2] == ["as it is", "'=late train, east open"]
    assert [row["over capacity"] for row in rows.values()] == ["", "left", "left", "", ""]
    clear = {name: row["time to clear (s)"] for name, row in rows.items()}
    assert float(clear["alarm, east open"]) < float(clear["alarm, east shut"])
    assert Image.open(folder / "out/sweep.png").width > 1000

    with DaskCluster(folder) as dask:
        dask.add_workers(1)
        spread = run(folder, listed, "--at=25", "--horizons=15,40", "--scheduler", dask.address, out="spread")
        assert spread.exit_code == 0, spread.output
    for name in ("sweep.csv", "scenarios.csv"):
        assert (folder / "spread" / name).read_text() == (folder / "out" / name).read_text()


@pytest.mark.parametrize(
    ("listed", "cause"),
    [
        (
            "scenarios:\n- {name: a}\n- {name: b, doors: {eats: closed}}",
            "line 3: the site has no door 'eats'",
        ),
        ("scenarios:\n- {name: a, evacuat: true}", "did you mean 'evacuate'"),
        ("scenarios:\n- {name: a}\n- {name: a}", "'a' is taken"),
        ("scenarios: []", "give 1 to 1,000"),
        (
            {key: [{"name": f"{n}"} for n in range(40)] for key in ("scenarios", "conditions")},
            "1,600 scenarios",
        ),
        ("- {name: a}", "`scenarios:`"),
    ],
)
def test_a_bad_list_is_refused_with_its_place_and_cause(folder, listed, cause):
    result = run(folder, listed)
    assert (result.exit_code, cause in result.output) == (1, True), result.output


def test_a_scenario_takes_timed_measures(folder):
    held = {"kind": "hold", "at": "west", "after": 0, "seconds": 60}
    turned_away = {"kind": "divert", "at": "west", "share": 1}
    scenarios = [{"name": measure["kind"], "measures": [measure]} for measure in (held, turned_away)]
    conditions = [{"name": "one door", "doors": {"east": "out_only"}}]
    result = run(folder, {"scenarios": scenarios, "conditions": conditions}, "--at=25", "--horizons=20")
    assert result.exit_code == 0, result.output
    with (folder / "out/scenarios.csv").open(encoding="utf-8") as file:
        usual, *others = (float(row["count"]) for row in csv.DictReader(file) if row["zone"] == "left")
    assert usual > 6
    assert others == pytest.approx([0, 0], abs=2)
