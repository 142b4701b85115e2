from pathlib import Path

import pytest
from support.gpu import run_checks

HERE = Path(__file__).parent


def test_the_gpu_against_the_cpu_under_the_cuda_simulator():
    run_checks(HERE / "on_a_card.py", NUMBA_ENABLE_CUDASIM="1")


@pytest.mark.soak
def test_every_kernel_compiles_for_an_h100():
    pytest.importorskip("nvidia.cu13", reason="the compiler comes with crowdtwin[gpu]")
    run_checks(HERE / "for_an_h100.py")
