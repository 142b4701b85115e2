"""Sites on real worker processes."""

import json
import signal

import pytest
from support.cluster import DaskCluster
from support.live import ROOMS, client_for, served
from support.servers import Mosquitto, MqttClient, eventually
from support.sites import write_site
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.service.service import Service
from crowdtwin.twin.service.workers import WorkerError
from crowdtwin.twin.site.reader import load_site


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("dask")) as dask:
        dask.add_workers(2)
        yield dask


def site_named(folder, name, **keys):
    return load_site(write_site(folder / name, None, name=name, **(ROOMS | keys)))


def status_of(client, name):
    return next(site for site in client.get("/api/sites").json() if site["name"] == name)


def hall(client, name):
    return client.get("/api/occupancy", params={"site": name}).json()[0]["count"]


def tell(client, name, **row):
    return client.post("/api/observations", params={"site": name}, json=row)


def test_sites_spread_over_the_workers_and_answer_through_the_service(cluster, tmp_path):
    sites = [site_named(tmp_path, "east", public={"zones": ["hall"]}), site_named(tmp_path, "west")]
    service = Service(*sites, port=0, state=tmp_path / "state", scheduler=cluster.address)
    with service, client_for(service.url) as client:
        assert {site["worker"] for site in client.get("/api/sites").json()} == set(cluster.workers)
        assert tell(client, "east", zone="hall", count=7).json()["accepted"] == 1
        assert tell(client, "west", zone="nowhere", count=7).status_code == 422
        assert (hall(client, "east"), hall(client, "west")) == (7, None)
        assert service.latest("east").occupancy.value[0] == 7
        eventually(lambda: client.get("/public/east/feed.json").json()["zones"][0]["level"] == "quiet")
        assert client.get("/public/west/feed.json").status_code == 404
        assert "<title>" in client.get("/").text
        assert 'crowdtwin_ready{site="west"} 1.0' in client.get("/metrics").text

        def read_on(page):
            return b"".join(page.recv() + (page.send("") or b"") for _ in range(5))

        with connect(service.url.replace("http", "ws") + "/live?site=west", proxy=None) as page:
            assert b'"west"' in read_on(page)
            write_site(tmp_path / "west", None, name="west", zones=[{"id": "foyer"}])
            service.reload()
            with pytest.raises(ConnectionClosed):
                read_on(page)
        assert "foyer" in client.get("/api/occupancy", params={"site": "west"}).text

    # They have been stopped and saved, or their folders would be locked.
    with Service(sites[0], port=0, state=tmp_path / "state") as again:
        assert again.latest().occupancy.value[0] == 7


def test_a_site_that_runs_elsewhere_is_not_started_twice(cluster, tmp_path):
    site, state = site_named(tmp_path, "east"), tmp_path / "state"
    second = Service(site, port=0, state=state, scheduler=cluster.address)
    with Service(site, port=0, state=state), pytest.raises(InputError, match="in use by another"), second:
        pass


def test_a_worker_must_see_the_services_own_state_folder(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("crowdtwin.twin.service.cluster.placement.FOLDER_ID_FILE", "as-on-another-disk")
    service = Service(site_named(tmp_path, "east"), port=0, state=tmp_path, scheduler=cluster.address)
    with pytest.raises(InputError, match="share it"), service:
        pass


def test_sites_outlive_a_killed_service_and_the_next_takes_them_over(cluster, tmp_path):
    site, state = site_named(tmp_path, "east"), tmp_path / "state"
    with served(site.file, state, "--scheduler", cluster.address) as (_, url), client_for(url) as client:
        tell(client, "east", zone="hall", count=7)
    with Service(site, port=0, state=state, scheduler=cluster.address) as service:
        assert service.latest().sources[0].observations == 1  # a twin that had started again would have none


def test_a_killed_workers_site_resumes_elsewhere_and_no_alert_is_lost(tmp_path, monkeypatch):
    with DaskCluster(tmp_path) as dask, Mosquitto(tmp_path) as broker:
        dask.add_workers(2)
        site = site_named(tmp_path, "east", mqtt=broker.settings)
        service = Service(site, port=0, state=tmp_path / "state", scheduler=dask.address).__enter__()
        with client_for(service.url) as client:
            broker.stop()  # so the alert is still waiting on the worker when that dies
            assert tell(client, "east", zone="hall", count=150).status_code == 200
            (alert,) = eventually(lambda: client.get("/api/alerts").json())
            first = status_of(client, "east")["worker"]

            # A worker that only hangs may wake up and write, so its site must not be started elsewhere.
            monkeypatch.setattr("crowdtwin.twin.service.cluster.placement._REPORT_TIMEOUT", 3)
            dask.workers[first].send_signal(signal.SIGSTOP)
            eventually(lambda: "in use" in json.dumps(status_of(client, "east")))
            assert client.get("/readyz").status_code == client.get("/api/alerts").status_code == 503

            dask.workers[first].kill()
            eventually(lambda: client.get("/readyz").status_code == 200)
            assert status_of(client, "east")["worker"] not in (first, None)
            assert hall(client, "east") == 150
            assert [one["id"] for one in client.get("/api/alerts").json()] == [alert["id"]]
            broker.start()
            with MqttClient(broker.port, "crowdtwin/east/open-alerts/+") as listener:
                assert listener.receive(f"crowdtwin/east/open-alerts/{alert['id']}")

        dask.scheduler.kill()
        with pytest.raises(WorkerError, match="scheduler"):
            service.wait(60)
        with pytest.raises(WorkerError):
            service.__exit__()
