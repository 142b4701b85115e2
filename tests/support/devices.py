"""Real BACnet/IP and Modbus TCP servers, on loopback."""

import asyncio
import socket
import threading
from contextlib import contextmanager

from bacpypes3.ipv4.app import NormalApplication
from bacpypes3.local.device import DeviceObject
from bacpypes3.pdu import IPv4Address
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice
from support.servers import LOOPBACK, TIMEOUT


@contextmanager
def _serving(start, stop):
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    def call(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result(TIMEOUT)

    server = call(start())
    try:
        yield
    finally:
        call(stop(server))
        call(asyncio.sleep(0.01))  # sockets close on the loop's next turn
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def modbus_device(port, holding, inputs=(0,)):
    """Unit 1, with registers from address 0."""

    async def start():
        bits = [[SimData(0, values=False, datatype=DataType.BITS)] for _ in range(2)]
        words = [[SimData(0, values=list(each), datatype=DataType.REGISTERS)] for each in (holding, inputs)]
        server = ModbusTcpServer(SimDevice(1, (*bits, *words)), address=(LOOPBACK, port))
        await server.serve_forever(background=True)
        return server

    return _serving(start, lambda server: server.shutdown())


def bacnet_device(port, make_objects):
    """The /32 mask leaves it no broadcast address."""

    async def start():
        device = DeviceObject(objectIdentifier=("device", 1), objectName="gateway")
        server = NormalApplication(device, IPv4Address(f"{LOOPBACK}/32:{port}"))
        for each in make_objects():
            server.add_object(each)
        await server.normal.server._local_transport_ready.wait()
        return server

    async def stop(server):
        server.close()

    return _serving(start, stop)


@contextmanager
def mute_device(kind):
    """The port of a socket that takes requests and never answers."""
    with socket.socket(type=kind) as link:
        link.bind((LOOPBACK, 0))
        if kind == socket.SOCK_STREAM:
            link.listen()
        yield link.getsockname()[1]
