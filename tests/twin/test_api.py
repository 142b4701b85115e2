import re
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import matplotlib as mpl
from support.sites import hall, write_site

import crowdtwin
from crowdtwin import twin

PAGE = Path(__file__).parents[2] / "docs/reference/python.md"


def test_the_examples_of_the_manual_run(tmp_path, monkeypatch, capsys):
    write_site(tmp_path, hall())
    (tmp_path / "people.csv").write_text("time,id,x,y,door\n0,a,2,5,east\n")
    monkeypatch.chdir(tmp_path)
    mpl.use("agg")
    names = {}
    for example in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
        exec(example, names)
    assert "left 2.0" in capsys.readouterr().out
    assert "capacity" in set(names["replayed"].alerts.kind)
    assert "Runners" in set(names["hurried"].rule)
    assert (tmp_path / "forecast.png").exists()
    answer = names["answer"]
    assert answer.changed.occupancy.value[0].sum() > answer.unchanged.occupancy.value[0].sum() + 30
    assert (tmp_path / "reports" / "occupancy.csv").exists()
    assert names["run"].time_to_clear > 0
    assert names["started"].site.plan.walkable("0").area == 600


def test_the_package_exports_the_names_of_the_api():
    assert {"Engine", "load_site", "simulate", "Service"} <= set(dir(crowdtwin)) == set(twin.__all__)
    assert all(getattr(twin, name) is getattr(crowdtwin, name) for name in twin.__all__)
    assert not hasattr(twin, "Driver")


def test_the_import_loads_nothing_and_tells_the_version():
    loaded = "[name for name in sys.modules if name.startswith(('numpy', 'crowdtwin.'))]"
    code = f"import sys, crowdtwin; print({loaded}, crowdtwin.__version__)"
    version = tomllib.loads((PAGE.parents[2] / "pyproject.toml").read_text())["project"]["version"]
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
        == f"[] {version}\n"
    )


def test_the_paths_that_the_first_release_showed_still_give_the_same_objects():
    for module, names in {
        "twin": "Engine Memory TimeForm TrackFrame sweep Service start_site replay_recordings simulate",
        "ingest.times": "HOUR MINUTE",
        "twin.scenarios.station": "Station",
        "sim.crowd": "ANY_EXIT WALKING Crowd",
        "sim.doors": "Passage",
        "sim.layout": "Layout",
        "sim.plan": "Door Floor Plan",
        "sim.settings": "ModelSettings",
        "sim.simulator": "Simulator",
    }.items():
        for name in names.split():
            assert getattr(import_module(f"crowdtwin.{module}"), name) is getattr(crowdtwin, name)


def test_the_engine_loads_without_the_service_the_plots_or_the_importers():
    heavy = "{'fastapi', 'matplotlib', 'ezdxf', 'narwhals', 'pandas'}"
    code = f"import sys; from crowdtwin.twin import Engine, load_site; print({heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_the_command_line_starts_without_the_heavy_imports():
    code = "import sys, crowdtwin.twin.cli.main; print({'numba', 'fastapi', 'scipy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
