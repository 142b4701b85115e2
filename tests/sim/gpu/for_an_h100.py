"""Compile every kernel for an H100, which the simulator does not do. `pytest -s` on this file lists them."""

import gc
import re
from types import SimpleNamespace

import numpy as np
import pytest
from cuda.bindings import nvjitlink
from numba import cuda
from support import crowds
from support.halls import hall

from crowdtwin.sim.behaviours.attraction import _write_bucket
from crowdtwin.sim.gpu import kernels, sorting, stepping
from crowdtwin.sim.gpu.device import GpuProcessor
from crowdtwin.sim.gpu.kernels import kernel_of
from crowdtwin.sim.processor import Pass

HOPPER = (9, 0)
MAX_REGISTERS = 80  # for the step: with more, fewer than 24 of a multiprocessor's 64 warps can be resident


@pytest.fixture(scope="module")
def launches(tmp_path_factory):
    """Each kernel, with the types that it is launched with."""
    launches = set()

    def note(_, kernel, threads, *arguments):
        launches.add((kernel, tuple(map(kernel.typeof_pyval, arguments))))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(GpuProcessor, "launch", note)
        for name in ("fetch", "send"):
            patch.setattr(GpuProcessor, name, lambda *_: None)
        patch.setattr(cuda, "stream", lambda: 0)
        patch.setattr(cuda, "to_device", lambda array, stream: array)
        patch.setattr(cuda, "device_array", lambda size, kind, stream: np.zeros(size, kind))
        for run in (hall(2500), *(build(tmp_path_factory.mktemp("site")) for build in crowds.CROWDS)):
            stepping.advance(*run, 1)
    return launches


@pytest.fixture(scope="module")
def compiled(launches):
    with pytest.MonkeyPatch.context() as patch:
        device = SimpleNamespace(compute_capability=HOPPER)
        patch.setattr(cuda.dispatcher, "get_current_device", lambda: device)
        return [
            (kernel, cuda.compile_ptx(kernel.py_func, types, cc=HOPPER, fastmath=True)[0])
            for kernel, types in launches
        ]


def name_of(kernel):
    return f"{kernel.py_func.__module__.rpartition('.')[2]}.{kernel.py_func.__qualname__}"


def test_every_kernel_and_every_pass_is_launched_with_one_set_of_types(launches):
    passes = {
        kernel_of(thing) for thing in gc.get_objects() if type(thing) is Pass and thing is not _write_bucket
    }
    things = (thing for module in (kernels, sorting, stepping) for thing in vars(module).values())
    own = {thing for thing in things if type(thing) is cuda.dispatcher.CUDADispatcher}
    assert sorted(name_of(kernel) for kernel, _ in launches) == sorted(map(name_of, own | passes))


def test_the_step_and_the_routing_use_no_double_precision(compiled):
    hot = [ptx for kernel, ptx in compiled if name_of(kernel).startswith(("stepping", "sorting", "steering"))]
    assert len(hot) > 5
    assert not any(".f64" in ptx for ptx in hot)


def assemble(ptx):
    """The report of the assembler that numba uses on a GPU."""
    linker = nvjitlink.create(2, ["-arch=sm_90", "-Xptxas=-v"])
    nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx.encode(), len(ptx), "kernel.ptx")
    nvjitlink.complete(linker)
    report = bytearray(nvjitlink.get_info_log_size(linker))
    nvjitlink.get_info_log(linker, report)
    nvjitlink.destroy(linker)
    return report.decode()


def test_no_kernel_spills_registers(compiled):
    for name, ptx in sorted((name_of(kernel), ptx) for kernel, ptx in compiled):
        report = assemble(ptx)
        registers, stack, spills = (
            max(map(int, re.findall(rf"(\d+) {what}", report)))
            for what in ("registers", "bytes stack frame", "bytes spill")
        )
        print(f"{name:40} {registers:4} registers, {stack} bytes of stack, {spills} spilled")
        assert spills == 0
        if name == "stepping._walk":
            assert registers <= MAX_REGISTERS
            assert stack == 0
