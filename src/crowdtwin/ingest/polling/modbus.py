"""Read registers over Modbus TCP."""

import logging

import numpy as np
from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ModbusException

from crowdtwin.ingest.polling.points import DeviceError, Point, PointError, WordOrder

# It would log every failed read, where the service logs each change of state once.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)

_REFUSALS = {1: "the device has no such table", 2: "the device has no such register", 6: "the device is busy"}
# Exception codes are those of the Modbus application protocol.
_GATEWAY_REFUSALS = (10, 11)
_ALL_ONES = 0xFFFF


class ModbusClient:
    def __init__(self, host: str, port: int, *, unit: int, word_order: WordOrder, timeout: float) -> None:
        self._client = ModbusTcpClient(host, port=port, timeout=timeout, retries=0)
        self._unit = unit
        self._step = 1 if word_order == "high-first" else -1

    def read(self, point: Point) -> float:
        dtype = np.dtype(point.type).newbyteorder(">")
        words = self._registers(point, dtype.itemsize // 2)
        if dtype.kind == "u" and set(words) == {_ALL_ONES}:
            raise PointError("every bit is set, which devices use for no value")
        return float(np.array(words[:: self._step], ">u2").view(dtype)[0])

    def close(self) -> None:
        self._client.close()

    def _registers(self, point: Point, count: int) -> list[int]:
        client = self._client
        ask = client.read_holding_registers if point.kind == "holding" else client.read_input_registers
        try:
            if not client.connect():
                raise DeviceError("it accepts no connection")
            reply = ask(point.number, count=count, device_id=self._unit)
        except (ModbusException, OSError) as error:
            raise DeviceError("it does not answer") from error
        if reply.isError():
            code = getattr(reply, "exception_code", 0)
            if code in _GATEWAY_REFUSALS:
                raise DeviceError(f"the gateway cannot reach unit {self._unit}")
            raise PointError(_REFUSALS.get(code, f"Modbus exception {code}"))
        if len(reply.registers) != count:
            raise PointError(f"{len(reply.registers)} registers came, not {count}")
        return list(reply.registers)
