"""The page and the widget in a real browser."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect
from support.browser import PHONE, WALL, open_page, reads, region
from support.live import live
from support.servers import LOOPBACK, eventually

NAME = "<b>Reading room</b>"
ZONES = [
    {"id": "hall", "capacity": 100},
    {"id": "reading", "capacity": 40, "display_name": NAME},
    {"id": "unseen", "capacity": 40},
]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    public = {"zones": [zone["id"] for zone in ZONES], "title": "The library"}
    with live(tmp_path_factory.mktemp("site"), zones=ZONES, public=public) as client:
        client.post(
            "/api/observations", json=[{"zone": "hall", "count": 77}, {"zone": "reading", "count": 1}]
        )
        eventually(lambda: client.get("/public/test/feed.json").json()["quietest_zone"])
        yield client


@contextmanager
def other_server(client, html=""):
    """A web site with one page, which also passes its `/busy/` on to the public prefix and nothing else."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            reply = None
            if self.path.startswith("/busy/"):
                reply = client.get(self.path.replace("/busy/", "/public/test/"))
            self.send_response_only(reply.status_code if reply else 200)
            for header in (reply.headers if reply else {"Content-Type": "text/html"}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(reply.content if reply else html.encode())

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://{LOOPBACK}:{server.server_port}"
        server.shutdown()


def test_the_page_works_under_a_proxys_path_and_fits_a_phone_and_a_wall(browser, client):
    with other_server(client) as proxy, open_page(browser, f"{proxy}/busy/", PHONE) as page:
        reads(region(page, "hall").locator(".level"), "Busy")
        reads(region(page, NAME).locator(".level"), "Quiet")
        reads(region(page, "unseen").locator(".level"), "Not known")
        reads(page.locator("header"), f"The library\nQuietest now: {NAME}")
        expect(region(page, "hall").get_by_role("listitem").first).to_contain_text("Now: Busy")
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        page.set_viewport_size(WALL)
        eventually(lambda: page.evaluate("document.documentElement.scrollHeight") == WALL["height"])


def test_it_says_so_when_it_loses_the_service_or_the_feed_expires_and_recovers(browser, client):
    with open_page(browser, f"{client.base_url}/public/test/") as page:
        page.clock.install(time="2001-01-01T00:00:00Z")  # a lobby screen's clock may be anything
        page.reload()
        hall = region(page, "hall").locator(".level")
        expired = client.get("/public/test/feed.json").json() | {"expires": "2020-01-01T00:00:00+00:00"}
        today = {"Date": "Wed, 01 Jan 2020 00:00:01 GMT"}
        for fail in (lambda route: route.abort(), lambda route: route.fulfill(json=expired, headers=today)):
            reads(hall, "Busy")
            page.route("**/feed.json", fail)
            page.clock.run_for(90_000)
            reads(hall, "Not known")
            reads(page.locator("header"), "No current information")
            page.unroute("**/feed.json")
            page.clock.fast_forward(30_000)
        reads(hall, "Busy")


def test_another_web_site_can_frame_the_widget_alone(browser, client):
    paths = {"widget": "/public/test/widget?zone=hall", "page": "/public/test/", "dashboard": "/"}
    html = "".join(
        f'<iframe name="{name}" src="{client.base_url}{path}"></iframe>' for name, path in paths.items()
    )
    with other_server(client, html) as url, browser.new_context() as context:
        page = context.new_page()
        page.goto(url)
        widget = page.frame_locator("[name=widget]")
        expect(widget.get_by_role("heading", level=2)).to_have_text(["hall"])
        reads(widget.locator(".level"), "Busy")
        assert sum(frame.url.startswith("chrome-error:") for frame in page.frames) == 2
