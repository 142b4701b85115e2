"""A made-up week of two rooms, whose figures can be worked out by hand."""

from support.sites import write_site
from typer.testing import CliRunner

from crowdtwin.twin.cli.main import app

NASTY = '=1+1 <b onclick="x">&'
SITE = {
    "timezone": "Europe/Vienna",
    "hours": "Mo-Fr 08:00-12:00",
    "calendar": [{"from": "2025-03-04", "kind": "exams"}],
    "schedule": "bookings.csv",
    "zones": [
        {"id": "house"},
        {"id": "hall", "capacity": 50, "within": "house"},
        {"id": "lab", "capacity": 10, "within": "house", "display_name": NASTY},
    ],
    "doors": [{"id": "main", "into": "hall"}, {"id": "side", "into": "lab"}],
}
BOOKINGS = """start,end,zone
2025-03-03 09:00,2025-03-03 10:00,hall
2025-03-03 09:00,2025-03-03 10:00,hall
2025-03-04 08:00,2025-03-04 08:30,hall
"""
# Monday: 40 in the hall from 09:00 to 10:00, and 60 for 36 s of that. Tuesday: 20 from 10:00 to 11:00.
# The lab's counter begins on Tuesday at 09:00, with 4 who stay for two hours. The files end at 12:00.
COUNTS = """time,door,in,out
2025-03-03 07:00:00,main,1,1
2025-03-03 09:00:00,main,40,0
2025-03-03 09:20:10,main,20,0
2025-03-03 09:20:46,main,0,20
2025-03-03 10:00:00,main,0,40
2025-03-04 09:00:00,side,4,0
2025-03-04 10:00:00,main,20,0
2025-03-04 11:00:00,main,0,20
2025-03-04 11:00:00,side,0,4
2025-03-04 12:00:00,main,0,0
"""


def crowdtwin(*arguments, status=0):
    result = CliRunner().invoke(app, [*map(str, arguments)])
    assert result.exit_code == status, result.output
    return result.output


def learned(folder, counts=COUNTS, **keys):
    """Write the site, and learn the counts into a state in the same folder."""
    site = write_site(folder, **SITE | keys)
    (folder / "bookings.csv").write_text(BOOKINGS)
    (folder / "counts.csv").write_text(counts)
    crowdtwin("learn", site, folder / "counts.csv", "--state", folder)
    return site
