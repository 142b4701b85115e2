"""Running services for tests."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx
from support.servers import TIMEOUT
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
    return httpx.Client(base_url=url, timeout=TIMEOUT, trust_env=False, verify=False)  # plain HTTP only


def program(prelude=""):
    """The command line of `crowdtwin`. `prelude` is Python that runs before it."""
    return [sys.executable, "-c", f"{prelude}\nfrom crowdtwin.twin.cli.main import app; app()"]


@contextmanager
def launched(command, **options):
    """A process whose `stdout` has all that it says. It is killed on leaving."""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def said_until(process, words):
    """What it says, to the end of the line that has these words."""
    said = ""
    while words not in said:
        line = process.stdout.readline()
        assert line, said
        said += line
    return said


def address_in(said):
    return re.search(r"is live at (\S+)", said)[1]


def interrupt(process):
    """Ctrl-C must end it without a word."""
    process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=TIMEOUT)[0], process.returncode) == ("", 0)


@contextmanager
def served(site_file, state, *options):
    """`crowdtwin serve` as a process of its own, with the address that it printed."""
    with launched([*program(), "serve", site_file, "--port=0", "--state", state, *options]) as process:
        yield process, address_in(said_until(process, "is live at"))


def counts(client):
    return {row["zone"]: row["count"] for row in client.get("/api/occupancy").json()}
