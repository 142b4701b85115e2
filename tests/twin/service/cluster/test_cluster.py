"""Connecting to a scheduler, and spreading work over its workers."""

from functools import partial

import dask
import pytest
from support.certificates import Authority
from support.cluster import DaskCluster, tls_settings
from support.servers import LOOPBACK, free_port

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.service.cluster.client import connect


def client_settings(variables):
    return dask.config.set(dask.config.merge(dask.config.config, dask.config.collect_env(variables)))


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("tcp://scheduler.invalid:8786", "another machine"),
        ("scheduler.invalid:8786", "as tls://HOST:PORT"),
        ("tcp://127.0.0.1:port", "as tls://HOST:PORT"),
        ("tls://scheduler.invalid:8786", "CA_FILE"),
    ],
)
def test_an_unsafe_address_is_refused_before_any_connection(address, cause, monkeypatch):
    monkeypatch.setattr("distributed.Client", None)
    with pytest.raises(InputError, match=cause), connect(address):
        pass


def test_an_absent_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("crowdtwin.twin.service.cluster.client._CONNECT_TIMEOUT", 0.2)
    with pytest.raises(InputError, match="cannot be reached"), connect(f"tcp://{LOOPBACK}:{free_port()}"):
        pass


def test_work_runs_over_tls_and_outlives_a_worker_and_strangers_are_refused(tmp_path):
    ours, theirs = (tls_settings(Authority(tmp_path / name)) for name in ("ours", "theirs"))
    with DaskCluster(tmp_path, ours) as peers:
        peers.add_workers(2)
        with client_settings(ours), peers.connect() as cluster:
            results = cluster.map(partial(pow, 2), range(60))
            assert next(results) == 1
            next(iter(peers.workers.values())).kill()
            assert list(results) == [2**power for power in range(1, 60)]

        trusting_us = theirs | {name: path for name, path in ours.items() if name.endswith("CA_FILE")}
        for settings in (theirs, trusting_us):
            with client_settings(settings), pytest.raises(InputError, match="the scheduler"), peers.connect():
                pass
