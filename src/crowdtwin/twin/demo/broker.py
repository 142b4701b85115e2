"""An MQTT broker inside this process, and a client of it."""

import asyncio
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from amqtt.broker import Broker  # type: ignore[import-untyped]
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

LOOPBACK = "127.0.0.1"


@contextmanager
def embedded_broker() -> Iterator[int]:
    """Yields the loopback port on which it listens."""
    with socket.create_server((LOOPBACK, 0)) as probe:  # amqtt does not tell which port it got for 0
        port = probe.getsockname()[1]
    config = {
        "listeners": {"default": {"type": "tcp", "bind": f"{LOOPBACK}:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }
    listening: Future[Callable[[], object]] = Future()

    async def serve() -> None:
        stopping = asyncio.Event()
        loop = asyncio.get_running_loop()
        try:
            broker = Broker(config)
            await broker.start()
        except Exception as error:
            listening.set_exception(error)
            return
        listening.set_result(lambda: loop.call_soon_threadsafe(stopping.set))
        await stopping.wait()
        await broker.shutdown()

    thread = threading.Thread(target=lambda: asyncio.run(serve()), name="broker", daemon=True)
    thread.start()
    stop = listening.result()
    try:
        yield port
    finally:
        stop()
        thread.join()


@contextmanager
def connected(port: int) -> Iterator[Client]:
    client = Client(CallbackAPIVersion.VERSION2)
    client.connect(LOOPBACK, port)
    client.loop_start()
    try:
        yield client
    finally:
        client.disconnect()
        client.loop_stop()
