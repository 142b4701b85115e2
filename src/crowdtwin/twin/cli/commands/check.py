"""`crowdtwin check`"""

import time
from itertools import islice

from crowdtwin.ingest.times import microseconds
from crowdtwin.twin.cli.common import SiteArgument, console, running
from crowdtwin.twin.studies.formatting import format_count


def check(site_file: SiteArgument) -> None:
    """Name each mistake in a site file, and how to mend it. Exits 0 for a usable site."""
    from crowdtwin.twin.engine.schedule_file import load_schedule
    from crowdtwin.twin.site.errors import MAX_REPORTED
    from crowdtwin.twin.site.reader import read_site
    from crowdtwin.twin.site.warnings import site_warnings

    with running():
        reading = read_site(site_file)
        schedule = load_schedule(reading.site, microseconds(time.time()))
    for warning in (*islice(site_warnings(*reading), MAX_REPORTED), *schedule.rejections):
        console.print(f"Warning: {warning}", style="yellow")
    site = reading.site
    plan = format_count(len(site.plan.storeys), "storey") if site.plan else "no plan"
    parts = [plan, format_count(len(site.zones), "zone"), format_count(len(site.doors), "door")]
    parts += [format_count(len(site.settings.sources), "source")] * bool(site.settings.sources)
    console.print(f"{site.name} is usable: {', '.join(parts)}.")
