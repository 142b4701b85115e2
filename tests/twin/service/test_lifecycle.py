import signal
import threading
import time
from contextlib import contextmanager

import pytest
from support.live import ROOMS, client_for, counts, live, served
from support.servers import eventually, free_port
from support.sites import write_site

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.forecast.job import ForecastJob
from crowdtwin.twin.service.service import Service
from crowdtwin.twin.site.reader import load_site

SEVEN_COME_IN = {"door": "main", "in": 7, "out": 0}


@pytest.fixture
def site(tmp_path):
    return load_site(write_site(tmp_path, **ROOMS))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_command_cleanly_and_the_next_start_remembers(tmp_path, number):
    state = tmp_path / "state"
    with served(write_site(tmp_path, **ROOMS), state) as (process, url), client_for(url) as client:
        client.post("/api/observations", json=SEVEN_COME_IN)
        process.send_signal(number)
        assert "Traceback" not in process.stdout.read()
        assert process.wait() == 0
    with live(tmp_path, state=state) as client:
        assert counts(client)["hall"] == pytest.approx(7, abs=0.5)


def test_a_port_in_use_is_named(site):
    port = free_port()
    with Service(site, port=port), pytest.raises(InputError, match=str(port)), Service(site, port=port):
        pass


def test_it_is_alive_but_not_ready_while_kernels_compile(site, monkeypatch):
    service, answers = Service(site, port=0), []

    def compile_slowly(*_):
        with client_for(service.url) as client:
            answers.extend(client.get(path).status_code for path in ("/healthz", "/readyz", "/api/alerts"))

    monkeypatch.setattr("crowdtwin.twin.service.live_site.warm_up", compile_slowly)
    with service:
        assert answers == [200, 503, 503]


def test_a_stuck_forecast_holds_up_nothing(tmp_path, monkeypatch):
    stuck, release, run = threading.Event(), threading.Event(), ForecastJob.run

    def run_slowly(*arguments):
        stuck.set()
        release.wait()
        return run(*arguments)

    with live(tmp_path) as client:
        monkeypatch.setattr(ForecastJob, "run", run_slowly)
        try:
            client.post("/api/observations", json=SEVEN_COME_IN)
            assert stuck.wait(60)
            client.post("/api/observations", json=SEVEN_COME_IN)
            assert counts(client)["hall"] == pytest.approx(14, abs=1)
        finally:
            release.set()


def test_an_idle_engine_is_advanced_without_spinning_and_no_thread_is_left(site, monkeypatch):
    before, times, advance = set(threading.enumerate()), [], Engine.advance
    with Service(site, port=0) as service:
        monkeypatch.setattr(Engine, "advance", lambda self, now: times.append(now) or advance(self, now))
        eventually(lambda: times and times[-1] - times[0] > 1_000_000)
        assert len(times) < 20
        assert service.latest().time / 1e6 == pytest.approx(time.time(), abs=10)
    eventually(lambda: set(threading.enumerate()) <= before)


def test_it_is_not_ready_until_it_answers_requests(tmp_path, monkeypatch):
    service = Service(load_site(write_site(tmp_path)), port=0)
    statuses = []

    @contextmanager
    def last_step_of_starting():
        with client_for(service.url) as client:
            statuses.extend(client.get(path).status_code for path in ("/healthz", "/readyz", "/api/links"))
        yield

    monkeypatch.setattr("crowdtwin.twin.service.service.low_latency", last_step_of_starting)
    with service:
        assert statuses == [200, 503, 503]
