"""A what-if's reply as a table."""

import json
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from crowdtwin.twin.cli.common import spoken


def print_comparison(reply: bytes) -> None:
    outcomes = json.loads(reply)
    unchanged, changed = outcomes["unchanged"], outcomes["changed"]
    table = Table("", "Ahead", "As it is", "What if", caption="Inferred, with 80% bands.", box=None)

    def add(label: str, key: str, before: dict[str, Any], after: dict[str, Any], unit: str = "") -> None:
        ahead = spoken(before["horizon"]) if "horizon" in before else ""
        table.add_row(Text(label), ahead, _figure(before, key, unit), _figure(after, key, unit))

    pairs = zip(unchanged["occupancy"], changed["occupancy"], strict=True)
    last_zone = None
    for before, after in sorted(pairs, key=lambda pair: pair[0]["zone"]):
        add("" if before["zone"] == last_zone else before["zone"], "count", before, after)
        last_zone = before["zone"]
    table.add_row()
    add("Peak density", "density", unchanged["peak_density"][-1], changed["peak_density"][-1], " /m²")
    add("Time to clear", "seconds", unchanged["time_to_clear"], changed["time_to_clear"], " s")
    Console(highlight=False).print(table)


def _figure(row: dict[str, Any], key: str, unit: str) -> str:
    if row[key] is None:
        return "later, or unknown" if key == "seconds" else "unknown"
    digits = 1 if key == "density" else 0
    value, low, high = (
        "?" if row[name] is None else f"{row[name]:.{digits}f}" for name in (key, "low", "high")
    )
    return f"{value}{unit} ({low}–{high})"
