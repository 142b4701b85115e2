"""The pages when the way to the service is not plain: a proxy, an ended sign-in, a restart, a freeze."""

import os
import signal
import threading
from contextlib import ExitStack
from unittest import mock
from urllib.parse import urlsplit

from playwright.sync_api import expect
from support.access import TOKENS, VARIABLES, bearer, protected
from support.browser import DESK, button, open_page, reads, region, zone
from support.harness import Hook
from support.live import ROOMS, client_for, served
from support.proxy import Nginx
from support.servers import LOOPBACK, eventually, free_port
from support.sites import write_site

from crowdtwin.twin.service.auth import sessions
from crowdtwin.twin.service.http.listener import Exposure


def sign_in(page, token=TOKENS["operate"]):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def status(page):
    return page.get_by_role("banner").get_by_role("status")


def test_everything_works_behind_tls_and_a_sub_path(tmp_path, browser, enter, monkeypatch):
    port = free_port()
    proxy = enter(Nginx(tmp_path, f"http://{LOOPBACK}:{port}"))
    phone = enter(Hook())
    monkeypatch.setenv("CROWDTWIN_ROUTE_DUTY_URL", f"ntfy://{LOOPBACK}:{phone.port}/duty")
    keys = {"routes": [{"id": "duty", "link": proxy.url}]}
    _, client = enter(protected(tmp_path, keys=keys, port=port, exposure=Exposure(proxies=(LOOPBACK,))))
    outside = enter(client_for(proxy.url))
    padded = '{"zone": "hall", "count": 150}' + " " * 2**21  # over nginx's own limit
    outside.post("api/observations", content=padded, headers=bearer("send")).raise_for_status()
    link = eventually(lambda: phone.events)[0]["message"].splitlines()[-1]

    page = enter(open_page(browser, link, DESK, ignore_https_errors=True))
    addresses = []
    page.context.on("request", lambda request: addresses.append(request.url))
    page.on("websocket", lambda socket: addresses.append(socket.url))
    # Another service at the root of the same host has a cookie of the same name.
    other = {"name": f"crowdtwin-{proxy.port}", "value": "other", "domain": LOOPBACK, "path": "/"}
    page.context.add_cookies([other])
    sign_in(page)
    expect(status(page)).to_have_text("Live")
    expect(button(region(page, "Alerts"), "Capacity")).to_have_attribute("aria-pressed", "true")
    expect(page).to_have_url(f"{proxy.url}?site=test")
    (cookie,) = (one for one in page.context.cookies() if one["value"] != "other")
    assert (cookie["path"], cookie["secure"], cookie["httpOnly"]) == ("/twin/", True, True)

    button(page, "Acknowledge").click()
    reads(region(page, "Alerts"), "acknowledged by")
    assert client.get("/api/alerts", headers=bearer("view")).json()[0]["acknowledged"]
    page.goto(page.get_by_role("link", name="Report").get_attribute("href"))
    expect(page.get_by_role("heading", name="Capacity in hall")).to_be_visible()
    page.goto(f"{proxy.url}setup/")
    page.get_by_role("link", name="Dashboard").click()
    reads(zone(page, "hall"), "150 of 100")
    page.goto(f"{proxy.url}api/nothing/here")
    page.get_by_role("link", name="Go to the dashboard").click()
    button(page, "Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert [one["value"] for one in page.context.cookies()] == ["other"]
    assert f"wss://{LOOPBACK}:{proxy.port}/twin/live?site=test" in addresses
    assert {urlsplit(address).path.split("/")[1] for address in addresses} <= {"twin", "favicon.ico"}

    foreign = bearer("operate") | {"Origin": f"https://{LOOPBACK}:{port}"}
    assert outside.post("api/actions/test-alert", json={}, headers=foreign).status_code == 403


def test_a_sign_in_that_expires_says_so_and_leads_back(tmp_path, enter, visit, monkeypatch):
    service, _ = enter(protected(tmp_path))
    page = visit(f"{service.url}/?site=test")
    sign_in(page)
    expect(zone(page, "hall")).to_be_visible()
    with monkeypatch.context() as patch:
        patch.setattr(sessions, "OPERATING", sessions.Lifetime(unused=3600, longest=0))
        expect(page.get_by_text("Your sign-in has ended.")).to_be_visible()
    sign_in(page)
    expect(zone(page, "hall")).to_be_visible()
    expect(page).to_have_url(f"{service.url}/?site=test")


def test_a_page_finds_its_way_through_a_restart_with_a_new_token(tmp_path, enter, visit):
    options = {"port": free_port(), "state": tmp_path / "state"}
    with ExitStack() as first:
        page = visit(first.enter_context(protected(tmp_path, **options))[1])
        sign_in(page)
        expect(zone(page, "hall")).to_be_visible()
    expect(status(page)).to_have_text("Connection lost")

    token = "another-token-for-these-tests"
    # The service says that it is starting for as long as the test wants.
    has_started = threading.Event()
    with mock.patch("crowdtwin.twin.service.service.threading") as patched:
        patched.Event.return_value.is_set = has_started.is_set
        _, client = enter(protected(tmp_path, {"CROWDTWIN_TOKEN": token}, **options))
    expect(page.get_by_role("alert")).to_have_text("The twin is starting.")
    assert [client.get(probe).status_code for probe in ("/healthz", "/readyz")] == [200, 503]
    has_started.set()
    sign_in(page, token)
    expect(zone(page, "hall")).to_be_visible()

    page.goto(f"{client.base_url}/?site=<b>nowhere")
    expect(page.get_by_role("alert")).to_contain_text("There is no site '<b>nowhere' here")
    page.get_by_role("link", name="Go to the dashboard").click()
    expect(zone(page, "hall")).to_be_visible()


def test_what_is_asked_of_a_frozen_service_is_said_to_fail_and_is_not_done_later(tmp_path, enter, visit):
    with mock.patch.dict(os.environ, VARIABLES):
        process, url = enter(served(write_site(tmp_path, **ROOMS), tmp_path / "state"))
    page = visit(url)
    sign_in(page)
    page.get_by_role("tab", name="Operate").click()
    page.get_by_label("Real state of main").select_option("closed")
    process.send_signal(signal.SIGSTOP)
    button(page, "Confirm").click()
    expect(page.get_by_text("Waiting for the service")).to_be_visible()
    expect(page.get_by_text("Not confirmed. The service does not answer.")).to_be_visible()
    process.send_signal(signal.SIGCONT)
    button(page, "Send a test alert").click()
    reads(region(page, "Alerts"), "TEST")
    actions = enter(client_for(url)).get("/api/actions", headers=bearer("view")).json()
    assert [row["action"] for row in actions] == ["test-alert"]

    process.kill()
    button(page, "Sign out").click()
    expect(page.get_by_text("You are still signed in. The service cannot be reached.")).to_be_visible()
