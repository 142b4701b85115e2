"""A real dask scheduler and worker processes, on loopback."""

import os
import subprocess
import sys
from pathlib import Path

from support.servers import LOOPBACK, eventually, free_port

from crowdtwin.twin.service.cluster.client import connect

_TLS = "DASK_DISTRIBUTED__COMM__TLS__"


def tls_settings(authority):
    """dask's variables, with one certificate for every role."""
    certificate, key = map(str, authority.issue())
    settings = {f"{_TLS}CA_FILE": str(authority.pem)}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        settings |= {f"{_TLS}{role}__CERT": certificate, f"{_TLS}{role}__KEY": key}
    return settings


class DaskCluster:
    def __init__(self, folder, tls=None):
        self.folder, self._port, self._environment = Path(folder), free_port(), os.environ | (tls or {})
        self._protocol = "tls" if tls else "tcp"
        self.address = f"{self._protocol}://{LOOPBACK}:{self._port}"
        self.workers = {}  # processes, by address

    def __enter__(self):
        self.scheduler = self._run("scheduler", self._port)
        return self

    def __exit__(self, *_):
        for process in (*self.workers.values(), self.scheduler):
            process.kill()
            process.wait()

    def add_workers(self, count):
        """Returns once the scheduler knows them."""
        for port in [free_port() for _ in range(count)]:
            process = self._run("worker", port, self.address, "--no-nanny", "--nthreads=1")
            self.workers[f"{self._protocol}://{LOOPBACK}:{port}"] = process
        eventually(lambda: self.log().count("Registered to") == len(self.workers))

    def connect(self):
        return connect(self.address)

    def log(self):
        return (self.folder / "dask.log").read_text()

    def _run(self, role, port, *arguments):
        options = [f"--host={LOOPBACK}", f"--protocol={self._protocol}", "--no-dashboard"]
        options += [
            f"--dashboard-address={LOOPBACK}:0",
            f"--{'port' if role == 'scheduler' else 'worker-port'}={port}",
        ]
        with (self.folder / "dask.log").open("ab") as log:
            command = [sys.executable, "-m", "dask", role, *arguments, *options]
            return subprocess.Popen(command, env=self._environment, stdout=log, stderr=log, cwd=self.folder)
