import subprocess
import sys
from pathlib import Path

import support.late_kernels
from support.sites import write_site
from support.walkers import Walkers


def test_no_kernel_is_left_to_compile_after_the_warm_up(tmp_path):
    site_file = write_site(
        tmp_path, Walkers(support.late_kernels.PEOPLE).plan(), forecast={"budget": 100_000}
    )
    late = subprocess.run(
        [sys.executable, "-m", "support.late_kernels", site_file],
        cwd=Path(support.late_kernels.__file__).parents[1],
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    assert not late.stdout.strip(), late.stdout
