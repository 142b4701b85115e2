import pytest
from PIL import Image
from typer.testing import CliRunner

from crowdtwin.twin.cli.main import app
from crowdtwin.twin.site.reader import load_site

HALL = "POLYGON ((0 0, 30 0, 30 20, 0 20, 0 0))"


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)))


def test_it_says_what_it_found_and_what_is_next_and_never_overwrites(tmp_path):
    (file := tmp_path / "hall.wkt").write_text(HALL)
    out = tmp_path / "Main hall #2"
    said = run("init", file, "--out", out, "--timezone", "Europe/Vienna").stderr
    assert "30.0 by 20.0 m, 600 m² of floor on 1 storey, 1 zone, 0 doors" in said
    assert f"It has no doors, so nobody can be counted in or out: run `crowdtwin setup '{out}'`" in said
    assert f"crowdtwin serve '{out}'" in said
    assert run("check", out).stderr == "Main-hall-2 is usable: 1 storey, 1 zone, 0 doors.\n"
    (out / "site.yaml").unlink()
    again = run("init", file, "--out", out, "--units", "ft")
    assert (again.exit_code, "plan.geojson exists already" in again.stderr) == (1, True)
    assert "30.0" in (out / "plan.geojson").read_text()


def test_a_picture_starts_a_site_that_awaits_its_scale(tmp_path):
    Image.new("RGB", (40, 30)).save(tmp_path / "plan.PNG")
    said = run("init", tmp_path / "plan.PNG", "--out", tmp_path / "out", "--timezone", "Asia/Tokyo").stderr
    settings = load_site(tmp_path / "out").settings
    assert ("scale" in said, len(settings.backdrops), settings.timezone) == (True, 1, "Asia/Tokyo")


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.dwg", [], "export it as DXF"),
        ("a.numbers", [], "save it as .xlsx"),
        ("missing.wkt", [], "No such file"),
        ("a.wkt", ["--timezone", "Vienna"], "did you mean 'Europe/Vienna'"),
        ("a.wkt", ["--name", "a/b"], "cannot name a topic"),
        ("a.wkt", ["--layer", "a=wall"], "has no layers"),
        ("a.wkt", ["--layer", "walls"], "give NAME=ROLE"),
        ("a.wkt", ["--layer", "a=wal"], "did you mean 'wall'"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_no_folder(tmp_path, name, options, cause):
    (tmp_path / "a.wkt").write_text(HALL)
    result = run("init", tmp_path / name, "--out", tmp_path / "out", *options)
    assert (result.exit_code, cause in result.stderr, (tmp_path / "out").exists()) == (1, True, False)
