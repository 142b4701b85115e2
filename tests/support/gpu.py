"""A stand-in for a GPU. It changes numba for good, so it needs a process of its own."""

import os
import subprocess
import sys
import threading
import time
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core.registry import CPUDispatcher

from crowdtwin.sim import backends
from crowdtwin.sim.jit import cached_by


def run_checks(file, **environment):
    """Run a file of tests in another process."""
    if find_spec("numba_cuda") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("numba-cuda is not installed")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", str(file)]
    root = Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" not in done.stdout, done.stdout


def use_simulator():
    """Let numba's CUDA simulator, which runs a kernel's threads as Python, call the shared functions."""
    from numba.cuda.simulator import kernel, kernelapi

    from crowdtwin.sim.gpu import kernels

    kernels.THREADS = 2 * kernels.WARP  # each is a thread of the system
    around = kernels.around
    kernels.around = lambda visit, template: around(_callable(visit), template)

    from crowdtwin.sim.gpu import device, sorting, stepping

    for module in (sorting, stepping):
        vars(module).update(
            {k: _callable(v) for k, v in vars(module).items() if isinstance(v, CPUDispatcher)}
        )

    launch = kernel.FakeCUDAKernel.__call__
    kernel.FakeCUDAKernel.__call__ = lambda self, *arguments: launch(self, *_memory_of(arguments))
    kernel.FakeWithinKernelCUDAArray = lambda array: array._ary
    kernel.InOut = _InPlace
    kernel.BlockThread.is_alive = _is_alive_once_still
    kernelapi.FakeCUDAShared.array = _shared_array
    device.cuda.device_array = _poisoned(device.cuda.device_array)
    device.gpu_name = lambda: "simulator"
    backends._why_no_gpu = lambda: None


@cache
def _callable(function):
    """Cached, and holding the GIL, which makes the CPU's `add_to` atomic."""
    with cached_by(function.__module__, __name__):
        return numba.njit(cache=True, fastmath=True, error_model="numpy", _nrt=False)(function.py_func)


def _memory_of(value):
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_memory_of, value))
    assert not isinstance(value, np.ndarray | np.void), "a kernel was given memory of the host"
    memory = getattr(value, "_ary", value)
    return memory[()] if isinstance(memory, np.ndarray) and not memory.ndim else memory


class _InPlace:
    def __init__(self, array):
        self.to_device = lambda _: array


def _is_alive_once_still(thread):
    """The simulator asks this in a busy loop, which would take the time that its threads need."""
    while threading.Thread.is_alive(thread) and not thread.syncthreads_blocked:
        time.sleep(1e-3)
    return threading.Thread.is_alive(thread)


def _shared_array(self, length, kind):
    """The simulator's own lets two threads each allocate one."""
    return self._allocations.setdefault(sys._getframe(1).f_lasti, np.full(length, 12345, kind))


def _poisoned(allocate):
    def allocate_poisoned(*arguments, **named):
        array = allocate(*arguments, **named)
        array[:] = 12345
        return array

    return allocate_poisoned
