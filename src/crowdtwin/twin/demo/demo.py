"""Run the simulated station, and a twin that receives its sensors through the broker alone."""

import gc
import socket
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from paho.mqtt.client import Client

from crowdtwin.ingest.times import MINUTE, SECOND
from crowdtwin.sim.jit import on_first_compile
from crowdtwin.twin.demo.broker import LOOPBACK, connected, embedded_broker
from crowdtwin.twin.demo.station import demo_station, door_states, reading, timetable
from crowdtwin.twin.scenarios.gates import GATES
from crowdtwin.twin.scenarios.station import SITE_FILE, Station
from crowdtwin.twin.service.mqtt.topics import Topics
from crowdtwin.twin.service.runtime.clock import WallClock
from crowdtwin.twin.service.runtime.rare_kernels import exercise_detectors, exercise_flow_model
from crowdtwin.twin.service.runtime.warmup import Part, compiling
from crowdtwin.twin.service.service import Service
from crowdtwin.twin.site.settings.service import MqttSettings

DEFAULT_PORT = 8000

# Chosen values.
_TIMETABLE_AHEAD = 20 * MINUTE  # further than the twin forecasts
_MAX_LAG = 2 * SECOND  # after a longer halt, such as a laptop's sleep, the station goes on where it was


def run_demo(*, port: int | None, seed: int, on_ready: Callable[[str, int], None]) -> None:
    """Run until interrupted. `on_ready` gets the dashboard's address and the broker's port."""
    station = _compiled_station(seed)
    with embedded_broker() as broker_port:
        mqtt = MqttSettings(host=LOOPBACK, port=broker_port, home_assistant=False)
        site = replace(station.site, settings=replace(station.site.settings, mqtt=mqtt), file=None)
        service = Service(site, host=LOOPBACK, port=usual_or_any_port() if port is None else port)
        with service, connected(broker_port) as client:
            on_ready(service.url, broker_port)
            _play(station, client, service)


def _compiled_station(seed: int) -> Station:
    """On a first start, the twin's kernels compile on another core while the station's do."""

    def compile_beside() -> None:
        stack.enter_context(compiling(SITE_FILE, Part.ENGINE))
        gc.disable()  # a sixth of the compiler's time
        stack.callback(gc.enable)

    with ExitStack() as stack, on_first_compile(compile_beside):
        station = demo_station(seed)
        exercise_flow_model()
        exercise_detectors()
    return station


def _play(station: Station, client: Client, service: Service) -> None:
    topics = Topics(station.site.name)
    clock = WallClock()
    origin = clock()  # the wall time of the station's time 0
    for moment in station.run():
        early = origin + moment.time - clock()
        if early < -_MAX_LAG:
            origin -= early
        service.wait(max(early, 0) / SECOND)
        # The broker keeps no order for a twin that has yet to subscribe, so they are repeated.
        lacks_door_states = moment.time % SECOND == 0 and not service.latest().situation.doors
        for order in door_states(GATES) if lacks_door_states else ():
            client.publish(topics.of("actions", "door"), order)
        if lacks_door_states or moment.time % MINUTE == 0:
            trains = station.schedule(moment.time + _TIMETABLE_AHEAD)
            client.publish(topics.of("actions", "schedule"), timetable(trains, origin=origin))
        taken = service.latest().situation.measures  # the station's staff do what is marked as taken
        station.control([replace(one, start=one.start - origin, end=one.end - origin) for one in taken])
        for observation in moment.observations:
            client.publish(topics.of("in", observation.source), reading(observation, origin=origin))


def usual_or_any_port() -> int:
    try:
        socket.create_server((LOOPBACK, DEFAULT_PORT)).close()
    except OSError:
        return 0
    return DEFAULT_PORT
