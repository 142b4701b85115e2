import gc
import socket

import pytest
from support.servers import LOOPBACK, MqttClient

from crowdtwin.twin.demo.broker import connected, embedded_broker


@pytest.mark.parametrize("messages", [300, pytest.param(20_000, marks=pytest.mark.soak)])
def test_it_keeps_nothing_of_the_messages_that_it_passes_on_and_frees_its_port(messages):
    def objects_after_a_batch():
        for number in range(messages):
            sender.publish("unheard", b"lost")
            sender.publish("heard", str(number), qos=int(number % 50 == 0))
            assert client.receive("heard").payload == str(number).encode()
        client.seen.clear()
        gc.collect()
        return len(gc.get_objects())

    with embedded_broker() as port, MqttClient(port, "heard") as client, connected(port) as sender:
        first = objects_after_a_batch()
        assert objects_after_a_batch() - first < messages / 2
    socket.create_server((LOOPBACK, port)).close()
