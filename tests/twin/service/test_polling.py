import math
import socket
import sys
from contextlib import closing

import pytest
from bacpypes3.local.object import Object
from bacpypes3.object import AccessZoneObject, AccumulatorObject, AnalogValueObject
from pydantic import TypeAdapter
from support.devices import bacnet_device, modbus_device, mute_device
from support.live import ROOMS, counts, live
from support.servers import LOOPBACK, eventually, free_port
from support.sites import write_site

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.polling.rounds import read_round
from crowdtwin.twin.service.inputs.polling import client_for
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.site.settings.polling import PolledDevice


def device(protocol, port, *points, **keys):
    return {"id": "bms", "protocol": protocol, "host": LOOPBACK, "port": port, "points": [*points], **keys}


def poll(*arguments, **keys):
    """One round's numbers by zone or door, and its problems."""
    settings = TypeAdapter(PolledDevice).validate_python(device(*arguments, **{"timeout": 20} | keys))
    with closing(client_for(settings)) as client:
        observations, problems = read_round(client, settings.wanted, source="bms", clock=lambda: 0)
    numbers = {}
    for each in observations:
        if hasattr(each, "zones"):
            numbers |= dict(zip(each.zones, each.counts, strict=True))
        else:
            assert each.running_total
            numbers |= dict(zip(each.doors, zip(each.entered, each.left, strict=True), strict=True))
    return numbers, problems


def bacnet_object(kind, name, number, **properties):
    served = type(kind.__name__, (Object, kind), {})
    return served(objectIdentifier=(name, number), objectName=f"{name} {number}", **properties)


def analog(number, value, **properties):
    return bacnet_object(AnalogValueObject, "analog-value", number, presentValue=value, **properties)


@pytest.fixture(scope="module")
def bacnet():
    def objects():
        return [
            analog(1, 12.0),
            analog(2, 0.0, reliability="no-sensor"),
            analog(3, 0.0, outOfService=True),
            analog(4, math.nan),
            analog(5, -1.0),
            bacnet_object(AccumulatorObject, "accumulator", 1, presentValue=70_000),
            bacnet_object(AccumulatorObject, "accumulator", 2, presentValue=69_990),
            bacnet_object(AccessZoneObject, "access-zone", 1, occupancyCount=31),
        ]

    with bacnet_device(port := free_port(), objects):
        yield port


@pytest.fixture(scope="module")
def modbus():
    holding = [120, 0x0001, 0x0002, 0x4148, 0x0000, 0xFFFF, 0x7FC0, 0x0000]
    with modbus_device(port := free_port(), holding, inputs=[9]):
        yield port


def test_bacnet_gives_levels_and_totals(bacnet):
    points = (
        {"zone": "hall", "count": "Analog Value,1"},
        {"zone": "lab", "count": "access-zone:1"},
        {"door": "main", "in": "accumulator:1", "out": "accumulator:2"},
    )
    assert poll("bacnet", bacnet, *points) == ({"hall": 12, "lab": 31, "main": (70_000, 69_990)}, [])


@pytest.mark.parametrize(
    ("number", "cause"),
    [(2, "a fault"), (3, "out of service"), (4, "no number"), (5, "negative"), (9, "unknown-object")],
)
def test_a_bacnet_point_in_doubt_is_silent_and_its_neighbour_is_read(bacnet, number, cause):
    doubted = f"analog-value:{number}"
    numbers, problems = poll(
        "bacnet",
        bacnet,
        {"zone": "lab", "count": doubted},
        {"door": "main", "in": "accumulator:1", "out": doubted},
        {"zone": "hall", "count": "analog-value:1"},
    )
    assert numbers == {"hall": 12}
    assert [problem.startswith(doubted) and cause in problem for problem in problems] == [True, True]


@pytest.mark.parametrize(
    ("point", "order", "people"),
    [
        ({"count": "holding:0", "scale": 0.1}, None, 12),
        ({"count": "input:0"}, None, 9),
        ({"count": "holding:1", "type": "uint32"}, "high-first", 0x10002),
        ({"count": "holding:1", "type": "uint32"}, "low-first", 0x20001),
        ({"count": "holding:3", "type": "float32"}, "high-first", 12.5),
        ({"count": "holding:5"}, None, None),
        ({"count": "holding:5", "type": "int16"}, None, None),
        ({"count": "holding:6", "type": "float32"}, "high-first", None),
        ({"count": "holding:500"}, None, None),
    ],
)
def test_modbus_registers_give_a_number_or_silence(modbus, point, order, people):
    numbers, problems = poll("modbus", modbus, {"zone": "hall", **point}, word_order=order)
    assert numbers.get("hall") == people
    assert len(problems) == (people is None)


@pytest.mark.parametrize(
    ("protocol", "kind", "point"),
    [("bacnet", socket.SOCK_DGRAM, "analog-value:1"), ("modbus", socket.SOCK_STREAM, "holding:0")],
)
def test_a_device_that_hangs_is_silent_and_costs_one_timeout(protocol, kind, point):
    points = ({"zone": zone, "count": point} for zone in "abc")
    with mute_device(kind) as port:
        assert poll(protocol, port, *points, timeout=0.1) == ({}, ["it does not answer"])


@pytest.mark.parametrize(
    ("protocol", "point", "serving"),
    [
        ("bacnet", "analog-value:1", lambda port, people: bacnet_device(port, lambda: [analog(1, people)])),
        ("modbus", "holding:0", lambda port, people: modbus_device(port, [people])),
    ],
)
def test_the_service_finds_a_device_that_is_late_or_restarts(tmp_path, protocol, point, serving):
    port = free_port()
    polled = device(protocol, port, {"zone": "annex", "count": point}, every=0.1, timeout=1)
    with live(tmp_path, polled=[polled]) as client:

        def is_up():
            return client.get("/api/links").json()[0]["up"]

        for before, people in ((None, 7), (7, 11)):
            eventually(lambda: is_up() is False)
            assert counts(client)["annex"] in (before, None)
            with serving(port, people):
                eventually(lambda people=people: counts(client)["annex"] == people)
                eventually(is_up)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "crowdtwin.ingest.polling.modbus", raising=False)
    monkeypatch.setitem(sys.modules, "pymodbus.client", None)
    with pytest.raises(InputError, match=r"crowdtwin\[polling\]"):
        poll("modbus", free_port(), {"zone": "hall", "count": "holding:0"})


@pytest.mark.parametrize(
    ("protocol", "point", "cause"),
    [
        ("modbus", {"zone": "hall", "count": 40001}, "holding:0, which a manual may call 40001"),
        ("modbus", {"zone": "hall", "count": "holding:0", "type": "uint32"}, "need `word_order`"),
        ("modbus", {"zone": "hal", "count": "holding:0"}, "did you mean 'hall'"),
        ("modbus", {"door": "main", "in": "holding:0"}, "`door`, `in` and `out`"),
        ("modbus", {"door": "main", "in": "input:0", "out": "input:0"}, "both `in` and `out`"),
        ("bacnet", {"zone": "hall", "count": "binary-input:1"}, "no count can be read"),
        ("bacnet", {"zone": "hall", "count": "analog-value:1", "type": "int16"}, "for Modbus"),
    ],
)
def test_a_mistake_in_the_site_file_is_named(tmp_path, protocol, point, cause):
    with pytest.raises(InputError, match=cause):
        load_site(write_site(tmp_path, **ROOMS, polled=[device(protocol, 502, point)]))
