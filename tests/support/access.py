"""Services that want tokens."""

import os
from contextlib import ExitStack, contextmanager
from unittest import mock

from support.live import ROOMS, client_for
from support.sites import write_site
from websockets.sync.client import connect

from crowdtwin.twin.service.service import Service
from crowdtwin.twin.site.reader import load_site

TOKENS = {role: f"{role}-token-for-these-tests" for role in ("view", "operate", "send")}
VARIABLES = {f"CROWDTWIN_{role.upper()}_TOKEN": token for role, token in TOKENS.items()}


def bearer(role):
    return {"Authorization": f"Bearer {TOKENS[role]}"}


@contextmanager
def protected(folder, variables=VARIABLES, keys=None, **options):
    """A service in this process that has a token for each role, and an HTTP client that has none."""
    site = load_site(write_site(folder, **ROOMS, **keys or {}))
    with ExitStack() as parts:
        with mock.patch.dict(os.environ, variables):
            service = parts.enter_context(Service(site, **{"port": 0} | options))
        yield service, parts.enter_context(client_for(service.url))


def open_socket(client, **options):
    return connect(str(client.base_url.copy_with(scheme="ws", path="/live")), proxy=None, **options)
