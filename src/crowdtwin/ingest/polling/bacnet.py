"""Read properties over BACnet/IP.

The library only encodes and decodes. Its own stack would make the twin a device on the network; a
connected socket talks to one address, hears no other, and cannot broadcast.
"""

import socket
import time
from itertools import cycle
from typing import Any

from bacpypes3.apdu import APDU, APCISequence, ComplexAckPDU, ErrorPDU, ReadPropertyRequest
from bacpypes3.basetypes import ErrorCode, StatusFlags
from bacpypes3.ipv4.bvll import LPCI, OriginalUnicastNPDU
from bacpypes3.npdu import NPDU
from bacpypes3.pdu import PDU
from bacpypes3.primitivedata import Double, Integer, Real, Unsigned

from crowdtwin.ingest.polling.points import DeviceError, Point, PointError

# Chosen, but for the code and the flags, which are BACnet's.
_TRIES = 2  # since a datagram may be lost
_MAX_DATAGRAM = 1500  # bytes
_UP_TO_1476_BYTES = 5  # the code for the largest reply that we accept
_FAULT_FLAGS = {StatusFlags.fault: "a fault", StatusFlags.outOfService: "that it is out of service"}


class _NoSuchPropertyError(PointError):
    pass


class BacnetClient:
    def __init__(self, host: str, port: int, *, timeout: float) -> None:
        self._address = (host, port)
        self._timeout = timeout
        self._socket: socket.socket | None = None
        self._invoke_ids = cycle(range(256))

    def read(self, point: Point) -> float:
        value = self._property(point, "occupancy-count" if point.kind == "access-zone" else "present-value")
        if not isinstance(value, Real | Double | Unsigned | Integer):
            raise PointError("its value is no number")
        try:
            # The standard sets the fault flag whenever the object's reliability is in doubt.
            flags = self._property(point, "status-flags")
        except _NoSuchPropertyError:
            return float(value)
        if not isinstance(flags, list):
            raise PointError("its status cannot be read")
        for bit, meaning in _FAULT_FLAGS.items():
            if any(flags[bit : bit + 1]):
                raise PointError(f"it reports {meaning}")
        return float(value)

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def _property(self, point: Point, name: str) -> Any:
        request = ReadPropertyRequest(objectIdentifier=(point.kind, point.number), propertyIdentifier=name)
        reply = self._exchange(request)
        if not isinstance(reply, ComplexAckPDU | ErrorPDU):
            raise PointError("the device refuses the request")
        try:
            answer = APCISequence.decode(reply)
            if isinstance(reply, ErrorPDU):
                is_absent = answer.errorCode == ErrorCode.unknownProperty
                refusal = _NoSuchPropertyError if is_absent else PointError
                raise refusal(f"the device says {answer.errorCode}")
            if (answer.objectIdentifier, answer.propertyIdentifier) != (
                request.objectIdentifier,
                request.propertyIdentifier,
            ):
                raise PointError("the device answers for another point")
            return next(tag for tag in answer.propertyValue.tagList if not tag.tag_class).app_to_object()
        except PointError:
            raise
        except Exception as error:  # the library has no one error for bytes that it cannot decode
            raise PointError("the answer cannot be decoded") from error

    def _exchange(self, request: Any) -> Any:
        invoke_id = next(self._invoke_ids)
        datagram = _datagram(request, invoke_id)
        try:
            if self._socket is None:
                self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
                self._socket.connect(self._address)
            for _ in range(_TRIES):
                self._socket.send(datagram)
                if (reply := _await_reply(self._socket, invoke_id, self._timeout / _TRIES)) is not None:
                    return reply
        except OSError as error:
            raise DeviceError(f"it cannot be reached: {error.strerror}") from error
        raise DeviceError("it does not answer")


def _datagram(request: Any, invoke_id: int) -> bytes:
    apdu = request.encode()
    apdu.apduInvokeID = invoke_id
    apdu.apduMaxSegs = 0
    apdu.apduMaxResp = _UP_TO_1476_BYTES
    apdu.apduSeg = apdu.apduMor = apdu.apduSA = False  # no segments, either way
    npdu = NPDU(apdu.encode().pduData)
    npdu.pduExpectingReply = True
    return bytes(OriginalUnicastNPDU(npdu.encode().pduData).encode().pduData)


def _await_reply(link: socket.socket, invoke_id: int, timeout: float) -> Any:
    """None if it does not come in time. Late answers to earlier requests are passed over."""
    deadline = time.monotonic() + timeout
    while (left := deadline - time.monotonic()) > 0:
        link.settimeout(left)
        try:
            reply = _apdu(link.recv(_MAX_DATAGRAM))
        except TimeoutError:
            break
        if reply is not None and reply.apduInvokeID == invoke_id:
            return reply
    return None


def _apdu(datagram: bytes) -> Any:
    try:
        pdu = PDU(datagram)
        LPCI.decode(pdu)
        return APDU.decode(PDU(NPDU.decode(pdu).pduData))
    except Exception:  # as above
        return None
