"""What single counts from many senders cost `crowdtwin serve`, each synced before it is acknowledged.

A message counts once the engine has worked through it. The rate by processor time is what one core of the
service could take; that by the clock is lower where the senders and the broker share its cores.
Needs Linux, Mosquitto and the `dev` extra.
"""

import asyncio
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import httpx
from harness import Mosquitto, MqttClient, client_for, eventually, processor_seconds, served, write_site

SENDERS = 100
ROUNDS = 30  # in each, every sender sends one count
DOORS = [f"door-{number}" for number in range(SENDERS)]


def count_at(door: str) -> bytes:
    return b'{"door": "%s", "in": 1, "out": 0}' % door.encode()


def post_all(url: httpx.URL, rounds: int) -> None:
    """Each sender has its own connection, and waits for each answer. A client library would cost more."""

    async def post(door: str) -> None:
        reader, writer = await asyncio.open_connection(url.host, url.port)
        body = count_at(door)
        head = f"POST /api/observations?source={door} HTTP/1.1\r\nHost: {url.host}:{url.port}\r\n"
        for _ in range(rounds):
            writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            reply = await reader.readuntil(b"}")
            assert reply.startswith(b"HTTP/1.1 200"), reply
        writer.close()

    async def everyone() -> None:
        await asyncio.gather(*map(post, DOORS))

    asyncio.run(everyone())


def measure(send: Callable[[int], None], api: httpx.Client, process: int) -> str:
    def counted() -> int:
        time.sleep(0.2)
        return sum(source["observations"] for source in api.get("/api/sources").json())

    send(1)
    eventually(lambda: counted() == SENDERS)
    began = time.perf_counter()
    used = processor_seconds(process)
    send(ROUNDS)
    eventually(lambda: counted() == SENDERS * (ROUNDS + 1), timeout=300)
    messages = SENDERS * ROUNDS
    by_processor = messages / (processor_seconds(process) - used)
    return f"{by_processor:,.0f} a processor second, {messages / (time.perf_counter() - began):,.0f} a second"


def rate(transport: str, folder: Path, broker: Mosquitto) -> str:
    doors = [{"id": door, "into": f"room-{number // 5}"} for number, door in enumerate(DOORS)]
    zones = [{"id": room} for room in dict.fromkeys(door["into"] for door in doors)]
    site = write_site(folder, zones=zones, doors=doors, name=folder.name, mqtt=broker.settings)
    with served(site, folder) as (process, url), client_for(url) as api, MqttClient(broker.port) as sensor:
        eventually(lambda: api.get("/api/links").json()[0]["up"])

        def publish_all(rounds: int) -> None:
            for door in DOORS * rounds:
                sensor.send(f"crowdtwin/{folder.name}/in/{door}", count_at(door))

        senders = {"HTTP": lambda rounds: post_all(api.base_url, rounds), "MQTT": publish_all}
        return measure(senders[transport], api, process.pid)


def main() -> None:
    with tempfile.TemporaryDirectory() as name, Mosquitto(name) as broker:
        for transport in sys.argv[1:] or ("HTTP", "MQTT"):
            print(f"{transport}: {rate(transport, Path(name, transport), broker)}")


if __name__ == "__main__":
    main()
