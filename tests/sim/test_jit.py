import os
import subprocess
import sys

CALLEE = """
from crowdtwin.sim.jit import scalar

@scalar
def answer():
    return {}
"""
CALLER = """
from crowdtwin.callee import answer
from crowdtwin.sim.jit import kernel

@kernel
def ask():
    return answer()
"""
ASK = """
import crowdtwin
crowdtwin.__path__.append('.')
from crowdtwin.caller import ask
from crowdtwin.sim.jit import on_first_compile
with on_first_compile(lambda: print('compiling')):
    print(ask())
"""


def python(code, folder):
    env = os.environ | {"CROWDTWIN_CACHE": str(folder / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_kernel_is_cached_away_from_its_source_until_a_function_that_it_calls_changes(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    assert python(ASK, tmp_path) == ["compiling", "1"]
    assert python(ASK, tmp_path) == ["1"]
    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    assert python(ASK, tmp_path) == ["compiling", "2"]
    assert {path.name for path in tmp_path.iterdir()} == {"caller.py", "callee.py", "cache"}


def test_the_simulator_imports_without_shapely(tmp_path):
    python("import sys; sys.modules['shapely'] = None; import crowdtwin.sim.simulator", tmp_path)
