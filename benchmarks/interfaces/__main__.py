"""Time each feature through each interface, on a small and a large site.

cd benchmarks && python -m interfaces [commands] [python] [live]
"""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from interfaces import commands, library, live
from interfaces.inputs import SIZES, Inputs

PARTS = {"commands": commands.timings, "python": library.timings, "live": live.timings}


def main() -> None:
    seconds = defaultdict(list)
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            inputs = Inputs(Path(folder), size)
            for part in sys.argv[1:] or PARTS:
                for interface, feature, took in PARTS[part](inputs):
                    seconds[interface, feature].append(took)
                    print(f"{size.people:>6} {interface}, {feature}: {took:.4f} s", file=sys.stderr)
    print("| interface | feature | small | large |\n| --- | --- | --- | --- |")
    for (interface, feature), both in sorted(seconds.items(), key=lambda pair: pair[0][0]):
        cells = [f"{took:.1f} s" if took >= 1 else f"{1000 * took:.{int(took < 0.01)}f} ms" for took in both]
        print("|", " | ".join([interface, feature, *cells]), "|")


main()
