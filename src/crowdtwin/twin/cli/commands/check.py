"""`crowdtwin check`"""

import time
from itertools import islice

from crowdtwin.ingest.times import microseconds
from crowdtwin.twin.cli.common import SiteArgument, console, counted, running


def check(site_file: SiteArgument) -> None:
    """Name each mistake in a site file, and how to mend it. Exits 0 for a usable site."""
    from crowdtwin.twin.engine.schedule_file import load_schedule
    from crowdtwin.twin.site.doubts import doubts
    from crowdtwin.twin.site.mistakes import MOST_NAMED
    from crowdtwin.twin.site.reader import read_site

    with running():
        reading = read_site(site_file)
        schedule = load_schedule(reading.site, microseconds(time.time()))
    for doubt in (*islice(doubts(*reading), MOST_NAMED), *schedule.rejections):
        console.print(f"Warning: {doubt}", style="yellow")
    site = reading.site
    plan = counted(len(site.plan.storeys), "storey") if site.plan else "no plan"
    parts = [plan, counted(len(site.zones), "zone"), counted(len(site.doors), "door")]
    parts += [counted(len(site.settings.sources), "source")] * bool(site.settings.sources)
    console.print(f"{site.name} is usable: {', '.join(parts)}.")
