"""One part fails, and alerts go on."""

import json

import pytest
from playwright.sync_api import expect
from support.browser import open_page
from support.harness import Hook
from support.live import ROOMS, client_for, counts, live
from support.servers import LOOPBACK, eventually
from support.sites import level, write_site
from typer.testing import CliRunner

from crowdtwin.detectors.checks.capacity import CapacityDetector
from crowdtwin.detectors.checks.surge import SurgeDetector
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.times import MINUTE
from crowdtwin.twin.cli.main import app
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.forecast.job import ForecastJob
from crowdtwin.twin.forecast.verification import Verification
from crowdtwin.twin.service.outputs.webhook import Webhook
from crowdtwin.twin.service.service import Service
from crowdtwin.twin.service.store.folder import StateFolder
from crowdtwin.twin.service.store.occupancy import OccupancyLog
from crowdtwin.twin.site.reader import load_site

OVERFULL = {"zone": "hall", "count": 150}


def broken(*_, **__):
    raise ZeroDivisionError("no luck")


def failing(client, site=0):
    return [one["part"] for one in client.get("/api/sites").json()[site]["failures"] if one["is_failing"]]


def kinds(client, **query):
    return {alert["kind"] for alert in client.get("/api/alerts", params=query).json()}


@pytest.mark.parametrize(
    ("owner", "method", "part"),
    [
        (ForecastJob, "run", "forecast"),
        (Engine, "forecast_job", "forecast"),
        (Verification, "expect", "forecast intake"),
        (SurgeDetector, "assess", "surge check"),
        (OccupancyLog, "add", "history"),
    ],
)
def test_a_failing_part_is_reported_and_retried(tmp_path, monkeypatch, caplog, owner, method, part):
    with live(tmp_path) as client:
        with monkeypatch.context() as patch:
            patch.setattr(owner, method, broken)
            client.post("/api/observations", json={"zone": "hall", "count": 1})
            eventually(lambda: failing(client) == [part])
            client.post("/api/observations", json=OVERFULL)
            assert "capacity" in kinds(client)
            assert client.get("/healthz").json() == {"status": "degraded"}
            assert client.get("/readyz").status_code == 200
            assert f'crowdtwin_part_failing{{part="{part}",site="test"}} 1.0' in client.get("/metrics").text
        client.post("/api/observations", json=OVERFULL)
        eventually(lambda: client.get("/healthz").json() == {"status": "alive"})
        assert caplog.text.count(f"test: {part} failed") == 1


def test_the_page_names_a_failing_part(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(ForecastJob, "run", broken)
    with live(tmp_path) as client:
        eventually(lambda: failing(client))
        with open_page(browser, str(client.base_url)) as page:
            page.get_by_title("Sensors and links in trouble").click()
            expect(page.locator("li.down")).to_contain_text("ZeroDivisionError: no luck")


@pytest.mark.parametrize(("method", "path"), [("POST", "/api/what-if"), ("GET", "/api/forecast/day")])
def test_a_failing_question_is_answered_with_its_failure(tmp_path, monkeypatch, method, path):
    with live(tmp_path) as client:
        with monkeypatch.context() as patch:
            patch.setattr(ForecastJob, "run", broken)
            reply = client.request(method, path, json={"evacuate": True})
        assert (reply.status_code, "has failed" in reply.json()["detail"]) == (500, True)
        assert client.get("/healthz").json() == {"status": "degraded"}
        assert client.request(method, path, json={"evacuate": True}).status_code == 200
        eventually(lambda: not failing(client))


@pytest.mark.parametrize("method", ["announce", "_post"])
def test_a_failing_output_gets_its_alerts_once_it_works(tmp_path, monkeypatch, method):
    works, sound = [], getattr(Webhook, method)
    monkeypatch.setattr(Webhook, method, lambda *given: sound(*given) if works else broken())
    with Hook() as hook, live(tmp_path, webhook={"url": f"http://{LOOPBACK}:{hook.port}"}) as client:
        client.post("/api/observations", json=OVERFULL)
        assert kinds(client) == {"capacity"}
        eventually(lambda: failing(client))
        works.append(True)
        assert eventually(lambda: hook.events)[0]["seq"] == 0
        eventually(lambda: not failing(client))


def test_a_failing_detector_keeps_its_alert_open_and_says_that_it_has_failed(tmp_path, monkeypatch):
    engine = Engine(load_site(write_site(tmp_path, **ROOMS)))

    def after(minutes, people):
        engine.submit(level(60 * minutes, "hall", people))
        engine.advance(minutes * MINUTE)
        return sorted(alert.kind for alert in engine.snapshot().alerts)

    assert after(0, 150) == ["capacity"]
    with monkeypatch.context() as patch:
        patch.setattr(CapacityDetector, "assess", broken)
        assert after(1, 150) == after(2, 150) == ["capacity", "sensor"]
    assert [after(minutes, 10) for minutes in (3, 4, 5)][-1] == []


def test_a_detector_whose_state_is_broken_is_replaced_at_once(tmp_path, monkeypatch):
    engine, first, assess = Engine(load_site(write_site(tmp_path, **ROOMS))), [], CapacityDetector.assess

    def only_the_first_fails(detector, evidence):
        first.append(detector)
        return broken() if detector is first[0] else assess(detector, evidence)

    monkeypatch.setattr(CapacityDetector, "assess", only_the_first_fails)
    engine.submit(level(0, "hall", 150))
    assert [event.kind for event in engine.advance(0)] == ["capacity"]
    assert [(one.times, one.is_failing) for one in engine.snapshot().failures] == [(1, False)]


@pytest.fixture
def sites(tmp_path):
    for name in ("east", "west"):
        (tmp_path / name).mkdir()
    return [load_site(write_site(tmp_path / name, None, name=name, **ROOMS)) for name in ("east", "west")]


def test_a_dead_engine_stops_no_other_site_and_restarts_with_its_counts(sites, monkeypatch):
    advance = Engine.advance
    with Service(*sites, port=0) as service, client_for(service.url) as client:
        client.params = {"site": "east"}
        client.post("/api/observations", json={"door": "main", "in": 120, "out": 0})
        (alert,) = client.get("/api/alerts").json()
        with monkeypatch.context() as patch:
            patch.setattr(
                Engine, "advance", lambda e, now: broken() if e.site.name == "east" else advance(e, now)
            )
            eventually(lambda: failing(client) == ["twin"])
            client.post("/api/observations", params={"site": "west"}, json=OVERFULL)
            assert kinds(client, site="west") == {"capacity"}
            assert client.get("/readyz").status_code == 200
            assert client.get("/api/occupancy").status_code == 503
        eventually(lambda: not failing(client))
        assert counts(client)["hall"] == 120
        assert [one["id"] for one in client.get("/api/alerts").json()] == [alert["id"]]


def test_a_site_that_cannot_start_is_retried_while_the_others_run(sites, tmp_path):
    lock = StateFolder(tmp_path, "east").__enter__()
    with pytest.raises(InputError, match="in use"), Service(sites[0], port=0, state=tmp_path):
        pass
    with Service(*sites, port=0, state=tmp_path) as service:
        assert [site.ready for site in service.statuses()] == [False, True]
        assert "in use" in eventually(lambda: service.statuses()[0].failures)[0].cause
        lock.__exit__()
        eventually(lambda: service.statuses()[0].ready)


@pytest.mark.parametrize(
    ("owner", "method"), [(ForecastJob, "run"), (Verification, "verify"), (SurgeDetector, "assess")]
)
def test_a_replay_writes_its_alerts_and_then_says_what_failed(tmp_path, monkeypatch, owner, method):
    monkeypatch.setattr(owner, method, broken)
    (tmp_path / "levels.csv").write_text("time,zone,count\n0,hall,5\n60,hall,6\n120,hall,7\n180,hall,150\n")
    files = map(str, [write_site(tmp_path, **ROOMS), tmp_path / "levels.csv"])
    options = ["--out", str(tmp_path), "--every=60", "--horizons=60", "--report"]
    result = CliRunner().invoke(app, ["replay", *files, *options])
    assert (result.exit_code, "ZeroDivisionError" in result.output) == (1, True)
    events = [json.loads(line) for line in (tmp_path / "alerts.jsonl").read_text().splitlines()]
    assert (events[-1]["kind"], events[-1]["time"]) == ("capacity", 180)
    assert "no luck" in (tmp_path / "report.html").read_text()
