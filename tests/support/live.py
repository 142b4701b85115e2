"""Running services for tests."""

import re
import subprocess
import sys
from contextlib import contextmanager

import httpx
from support.peers import PATIENCE
from support.sites import write_site

from crowdtwin.twin.service.service import Service
from crowdtwin.twin.site.reader import load_site

ROOMS = {
    "zones": [{"id": "hall", "capacity": 100}, {"id": "annex"}],
    "doors": [{"id": "main", "into": "hall"}],
}


@contextmanager
def live(folder, features=None, *, state=None, **keys):
    """A service in this process, and an HTTP client for it. Without features, the site is `ROOMS`."""
    site = load_site(write_site(folder, features, **(keys if features else ROOMS | keys)))
    with Service(site, port=0, state=state) as service, client_for(service.url) as client:
        yield client


def client_for(url):
    return httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False, verify=False)  # plain HTTP only


@contextmanager
def served(site_file, state, *options):
    """`crowdtwin serve` as a process of its own, with the address that it printed."""
    command = [sys.executable, "-c", "from crowdtwin.twin.cli.main import app; app()", "serve", site_file]
    with subprocess.Popen(
        [*command, "--port=0", "--state", state, *options], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process, address_of(process)
        finally:
            process.kill()


def address_of(process):
    said = ""
    while not (address := re.search(r"is live at (\S+)", said)):
        line = process.stderr.readline()
        assert line, said
        said += line
    return address[1]


def counts(client):
    return {row["zone"]: row["count"] for row in client.get("/api/occupancy").json()}
