import subprocess
import sys

import pytest
from support.halls import hall
from support.sites import hall as hall_plan
from support.sites import write_site
from typer.testing import CliRunner

from crowdtwin.sim import backends
from crowdtwin.sim.backends import MIN_GPU_PEOPLE, Backend, BackendError, chosen
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.cli.main import app

WITHOUT_A_DRIVER = f"""
import ctypes, sys
from crowdtwin.sim.hall import hall
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.simulator import Simulator

def missing(name):
    raise OSError(name)

world, crowd = hall({MIN_GPU_PEOPLE}, ModelSettings())
simulator = Simulator(world, ModelSettings())
simulator.advance(crowd, 1, backend="cpu")
ctypes.CDLL = missing
simulator.advance(crowd, 1)
print(crowd.step, *(name for name in sys.modules if "cuda." in name or "sim.gpu" in name))
"""


def test_without_a_gpu_a_large_crowd_runs_and_nothing_is_imported_or_said():
    done = subprocess.run([sys.executable, "-c", WITHOUT_A_DRIVER], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["2"], "")


@pytest.mark.parametrize(("value", "backend"), [("", Backend.AUTO), (" CPU", Backend.CPU)])
def test_the_environment_names_the_back_end_unless_the_caller_does(monkeypatch, value, backend):
    monkeypatch.setenv("CROWDTWIN_BACKEND", value)
    assert (chosen(), chosen(Backend.AUTO)) == (backend, Backend.AUTO)


@pytest.mark.parametrize(
    ("value", "cause"),
    [("cuda", "is 'cuda': give one of auto, cpu, gpu"), ("gpu", "set to gpu, but there is none")],
)
def test_a_back_end_that_cannot_be_had_is_refused(monkeypatch, tmp_path, value, cause):
    monkeypatch.setenv("CROWDTWIN_BACKEND", value)
    monkeypatch.setattr(backends, "_why_no_gpu", lambda: "there is none")
    with pytest.raises(BackendError, match=cause):
        Simulator.advance(*hall(4), 1)
    result = CliRunner().invoke(app, ["check", str(write_site(tmp_path, hall_plan()))])
    assert result.exit_code == 1
    assert cause in result.output


def test_the_screens_of_the_trial_hall_send_people_round_corners():
    simulator, crowd = hall(900, walls=True)
    simulator.advance(crowd, 1)
    assert (crowd.people["waypoint"] >= 0).mean() > 0.5
    assert (crowd.people["desired_speed"] > 0).all()
