"""Lends the service's benchmarks the real servers and the crowd that the tests use."""

import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.browser import chromium, open_page
from support.live import client_for, served
from support.servers import Mosquitto, MqttClient, eventually, free_port
from support.sites import feature, write_site
from support.walkers import FRAME_GAP, Walkers

__all__ = [
    "FRAME_GAP",
    "Mosquitto",
    "MqttClient",
    "Walkers",
    "chromium",
    "client_for",
    "eventually",
    "feature",
    "free_port",
    "open_page",
    "processor_seconds",
    "served",
    "write_site",
]


def processor_seconds(process):
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
