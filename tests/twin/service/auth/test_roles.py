import re
from http.client import HTTPConnection

import pytest
from fastapi.routing import iter_route_contexts
from support.access import TOKENS, bearer, open_socket, protected
from websockets.exceptions import InvalidStatus

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.service.auth.tokens import Tokens
from crowdtwin.twin.service.http.listener import Exposure, check_exposure, listen

ROW = {"zone": "hall", "count": 1}
OPEN_TO_ALL = {
    "GET /healthz",
    "GET /readyz",
    "GET /signin",
    "GET /static/x",
    "POST /api/session",
    "POST /api/session/signout",
}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    sources = [{"id": "counter", "format": "milesight", "push": "counter", "door": "main"}]
    with protected(tmp_path_factory.mktemp("protected"), keys={"sources": sources}) as running:
        yield running


@pytest.fixture
def client(running):
    return running[1]


def routes_of(service):
    """Every method and path that is served, also those that the schema leaves out."""
    (hosted,) = service._hosted.values()
    for route in iter_route_contexts(hosted._twin.app.routes):
        for method in getattr(route, "methods", None) or ():
            yield method, re.sub(r"\{.*?\}", "x", route.path)


def roles_for(method, path):
    if path.startswith(("/api/observations", "/api/push/")):
        return {"send"}
    return {"view", "operate"} if method in ("GET", "HEAD") and "/setup" not in path else {"operate"}


def test_every_route_is_denied_to_every_wrong_role(running):
    service, client = running
    routes = {*routes_of(service), ("GET", "/not-written-yet"), ("DELETE", "/api/not-written-yet")}
    assert {("GET", "/"), ("GET", "/metrics"), ("POST", "/api/reload"), ("POST", "/api/push/x")} <= routes
    for method, path in sorted(route for route in routes if " ".join(route) not in OPEN_TO_ALL):
        assert client.request(method, path).status_code == 401, (method, path)
        for role in TOKENS:
            status = client.request(method, path, headers=bearer(role)).status_code
            assert status != 401
            assert (status != 403) == (role in roles_for(method, path)), (method, path, role)


def test_the_websocket_is_for_those_who_may_view(client):
    for headers in ({}, bearer("send")):
        with pytest.raises(InvalidStatus, match="403"):
            open_socket(client, additional_headers=headers)
    with open_socket(client, additional_headers=bearer("view")) as socket:
        assert socket.recv()


def test_the_probes_need_no_token_and_a_token_works_under_any_name(client):
    assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    assert client.get("/api/alerts", headers=bearer("view") | {"Host": "twin.example.org"}).status_code == 200


@pytest.mark.parametrize(
    "wrong", ["Bearer wrong", "Basic !", f"Bearer {TOKENS['view'][:-1]}", b"Bearer \xff"]
)
def test_a_wrong_token_is_refused(client, wrong):
    assert client.get("/api/alerts", headers={"Authorization": wrong}).status_code == 401


@pytest.mark.parametrize(
    "way",
    [
        {"auth": ("any", TOKENS["send"])},
        {"auth": (TOKENS["send"], "")},
        {"params": {"token": TOKENS["send"]}},
    ],
)
def test_a_device_may_use_basic_or_its_address(client, way):
    assert client.post("/api/observations", json=ROW, **way).json()["accepted"] == 1
    assert client.post("/api/push/counter", json={}, **way).status_code == 200


def test_only_devices_are_challenged_for_basic_or_may_use_the_address(client):
    assert client.post("/api/push/counter").headers["WWW-Authenticate"].startswith("Basic")
    reply = client.get("/api/alerts", params={"token": TOKENS["view"]})
    assert (reply.status_code, reply.headers["WWW-Authenticate"].split()[0]) == (401, "Bearer")


@pytest.mark.parametrize("path", ["/api/push/../reload", "/api/push/%2e%2e/reload"])
def test_a_path_cannot_climb_out_of_its_role(client, path):
    connection = HTTPConnection(client.base_url.host, client.base_url.port)  # httpx would tidy the path
    connection.request("POST", path, headers=bearer("send"))
    reply = connection.getresponse()
    assert (reply.status, reply.read()) == (404, b'{"detail":"Not Found"}')
    connection.close()


def test_a_file_may_hold_several_tokens_and_one_token_may_do_everything(tmp_path):
    (tmp_path / "tokens").write_text("first-sensors-token\r\nsecond-sensors-token\r\n")
    variables = {"CROWDTWIN_SEND_TOKEN_FILE": str(tmp_path / "tokens"), "CROWDTWIN_TOKEN": TOKENS["view"]}
    with protected(tmp_path, variables) as (_, client):
        for token in ("first-sensors-token", "second-sensors-token"):
            assert client.post("/api/observations", json=ROW, auth=("", token)).status_code == 200
        assert client.get("/api/session", headers=bearer("view")).json()["may"] == ["view", "operate", "send"]


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"VIEW_TOKEN": "hunter2"}, "easy to guess"),
        ({"SEND_TOKEN": "ab" * 20}, "easy to guess"),
        ({"VIEW_TOKEN": TOKENS["view"], "OPERATE_TOKEN": TOKENS["view"]}, "is the same as"),
        ({"VIEW_TOKEN_FILE": TOKENS["view"]}, "cannot be read"),
    ],
)
def test_an_unsafe_token_stops_the_start_and_is_not_repeated(monkeypatch, variables, cause):
    for name, value in variables.items():
        monkeypatch.setenv(f"CROWDTWIN_{name}", value)
    with pytest.raises(InputError, match=cause) as refusal:
        Tokens.from_environment()
    assert value not in str(refusal.value)


@pytest.mark.parametrize(
    ("host", "token", "exposure", "cause"),
    [
        ("0.0.0.0", "", Exposure(), "set CROWDTWIN_VIEW_TOKEN"),
        ("", "", Exposure(trusted_network=True), "set CROWDTWIN_VIEW_TOKEN"),
        ("127.0.0.1", "", Exposure(proxies=("127.0.0.1",)), "set CROWDTWIN_VIEW_TOKEN"),
        ("0.0.0.0", TOKENS["view"], Exposure(), "unencrypted"),
    ],
)
def test_off_loopback_it_needs_tokens_and_tls(monkeypatch, host, token, exposure, cause):
    monkeypatch.setenv("CROWDTWIN_VIEW_TOKEN", token)
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it began to listen"))
    with pytest.raises(InputError, match=cause), listen(host, 0, exposure):
        pass


@pytest.mark.parametrize("exposure", [Exposure(trusted_network=True), Exposure(certificate="twin.pem")])
def test_tls_or_a_trusted_network_is_enough(monkeypatch, exposure):
    monkeypatch.setenv("CROWDTWIN_VIEW_TOKEN", TOKENS["view"])
    assert check_exposure("0.0.0.0", exposure, Tokens.from_environment()) is None
