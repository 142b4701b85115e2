"""`crowdtwin demo` as users run it."""

import os
import re
import shutil
import socket
import subprocess
import sys
import zlib
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.browser import chromium, open_page
from support.live import client_for, counts, interrupt, launched, said_until
from support.servers import LOOPBACK, MqttClient, eventually, free_port, require

from crowdtwin.sim.jit import cache_folder
from crowdtwin.twin.demo import demo

ROOT = Path(__file__).parents[3]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


@contextmanager
def running(command, folder, **environment):
    """Yields the dashboard's address and the broker's port. Ctrl-C must then end it without a word."""
    with launched([*command, "demo", "--port=0"], cwd=folder, env=os.environ | environment) as process:
        said = said_until(process, "Ctrl-C")
        yield re.search(r"http://\S+", said)[0], int(re.search(r"MQTT at \S+:(\d+)", said)[1])
        interrupt(process)


def check_it_works(url, broker_port):
    with MqttClient(broker_port, "crowdtwin/riverside/in/+") as listener:
        assert b'"ids"' in listener.receive("crowdtwin/riverside/in/hall-camera").payload
    with client_for(url) as client:
        eventually(lambda: (counts(client)["platform"] or 0) > 20)
        eventually(lambda: client.get("/api/situation").json()["doors"])
        assert client.get("/static/vendor/uplot.js").is_success


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the sources as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "src", folder / "src")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = [require("git"), "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--no-gpg-sign", "-m", "Test"]):
        subprocess.run([*git, *step], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def requirements(repository, tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", dist, repository]
    subprocess.run(build, check=True)
    return {"wheel": next(dist.glob("*.whl")), "git": f"git+{repository.as_uri()}"}


def install_alone(requirement, target):
    """Install crowdtwin without its dependencies, and return the package's files."""
    shutil.rmtree(target, ignore_errors=True)
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--target", target]
    subprocess.run([*PIP, "install", *options, requirement], check=True)
    return {path.relative_to(target): path.read_bytes() for path in target.glob("crowdtwin/**/*.*")}


def test_a_wheel_and_a_git_url_install_the_same_demo_and_it_runs(requirements, tmp_path):
    # numba finds compiled kernels by path and date, so with both fixed only the first run compiles.
    target = cache_folder() / f"test-install-{zlib.crc32(bytes(ROOT)):x}"
    files = install_alone(requirements["wheel"], target)
    assert files == install_alone(requirements["git"], tmp_path / "from-git")
    for path in files:
        os.utime(target / path, (0, 0))
    where = [sys.executable, "-c", "import crowdtwin; print(crowdtwin.__file__)"]
    assert str(target) in subprocess.check_output(where, env={"PYTHONPATH": target}, text=True)
    with running([sys.executable, target / "bin" / "crowdtwin"], tmp_path, PYTHONPATH=target) as addresses:
        check_it_works(*addresses)


@pytest.mark.soak
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_shows_an_alert_when_installed_in_a_fresh_environment(requirements, origin, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    programs = tmp_path / "venv" / "bin"
    subprocess.run([programs / "python", *PIP[1:], "install", requirements[origin]], check=True)
    with chromium() as browser, running([programs / "crowdtwin"], tmp_path) as (url, broker_port):
        check_it_works(url, broker_port)
        with open_page(browser, url) as page:
            expect(page.get_by_role("region", name="Alerts")).to_contain_text("Dispersal")


def test_a_busy_usual_port_gives_way_to_a_free_one(monkeypatch):
    monkeypatch.setattr(demo, "DEFAULT_PORT", free_port())
    assert demo.usual_or_any_port() == demo.DEFAULT_PORT
    with socket.create_server((LOOPBACK, demo.DEFAULT_PORT)):
        assert demo.usual_or_any_port() == 0
