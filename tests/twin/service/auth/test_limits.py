import socket
from contextlib import ExitStack

import pytest
from support.access import TOKENS, bearer, open_socket, protected
from support.servers import TIMEOUT, eventually
from websockets.exceptions import InvalidStatus

from crowdtwin.twin.service.auth import throttle
from crowdtwin.twin.service.auth.tokens import Right
from crowdtwin.twin.service.http import bodies, connections, middleware


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with protected(tmp_path_factory.mktemp("limits")) as (_, client):
        yield client


def opened(client, text=""):
    connection = socket.create_connection((client.base_url.host, client.base_url.port), TIMEOUT)
    connection.sendall(text.encode())
    return connection


def heading(path, role, length):
    headers = f"Host: x\r\nAuthorization: Bearer {TOKENS[role]}\r\nContent-Length: {length}"
    return f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n"


@pytest.mark.parametrize(
    ("path", "role", "limit"),
    [
        ("/api/observations", "send", 16 * 2**20),
        ("/api/setup/anything", "operate", 32 * 2**20),
        ("/api/actions/mode", "operate", 2**20),
        ("/api/session", "view", 4096),
    ],
)
def test_a_body_over_the_limit_is_refused_before_it_is_sent(client, path, role, limit):
    with opened(client, heading(path, role, limit + 1)) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    assert client.post(path, content=b" " * limit, headers=bearer(role)).status_code in (404, 422)


@pytest.mark.parametrize(
    ("path", "role", "mebibytes"), [("/api/observations", "send", 17), ("/api/actions/mode", "operate", 2)]
)
def test_a_body_in_chunks_is_stopped_at_the_limit(client, path, role, mebibytes):
    reply = client.post(path, content=iter([b" " * 2**20] * mebibytes), headers=bearer(role))
    assert (reply.status_code, "limit" in reply.json()["detail"]) == (413, True)


def test_a_body_that_pauses_is_given_up(client, monkeypatch):
    monkeypatch.setattr(bodies, "BODY_TIMEOUT", 0.05)
    with opened(client, heading("/api/observations", "send", 100) + "[") as connection:
        assert connection.recv(12) == b"HTTP/1.1 408"


def test_open_bodies_share_a_budget_that_leaves_operators_room(client, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_HELD_BYTES", 1000)

    def send():
        return client.post("/api/observations", content="[]" + " " * 500, headers=bearer("send")).status_code

    def is_crowded_out():
        """Whichever of the two is read last is refused, so this may take a second try."""
        held.enter_context(opened(client, heading("/api/observations", "send", 2000) + " " * 900))
        return send() == 503

    with ExitStack() as held:
        eventually(is_crowded_out)
        order = {"mode": "normal", "by": "x" * 100}
        assert client.post("/api/actions/mode", json=order, headers=bearer("operate")).status_code == 200
    eventually(lambda: send() == 200)


@pytest.mark.parametrize(("path", "role"), [("/api/observations", "send"), ("/api/what-if", "operate")])
def test_deep_nesting_is_refused(client, path, role):
    headers = bearer(role) | {"Content-Type": "application/json"}
    assert client.post(path, content="[" * 500_000, headers=headers).status_code in (400, 422)


def test_a_runaway_reader_is_refused_and_sensors_beside_it_are_not(tmp_path, monkeypatch):
    monkeypatch.setitem(throttle.RATES, Right.VIEW, throttle.Rate(0, 3))
    with protected(tmp_path) as (_, client):
        replies = [client.get("/api/alerts", headers=bearer("view")) for _ in range(4)]
        assert [reply.status_code for reply in replies] == [200, 200, 200, 429]
        assert replies[-1].headers["Retry-After"] == "1"
        assert client.post("/api/observations", json=[], headers=bearer("send")).status_code == 200
        assert client.get("/readyz").status_code == 200


def test_the_rate_holds_after_the_burst_and_for_each_address_apart():
    now, rate = 0, throttle.RATES[Right.OPERATE]
    limited = throttle.RateLimiter(lambda: now)
    for now, expected in ((0, rate.burst), (2, 2 * rate.steady), (10**6, rate.burst)):  # noqa: B007
        assert sum(limited.allows("here", Right.OPERATE) for _ in range(2 * rate.burst)) == expected
    assert limited.allows("there", Right.OPERATE)


def test_many_addresses_cannot_fill_memory(monkeypatch):
    monkeypatch.setattr(throttle, "MAX_CALLERS", 2)
    monkeypatch.setitem(throttle.RATES, Right.VIEW, throttle.Rate(steady=0, burst=1))
    limited = throttle.RateLimiter()
    allowed = [limited.allows(address, Right.VIEW) for address in "abacba"]
    assert allowed == [True, True, False, True, False, True]  # the third address displaces the first


def test_fifty_pages_pass_and_one_over_the_limit_waits_for_a_place(client, monkeypatch):
    def page():
        try:
            return pages.enter_context(open_socket(client, additional_headers=bearer("view")))
        except InvalidStatus:
            return None

    with ExitStack() as pages:
        first, *others = (page() for _ in range(50))
        assert all(others)
        monkeypatch.setattr(middleware, "MAX_PAGES", 50)
        assert not page()
        first.close()
        assert eventually(page).recv()


def test_idle_connections_make_way_and_a_request_at_work_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 5)
    with protected(tmp_path) as (_, client), ExitStack() as held:
        asking = heading("/api/observations", "send", 2).replace("Host", "Expect: 100-continue\r\nHost")
        working = held.enter_context(opened(client, asking))
        assert working.recv(100).startswith(b"HTTP/1.1 100")
        idle = [held.enter_context(opened(client)) for _ in range(10)]
        assert [connection.recv(1) for connection in idle[:6]] == [b""] * 6
        assert client.get("/api/alerts", headers=bearer("view")).status_code == 200
        working.sendall(b"[]")
        assert working.recv(12) == b"HTTP/1.1 200"


def test_a_request_past_its_deadline_is_not_carried_out(tmp_path):
    with protected(tmp_path) as (_, client):
        client.headers.update(bearer("operate"))
        now = float(client.get("/healthz").headers["Crowdtwin-Time"])
        statuses = [
            client.post(
                "/api/actions/test-alert", json={}, headers={"Crowdtwin-Deadline": str(by)}
            ).status_code
            for by in (now - 1, "soon", now + 600)
        ]
        assert (statuses, len(client.get("/api/alerts").json())) == ([412, 422, 200], 1)
