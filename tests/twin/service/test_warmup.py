import subprocess
import sys
from pathlib import Path

import pytest
import support.late_kernels
from shapely import LineString
from support.sites import feature, write_site
from support.walkers import Walkers


@pytest.mark.parametrize("people", [100, 700], ids=["full detail", "low detail"])
def test_no_kernel_is_left_to_compile_after_the_warm_up(tmp_path, people):
    plan = [*Walkers(people).plan(), feature("line", LineString([(5, 0), (5, 5)]), id="line")]
    site_file = write_site(tmp_path, plan, forecast={"budget": 100_000})
    late = subprocess.run(
        [sys.executable, "-m", "support.late_kernels", site_file, str(people)],
        cwd=Path(support.late_kernels.__file__).parents[1],
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    assert not late.stdout.strip(), late.stdout
