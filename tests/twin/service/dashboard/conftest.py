from contextlib import ExitStack

import pytest
from support.browser import DESK, open_page


@pytest.fixture
def enter():
    """Enters a context for the length of the test."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def visit(browser, enter):
    """Opens the dashboard at an address, or that of a service's client."""
    return lambda where, viewport=DESK: enter(
        open_page(browser, str(getattr(where, "base_url", where)), viewport)
    )
