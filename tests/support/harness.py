"""A service in a process of its own between real servers, any of which can be killed."""

import json
import os
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
from aiosmtpd.controller import Controller
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from support.live import client_for, program
from support.servers import LOOPBACK, InfluxDB, Mosquitto, eventually, free_port
from support.sites import write_site

SITE = "crowdtwin/test"


class Twin:
    """`crowdtwin serve` on one port and one state folder. `prelude` is Python that runs before it."""

    def __init__(self, site_file, prelude=""):
        self.folder, self._port, self.process = site_file.parent, free_port(), None
        self._command = [*program(prelude), "serve", site_file, "--state", self.folder / "state"]
        self.client = client_for(f"http://{LOOPBACK}:{self._port}")
        self.starts = []  # the seconds of each until it was ready: on the wall, and of the processor

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self.client.close()

    def launch(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen([*self._command, f"--port={self._port}"], stderr=log)

    def start(self):
        began = time.monotonic()
        self.launch()
        eventually(self._is_ready, 300)  # the very first start compiles
        self.starts.append((time.monotonic() - began, self.processor_seconds))

    def stop(self):
        self.process.kill()
        self.process.wait()

    def get(self, path, **query):
        return self.client.get(f"/api/{path}", params=query).raise_for_status().json()

    def post(self, path, body, **options):
        """Whether it was acknowledged."""
        with suppress(httpx.TransportError):
            return self.client.post(f"/api/{path}", json=body, **options).status_code == 200
        return False

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def links(self):
        return {link["name"]: link for link in self.get("links")}

    @property
    def processor_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def _is_ready(self):
        assert self.process.poll() is None, self.log
        with suppress(httpx.TransportError):
            return self.client.get("/readyz").status_code == 200


def megabytes(pid="self"):
    """A process's resident memory."""
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


class Hook:
    """A webhook's server, which keeps each event and can be away."""

    def __init__(self):
        self.port, self.events, self._server = free_port(), [], None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        events = self.events

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                with suppress(ValueError, OSError):  # its sender was killed
                    events.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                    self.send_response(204)
                    self.end_headers()

            def log_message(self, *_):
                pass

        self._server = HTTPServer((LOOPBACK, self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.2], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


class MailServer:
    """An SMTP server, which keeps each message by recipient, refuses `nobody@`, and can be away."""

    def __init__(self):
        self.port = free_port()
        self._inboxes = {}
        self._server = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._server = Controller(
            self, hostname=LOOPBACK, port=self.port, server_hostname="mail", ready_timeout=30
        )
        self._server.start()

    def stop(self):
        if self._server:
            self._server.stop()
        self._server = None

    def url(self, *names):
        """For Apprise."""
        recipients = ",".join(f"{name}@example.org" for name in names)
        return f"mailto://{LOOPBACK}:{self.port}?from=twin@example.org&to={recipients}"

    def inbox(self, name):
        return self._inboxes.setdefault(f"{name}@example.org", [])

    def subjects(self, name):
        return [message["Subject"] for message in self.inbox(name)]

    async def handle_DATA(self, _server, _session, envelope):  # noqa: N802
        (recipient,) = envelope.rcpt_tos
        if recipient.startswith("nobody@"):
            return "550 no such user"
        self._inboxes.setdefault(recipient, []).append(
            message_from_bytes(envelope.content, policy=policy.default)
        )
        return "250 OK"


@contextmanager
def lasting_client(broker, name, *topics, receive=None):
    """It has a persistent session, and comes back by itself."""
    client, subscribed = Client(CallbackAPIVersion.VERSION2, name, clean_session=False), threading.Event()
    client.on_message = lambda _client, _data, message: receive(json.loads(message.payload))
    client.on_subscribe = lambda *_: subscribed.set()
    client.reconnect_delay_set(1, 2)
    client.connect(LOOPBACK, broker.port)
    client.loop_start()
    try:
        if topics:
            client.subscribe([(topic, 1) for topic in topics])
            eventually(subscribed.is_set)
        yield client
    finally:
        client.disconnect()
        client.loop_stop()


@contextmanager
def repeating(step, rest):
    """Call `step` on a thread. What it raises is raised on leaving."""
    done, errors = threading.Event(), []

    def run():
        try:
            while not done.wait(rest):
                step()
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join(30)
    if errors:
        raise errors[0]


@contextmanager
def filming(broker, walkers):
    """Send the walkers' tracks in real time, at QoS 0."""
    start = time.time()
    with lasting_client(broker, "camera") as camera:

        def send():
            for frame in walkers.live(start, 1):
                camera.publish(f"{SITE}/in/camera", frame)

        with repeating(send, 0):
            yield


class Harness(ExitStack):
    """A twin with every output, and a subscriber that keeps the alert events which it is sent."""

    def __init__(self, folder, features=None, *, prelude="", metrics_every=1, **keys):
        super().__init__()
        self.broker, self.influx, self.hook = Mosquitto(folder), InfluxDB(folder), Hook()
        self.broker.persists, self.published = True, []
        outputs = {
            "mqtt": self.broker.settings,
            "influxdb": self.influx.settings | {"every": metrics_every},
            "webhook": {"url": f"http://{LOOPBACK}:{self.hook.port}"},
        }
        self.twin = Twin(write_site(folder, features, **outputs, **keys), prelude)

    def __enter__(self):
        with ExitStack() as parts:
            for server in (self.broker, self.influx, self.hook):
                parts.enter_context(server)
            alerts = lasting_client(self.broker, "control", f"{SITE}/alerts", receive=self.published.append)
            parts.enter_context(alerts)
            parts.enter_context(self.twin)
            eventually(lambda: self.twin.links["MQTT input"]["up"])
            self.broker.save()
            self.push(parts.pop_all())
        return self

    def account_for_alerts(self):
        """Check that each output has every event of the history and no other, and return the incidents."""
        incidents, history = self.twin.get("alerts/history", limit=10_000), {}
        for incident in incidents:
            events = self.twin.get(f"alerts/{incident['id']}/events")
            assert [event["seq"] for event in events] == list(range(len(events)))
            history |= {_key(event): event for event in events}
        for received in (self.published, self.hook.events):
            eventually(lambda received=received: history.keys() <= set(map(_key, received)))
            # No id and seq stand for two events.
            assert [event for event in received if history.get(_key(event)) != event] == []

        def in_influx():
            return {(row["id"], row["seq"]) for row in self.influx.query("SELECT * FROM alert")}

        eventually(lambda: in_influx() == history.keys())
        return incidents, history


def _key(event):
    return event["id"], event["seq"]
