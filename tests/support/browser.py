"""A real browser for tests."""

from contextlib import contextmanager
from urllib.parse import urljoin

from playwright.sync_api import expect, sync_playwright
from support.servers import TIMEOUT, require

WALL, PHONE = {"width": 1920, "height": 1080}, {"width": 390, "height": 844}
DESK = {"width": 1280, "height": 720}

_OFFLINE = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

expect.set_options(timeout=1000 * TIMEOUT)


@contextmanager
def chromium():
    """Headless Chromium from the PATH."""
    path = require("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", *_OFFLINE])
        yield browser
        browser.close()


@contextmanager
def open_page(browser, url, viewport=WALL, **options):
    """A page at `url`. A script error, a blocked resource or a request to another host fails the test."""
    faults, root = [], urljoin(url, "/")
    with browser.new_context(viewport=viewport, **options) as context:
        page = context.new_page()
        page.set_default_timeout(1000 * TIMEOUT)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(root) or faults.append(request.url))
        page.goto(url)
        yield page
    assert not faults, faults


def region(page, name):
    return page.get_by_role("region", name=name)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def zone(page, name):
    """A zone's card or tile."""
    heading = page.get_by_role("heading", name=name, exact=True)
    return region(page, "Zones").get_by_role("listitem").filter(has=heading)


def reads(locator, text):
    expect(locator).to_contain_text(text, use_inner_text=True)
