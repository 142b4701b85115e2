"""Run the campus guide's commands as they stand, and check what it says that they give."""

import csv
import json
import os
import re
import shlex
import subprocess
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import pytest
from support.clocks import SystemClock
from support.live import client_for
from support.servers import eventually
from support.usage import crowdtwin

from crowdtwin.twin.service.public.levels import BusynessLevels
from crowdtwin.twin.service.service import Service
from crowdtwin.twin.site.reader import load_site

GUIDE = Path(__file__).parents[1] / "docs" / "guide" / "campus.md"
# A command ends with its line, unless that opens a document or a list.
COMMAND = re.compile(r"^cat .*?^END$|^curl [^\n]*'\[$.*?\]'$|^[^\n]+", re.MULTILINE | re.DOTALL)


def commands():
    blocks = re.findall(r"```sh\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    return [command for block in blocks for command in COMMAND.findall(block)]


def test_from_a_sheet_of_rooms_to_the_report_and_the_public_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clock = SystemClock(monkeypatch)
    clock.error = datetime(2025, 4, 7, 10, 1, tzinfo=UTC).timestamp() - time.time()
    monkeypatch.setattr(
        BusynessLevels, "_draw", lambda _: 0
    )  # the secret noise can move a small room's level
    replies = {}
    with ExitStack() as stack:
        address = None
        for command in commands():
            if command == "crowdtwin serve campus --state state":
                service = stack.enter_context(Service(load_site(Path("campus")), port=0, state=Path("state")))
                address = service.url.rstrip("/")
            elif command.startswith("crowdtwin "):
                crowdtwin(*shlex.split(command)[1:])
            else:
                assert address or "curl" not in command
                ours = command.replace("localhost:8000", address or "").replace(
                    "curl", "curl --fail --silent"
                )
                said = subprocess.check_output(
                    ["sh", "-c", ours], env=os.environ | {"no_proxy": "*"}, text=True
                )
                if path := re.search(r"localhost:8000/([\w/.-]+)", command):
                    replies.setdefault(path[1], []).append(said)
        client = stack.enter_context(client_for(address))

        def feed():
            return client.get("/public/campus/feed.json").json()

        def levels():
            return {zone["id"]: zone["level"] for zone in feed()["zones"]}

        # The first period's mean includes the time before the head count.
        first = feed()["updated"]
        clock.skip(300)
        eventually(lambda: feed()["updated"] != first)
        clock.skip(300)
        eventually(lambda: levels() == {"reading": "quiet", "music": "busy"})
        assert client.get("/public/campus/").status_code == 200

    with Path("rooms-used.csv").open(encoding="utf-8-sig") as file:
        rows = {row["id"]: row for row in csv.DictReader(file)}
    assert [float(rows["library"][name]) for name in ("footfall", "peak", "known")] == [54, 40, 1]
    assert [float(rows["music"][name]) for name in ("booked_empty_hours", "unbooked_used_hours")] == [1, 1]
    assert "Booked, but empty" in Path("report.html").read_text()
    assert Path("report.xlsx").stat().st_size
    before, after = (
        {row["zone"]: row["count"] for row in json.loads(said)} for said in replies["api/occupancy"]
    )
    assert before == pytest.approx({"library": 45, "reading": 15, "music": 30}, abs=2)
    assert after["music"] == 20
    assert [alert["zone"] for alert in json.loads(replies["api/alerts"][0])] == ["music"]
    assert sum(row["in"] or 0 for row in json.loads(replies["api/history/flows"][0])) == 12
