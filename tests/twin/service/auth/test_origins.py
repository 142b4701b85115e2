import pytest
from support.access import open_socket
from support.live import live
from websockets.exceptions import InvalidStatus


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with live(tmp_path_factory.mktemp("open")) as client:
        yield client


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


def test_without_a_token_a_proxy_cannot_publish_it_by_mistake(client):
    assert client.get("/api/occupancy", headers={"X-Forwarded-For": "192.0.2.7"}).status_code == 403


@pytest.mark.parametrize("origin", ["https://example.org", "null", "http://127.0.0.1:1"])
def test_other_pages_can_neither_send_nor_listen(client, origin):
    row = {"source": "intruder", "zone": "hall", "count": 1}
    assert client.post("/api/observations", json=row, headers={"Origin": origin}).status_code == 403
    assert client.get("/api/sources").json() == []
    with pytest.raises(InvalidStatus, match="403"):
        open_socket(client, origin=origin)


@pytest.mark.parametrize("site", ["cross-site", "same-site"])
@pytest.mark.parametrize(("use", "status"), [("script", 403), ("iframe", 403), ("document", 200)])
def test_other_pages_may_link_to_it_and_not_embed_it(client, site, use, status):
    assert client.get("/", headers={"Sec-Fetch-Site": site, "Sec-Fetch-Dest": use}).status_code == status


def test_the_services_own_page_may_do_everything(client):
    origin = str(client.base_url).rstrip("/")
    assert client.post("/api/observations", json=[], headers={"Origin": origin}).status_code == 200
    assert client.get("/api/session").json() == {"may": ["view", "operate", "send"], "signed_in": False}
    with open_socket(client, origin=origin) as socket:
        assert socket.recv()


def test_figures_are_not_kept_by_caches(client):
    assert client.get("/api/occupancy").headers["Cache-Control"] == "no-store"
