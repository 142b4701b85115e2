import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect
from support.access import TOKENS, VARIABLES, bearer, open_socket, protected
from support.browser import chromium
from support.servers import free_port
from websockets.exceptions import ConnectionClosed

from crowdtwin.twin.service.auth import sessions, throttle
from crowdtwin.twin.service.auth.sessions import OPERATING, VIEWING, Sessions
from crowdtwin.twin.service.auth.throttle import LoginThrottle
from crowdtwin.twin.service.auth.tokens import Right, Tokens, digest

HELD = Tokens({"viewer": frozenset({Right.VIEW}), "operator": frozenset({Right.VIEW, Right.OPERATE})})


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def sign_in(client, role, **options):
    return client.post("/api/session", json={"token": TOKENS[role]}, **options)


def cookie_of(reply):
    return {"Cookie": reply.headers["Set-Cookie"].partition(";")[0]}


def test_a_cookie_gives_its_tokens_rights_until_sign_out(tmp_path):
    with protected(tmp_path) as (_, client):
        assert client.get("/api/session").status_code == 401
        assert sign_in(client, "send").status_code == 403
        reply = sign_in(client, "view")
        assert {"HttpOnly", "SameSite=lax"} <= set(reply.headers["Set-Cookie"].split("; "))
        assert TOKENS["view"] not in reply.headers["Set-Cookie"]
        assert client.get("/api/session").json() == {"may": ["view"], "signed_in": True}
        assert client.post("/api/actions/test-alert", json={}).status_code == 403

        copied = cookie_of(sign_in(client, "operate"))
        assert client.get("/api/session", headers=cookie_of(reply)).status_code == 401
        assert client.post("/api/actions/test-alert", json={}).status_code == 200
        foreign = {"Origin": "http://127.0.0.1:1"}
        assert client.post("/api/actions/test-alert", json={}, headers=foreign).status_code == 403

        with open_socket(client, additional_headers=copied) as socket:
            assert socket.recv()
            assert client.post("/api/session/signout").status_code == 200
            socket.send("next")
            with pytest.raises(ConnectionClosed, match="1008"):
                socket.recv()
        assert client.get("/api/alerts", headers=copied).status_code == 401


def test_a_screen_stays_signed_in_across_a_restart_until_its_token_is_withdrawn(tmp_path):
    options = {"state": tmp_path / "state", "port": free_port()}
    with protected(tmp_path, **options) as (_, client):
        cookie = cookie_of(sign_in(client, "view"))
    (stored,) = (tmp_path / "state" / sessions.FOLDER).iterdir()
    assert cookie["Cookie"].partition("=")[2] not in stored.name + stored.read_text()
    (stored.parent / "damaged").write_text("{")
    for token, status in ((TOKENS["view"], 200), ("another-token-for-viewing", 401)):
        with protected(tmp_path, VARIABLES | {"CROWDTWIN_VIEW_TOKEN": token}, **options) as (_, client):
            assert client.get("/api/alerts", headers=cookie).status_code == status


@pytest.mark.parametrize(("token", "lifetime"), [("viewer", VIEWING), ("operator", OPERATING)])
def test_a_session_ends_when_unused_and_in_the_end_also_when_used(tmp_path, token, lifetime):
    clock = Clock()
    kept = Sessions(HELD, tmp_path, clock)
    (idle, _), (busy, _) = kept.begin(digest(token)), kept.begin(digest(token))
    for clock.now in range(0, lifetime.longest, lifetime.unused - 1):
        assert Sessions(HELD, tmp_path, clock).find(busy)
    assert not Sessions(HELD, tmp_path, clock).find(idle)
    clock.now = lifetime.longest
    assert not Sessions(HELD, tmp_path, clock).find(busy)
    assert not list((tmp_path / sessions.FOLDER).iterdir())


def test_sessions_are_bounded_and_viewers_cannot_push_an_operator_out(monkeypatch):
    monkeypatch.setattr(sessions, "MAX_SESSIONS", 3)
    kept = Sessions(HELD, None)
    cookies = [kept.begin(digest(token))[0] for token in ["operator", *["viewer"] * 5]]
    assert [bool(kept.find(cookie)) for cookie in cookies] == [True, False, False, True, True, True]


def test_a_state_folder_that_cannot_be_written_keeps_nobody_out(tmp_path):
    (tmp_path / sessions.FOLDER).write_text("in the way")
    kept = Sessions(HELD, tmp_path)
    assert kept.find(kept.begin(digest("operator"))[0])


def test_the_throttle_holds_back_only_new_tokens_from_the_guessers_address():
    clock = Clock()
    held = LoginThrottle(clock)
    held.note("here", b"proven", is_right=True)
    for _ in range(100):
        held.note("stale sensor", b"old", is_right=False)
    delays = []
    for guess in range(100):
        delays.append(held.delay("here", b"new"))
        held.note("here", b"%d" % guess, is_right=False)
    assert (delays[:7], delays[-1]) == ([0, 0, 0, 0, 0, 0.5, 1], throttle.MAX_DELAY)
    assert [held.delay("here", b"proven"), held.delay("there", b"new"), held.delay("stale sensor", b"")] == [
        0
    ] * 3
    clock.now = throttle.FAILURES_EXPIRE_AFTER
    assert held.delay("here", b"new") == 0


def test_guessing_is_slowed_and_the_right_token_still_gets_in(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(throttle, "MAX_DELAY", 0.3)
    with protected(tmp_path) as (_, client), ThreadPoolExecutor(10) as pool:

        def guess(number):
            return client.get("/api/alerts", auth=("", f"guess {number}")).status_code

        assert set(pool.map(guess, range(10))) == {401}
        began = time.monotonic()
        assert sign_in(client, "operate").status_code == 200
        assert time.monotonic() - began >= 0.3
        assert client.get("/api/alerts", headers=bearer("view")).status_code == 200
    assert caplog.text.count("is being slowed down") == 1


def test_a_faulty_sign_in_does_not_repeat_the_token(tmp_path):
    with protected(tmp_path) as (_, client):
        reply = client.post("/api/session", json={"password": TOKENS["view"]})
    assert (reply.status_code, TOKENS["view"] in reply.text) == (422, False)


def test_signing_in_with_a_browser_leads_back_to_the_page_and_never_elsewhere(tmp_path):
    with protected(tmp_path) as (service, client), chromium() as browser:
        page = browser.new_page()

        def give(token):
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")

        page.goto(f"{service.url}/?site=test")
        give("not the token")
        expect(page.get_by_role("alert")).to_contain_text("not one of this service's tokens")
        give(TOKENS["view"])
        expect(page).to_have_url(f"{service.url}/?site=test")
        expect(page.get_by_text("hall").first).to_be_visible()
        assert page.evaluate("document.cookie") == ""

        page.goto(f"{service.url}/signin?next=//127.0.0.1:{free_port()}/")
        expect(page.get_by_text("To make changes")).to_be_visible()
        give(TOKENS["operate"])
        expect(page).to_have_url(f"{service.url}/")

        deep = client.get("/api/alerts?closed=true&token=x", headers={"Accept": "text/html"})
        assert deep.headers["Location"] == "../signin?next=.%2Fapi%2Falerts%3Fclosed%3Dtrue"
