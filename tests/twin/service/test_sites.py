"""Several sites in one service, and reloading them."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.live import ROOMS, client_for, counts, served
from support.servers import eventually
from support.sites import write_site
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.service.service import Service
from crowdtwin.twin.site.reader import load_site

WITH_FOYER = ROOMS | {"zones": [*ROOMS["zones"], {"id": "foyer"}]}


def site_named(folder, name):
    (folder / name).mkdir()
    return load_site(write_site(folder / name, None, name=name, **ROOMS))


@pytest.fixture
def one(tmp_path):
    site = load_site(write_site(tmp_path, None, **ROOMS))
    with Service(site, port=0) as service, client_for(service.url) as client:
        client.post("/api/observations", json={"zone": "hall", "count": 40})
        yield service, client


def test_each_site_has_its_own_counts_and_alerts(tmp_path):
    sites = [site_named(tmp_path, name) for name in ("east", "west wing")]
    with Service(*sites, port=0) as service, client_for(service.url) as client:
        for name, count in (("east", 20), ("west wing", 150)):
            client.post("/api/observations", params={"site": name}, json={"zone": "hall", "count": count})
        assert client.get("/api/occupancy", params={"site": "east"}).json()[0]["count"] == 20
        eventually(lambda: client.get("/api/sites").json()[1]["alerts"])
        rows = [(s["name"], s["alerts"], s["fullest_share"]) for s in client.get("/api/sites").json()]
        assert rows == [("east", 0, 0.2), ("west wing", 1, 1.5)]
        assert service.latest("west wing").occupancy.value[0] == 150
        with pytest.raises(InputError, match="did you mean 'east'"):
            service.latest("eest")

        unnamed = client.post("/api/observations", json={"zone": "hall", "count": 1})
        assert (unnamed.status_code, "?site=" in unnamed.text) == (422, True)
        assert client.get("/api/occupancy", params={"site": "north"}).status_code == 404
        assert client.get("/").status_code == 200


def test_two_sites_cannot_share_a_name(tmp_path):
    with pytest.raises(InputError, match="2 sites are named 'east'"):
        Service(site_named(tmp_path, "east"), load_site(write_site(tmp_path, None, name="East", **ROOMS)))


def test_a_reload_takes_up_the_files_and_keeps_the_counts(one, tmp_path):
    _, client = one
    write_site(tmp_path, None, **WITH_FOYER)
    assert client.post("/api/reload").status_code == 200
    assert counts(client) == {"hall": 40, "annex": None, "foyer": None}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (ROOMS | {"doors": [{"id": "main", "into": "hal"}]}, "hal"),
        (ROOMS | {"name": "new"}, "keeps its name"),
    ],
)
def test_the_twin_runs_on_when_a_reload_is_refused(one, tmp_path, keys, cause):
    _, client = one
    write_site(tmp_path, None, **keys)
    reply = client.post("/api/reload")
    assert (reply.status_code, cause in reply.json()["detail"]) == (422, True)
    assert counts(client) == {"hall": 40, "annex": None}


def test_counts_sent_during_reloads_are_kept_or_turned_away_whole(one):
    service, client = one
    with ThreadPoolExecutor(1) as pool:
        reloading, taken = pool.submit(lambda: [service.reload() for _ in range(3)]), 0
        while not reloading.done():
            reply = client.post("/api/observations", json={"door": "main", "in": 1, "out": 0})
            assert reply.status_code in (200, 503)
            taken += reply.status_code == 200
        reloading.result()
    assert counts(client)["hall"] == pytest.approx(40 + taken, rel=0.001)


def test_a_page_is_hung_up_on_so_that_it_gets_the_new_site(one):
    service, _ = one

    def read_on(page):
        for _ in range(5):
            page.recv()
            page.send("")

    with connect(service.url.replace("http", "ws") + "/live", proxy=None) as page:
        read_on(page)
        service.reload()
        with pytest.raises(ConnectionClosed, match="1012"):
            read_on(page)


def test_sighup_reloads(tmp_path):
    with served(write_site(tmp_path, None, **ROOMS), tmp_path / "state") as (process, url):
        write_site(tmp_path, None, **WITH_FOYER)
        process.send_signal(signal.SIGHUP)
        with client_for(url) as client:
            eventually(lambda: "foyer" in client.get("/api/occupancy").text)
