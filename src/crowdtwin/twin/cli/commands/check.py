"""`crowdtwin check`"""

from crowdtwin.twin.cli.common import SiteArgument, console, running


def check(site_file: SiteArgument) -> None:
    """Name each mistake in a site file, and how to mend it."""
    from crowdtwin.twin.site.reader import load_site

    with running():
        console.print(f"{load_site(site_file).name} is usable.")
