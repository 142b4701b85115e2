import pytest
from support.live import ROOMS, live
from support.sites import write_site
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.service.service import Service
from crowdtwin.twin.site.reader import load_site

TOKEN = "a-token-for-these-tests"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with live(tmp_path_factory.mktemp("open")) as client:
        yield client


def open_socket(client, **options):
    return connect(str(client.base_url.copy_with(scheme="ws", path="/live")), proxy=None, **options)


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8000", 200),
        ("[::1]:8000", 200),
        ("example.org", 403),
        ("127.0.0.1.example.org", 403),
        ("[broken", 403),
    ],
)
def test_without_a_token_only_loopback_names_are_answered(client, host, status):
    assert client.get("/api/occupancy", headers={"Host": host}).status_code == status


@pytest.mark.parametrize("origin", ["https://example.org", "null", "http://127.0.0.1:1"])
def test_other_pages_can_neither_send_nor_listen(client, origin):
    row = {"source": "intruder", "zone": "hall", "count": 1}
    assert client.post("/api/observations", json=row, headers={"Origin": origin}).status_code == 403
    assert client.get("/api/sources").json() == []
    with pytest.raises(InvalidStatus, match="403"):
        open_socket(client, origin=origin)


def test_the_services_own_page_is_let_in(client):
    origin = str(client.base_url).rstrip("/")
    assert client.post("/api/observations", json=[], headers={"Origin": origin}).status_code == 200
    with open_socket(client, origin=origin) as socket:
        assert socket.recv()


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(("path", "mebibytes"), [("/api/observations", 17), ("/api/actions/mode", 2)])
def test_a_body_over_the_limit_is_refused(client, path, mebibytes, chunked):
    parts = [b" " * 2**20] * mebibytes
    reply = client.post(path, content=iter(parts) if chunked else b"".join(parts))
    assert reply.status_code == 413
    assert "limit" in reply.json()["detail"]


def test_a_token_from_a_file_guards_all_but_the_probes(tmp_path, monkeypatch):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    monkeypatch.setenv("CROWDTWIN_TOKEN_FILE", str(tmp_path / "token"))
    bearer = {"Authorization": f"Bearer {TOKEN}"}
    with live(tmp_path) as client:
        assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
        assert {client.get(path).status_code for path in ("/", "/api/alerts", "/openapi.json")} == {401}
        for wrong in ("Bearer wrong", "Basic !", f"Bearer {TOKEN[:-1]}"):
            assert client.get("/api/alerts", headers={"Authorization": wrong}).status_code == 401
        with pytest.raises(InvalidStatus, match="403"):
            open_socket(client)
        assert client.get("/api/alerts", headers=bearer | {"Host": "twin.example.org"}).status_code == 200
        assert client.get("/api/alerts", auth=("anyone", TOKEN)).status_code == 200
        with open_socket(client, additional_headers=bearer) as socket:
            assert socket.recv()


@pytest.mark.parametrize("token", ["", "short"])
def test_it_will_not_listen_off_loopback_without_a_good_token(tmp_path, monkeypatch, token):
    monkeypatch.setenv("CROWDTWIN_TOKEN", token)
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it began to listen"))
    site = load_site(write_site(tmp_path, **ROOMS))
    with pytest.raises(InputError, match="CROWDTWIN_TOKEN"), Service(site, host="0.0.0.0", port=0):
        pass


@pytest.mark.parametrize(
    "section", [{"influxdb": {"url": "http://me:hunter2@127.0.0.1:8086"}}, {"mqtt": {"password": "hunter2"}}]
)
def test_a_password_in_the_site_file_is_refused_and_not_repeated(tmp_path, section):
    with pytest.raises(InputError, match="password") as refusal:
        load_site(write_site(tmp_path, **section))
    assert "hunter2" not in str(refusal.value)
