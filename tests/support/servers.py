"""Real servers for tests, on free loopback ports and with their usage reporting off.

Each is a context manager. It has its port from the start, and can be stopped and started again.
"""

import json
import os
import queue
import re
import shutil
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import httpx
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

LOOPBACK = "127.0.0.1"
TIMEOUT = 60  # s; only a failing test waits this long
NOT_IN_DEBIAN = {"mediamtx", "docker-compose"}  # its Compose is the old one, without `config --format`
MOSQUITTO_CONFIG = Path(__file__).parents[2] / "deploy" / "mosquitto" / "conf.d" / "crowdtwin.conf"


def require(program, package=None):
    """The path of a program. Without it the test skips or, in CI, fails."""
    path = shutil.which(program) or shutil.which(program, path="/usr/sbin:/usr/local/sbin")
    if path is None:
        installer = (
            "micromamba install --channel conda-forge" if program in NOT_IN_DEBIAN else "apt-get install"
        )
        reason = f"{program} is not installed: {installer} {package or program}"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return path


def free_port():
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


def eventually(check, timeout=TIMEOUT):
    """Call `check` until it returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, f"still {result!r} after {timeout} s"
        time.sleep(0.05)
    return result


class Peer:
    program = package = None

    def __init__(self, folder):
        self.path = require(self.program, self.package)
        self.folder, self.port, self._process = Path(folder) / self.program, free_port(), None
        self.url = f"http://{LOOPBACK}:{self.port}"
        self.folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen([self.path, *self._arguments()], stdout=log, stderr=log)
        eventually(self._is_listening)

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def _is_listening(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self.port)) == 0

    def _config(self, text):
        (self.folder / "config").write_text(text)
        return self.folder / "config"


class Mosquitto(Peer):
    """Runs the configuration that the project ships, with `extra` lines after it."""

    program = "mosquitto"
    extra = ""
    persists = False  # its sessions and messages, from one start to the next
    SAVES_EVERY = 5  # s

    def save(self):
        """Make it save now, as it does by itself every few seconds."""
        saves = self._saves()
        self._process.send_signal(signal.SIGUSR1)
        eventually(lambda: self._saves() not in (None, saves))

    def _saves(self):
        file = self.folder / "mosquitto.db"
        return file.stat().st_mtime_ns if file.exists() else None

    @property
    def settings(self):
        """The `mqtt` section of a site file."""
        return {"host": LOOPBACK, "port": self.port}

    def _arguments(self):
        shipped = MOSQUITTO_CONFIG.read_text() + f"listener {self.port} {LOOPBACK}\nallow_anonymous true\n"
        shipped = re.sub(r"(?m)^(persistence|autosave_interval).*$", "", shipped)
        if self.persists:  # started by root, it would become a user who cannot write there
            shipped += f"persistence true\npersistence_location {self.folder}/\nuser root\n"
            shipped += f"autosave_interval {self.SAVES_EVERY}\n"
        return ["-c", self._config(shipped + self.extra)]


class InfluxDB(Peer):
    program, package = "influxd", "influxdb"

    @property
    def settings(self):
        """The `influxdb` section of a site file."""
        return {"url": self.url, "database": "crowdtwin"}

    def query(self, text):
        """The rows that an InfluxQL query gives, with times in microseconds."""
        reply = httpx.post(f"{self.url}/query", params={"db": "crowdtwin", "q": text, "epoch": "u"})
        return [
            dict(zip(series["columns"], row, strict=True))
            for series in reply.json()["results"][0].get("series", ())
            for row in series["values"]
        ]

    def _arguments(self):
        config = f"""
            reporting-disabled = true
            reporting-enabled = false
            bind-address = "{LOOPBACK}:{free_port()}"
            [meta]
            dir = "{self.folder}/meta"
            [data]
            dir = "{self.folder}/data"
            wal-dir = "{self.folder}/wal"
            [monitor]
            store-enabled = false
            [http]
            bind-address = "{LOOPBACK}:{self.port}"
        """
        return ["-config", self._config(config)]


class VictoriaMetrics(Peer):
    """Takes the write route of InfluxDB 1.8, 2 and 3."""

    program = "victoria-metrics"

    @property
    def settings(self):
        return {"url": self.url}

    def export(self, metric):
        """Each series of a metric, such as `occupancy_count`, with its labels, values and timestamps."""
        httpx.get(f"{self.url}/internal/force_flush")
        reply = httpx.get(
            f"{self.url}/api/v1/export", params={"match[]": metric, "end": time.time() + 86_400}
        )
        return [json.loads(line) for line in reply.text.splitlines()]

    def _arguments(self):
        return [
            f"-httpListenAddr={LOOPBACK}:{self.port}",
            f"-storageDataPath={self.folder}/data",
            "-memory.allowedBytes=64MB",
        ]


class MqttClient:
    """Another client of a broker, subscribed from the moment it is entered."""

    def __init__(self, port, *topics, login=None):
        self._port, self._topics, self._messages = port, topics, queue.SimpleQueue()
        self._client = Client(CallbackAPIVersion.VERSION2)
        self.seen = []
        if login:
            self._client.username_pw_set(*login)

    def __enter__(self):
        subscribed = threading.Event()
        self._client.on_message = lambda _client, _data, message: self._messages.put(message)
        self._client.on_subscribe = lambda *_: subscribed.set()
        self._client.connect(LOOPBACK, self._port)
        self._client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._client.loop_start()
        if self._topics:
            self._client.subscribe([(topic, 1) for topic in self._topics])
            assert subscribed.wait(TIMEOUT)
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()

    def send(self, topic, payload, *, retain=False, qos=1):
        return self._client.publish(topic, payload, qos, retain)

    def publish(self, topic, payload, *, retain=False):
        """Send, and wait until the broker has it."""
        self.send(topic, payload, retain=retain).wait_for_publish(TIMEOUT)

    def has_nothing(self):
        return self._messages.empty()

    def receive(self, topic, wanted=lambda message: True, timeout=TIMEOUT):
        """The next wanted message on a topic. It and all before it are added to `seen`."""
        deadline = time.monotonic() + timeout
        while True:
            message = self._messages.get(timeout=max(deadline - time.monotonic(), 0))
            self.seen.append(message)
            if message.topic == topic and wanted(message):
                return message
