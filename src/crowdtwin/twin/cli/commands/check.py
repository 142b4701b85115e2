"""`crowdtwin check`"""

from crowdtwin.twin.cli.common import SiteArgument, console, counted, running


def check(site_file: SiteArgument) -> None:
    """Name each mistake in a site file, and how to mend it. Exits 0 for a usable site."""
    from crowdtwin.twin.site.doubts import doubts
    from crowdtwin.twin.site.reader import read_site

    with running():
        reading = read_site(site_file)
    for doubt in doubts(*reading):
        console.print(f"Warning: {doubt}", style="yellow")
    site = reading.site
    plan = counted(len(site.plan.storeys), "storey") if site.plan else "no plan"
    parts = [plan, counted(len(site.zones), "zone"), counted(len(site.doors), "door")]
    console.print(f"{site.name} is usable: {', '.join(parts)}.")
