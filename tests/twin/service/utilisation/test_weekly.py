import base64
import time
from datetime import UTC, datetime

from support.clocks import SystemClock
from support.harness import Hook
from support.live import live
from support.servers import LOOPBACK, eventually
from support.usage import SITE, learned

from crowdtwin.twin.service.utilisation import weekly


def test_last_weeks_report_is_sent_once_on_monday_morning(tmp_path, monkeypatch):
    monkeypatch.setattr(weekly, "INTERVAL", 0.05)
    clock = SystemClock(monkeypatch)
    clock.error = datetime(2025, 3, 10, 5, 30, tzinfo=UTC).timestamp() - time.time()
    with Hook() as hook:
        route = {"id": "facilities", "webhook": {"url": f"http://{LOOPBACK}:{hook.port}"}, "standby": True}
        routes = [route | {"weekly_report": "csv", "zones": ["hall"]}]
        learned(tmp_path)
        with live(tmp_path, state=tmp_path, routes=routes, **SITE):
            time.sleep(0.2)
            assert not hook.events
            clock.skip(2 * 3600)
            eventually(lambda: hook.events)
        with live(tmp_path, state=tmp_path, routes=routes, **SITE):
            time.sleep(0.2)
            clock.skip(7 * 86_400)
            eventually(lambda: hook.events[1:])
    first, second = hook.events
    assert first["title"] == "Utilisation of hall, 3 Mar to 9 Mar 2025"
    assert "Footfall: 81 (40% known)." in first["text"]
    assert b"zone,hall,hall,50" in base64.b64decode(first["attachment"]["content"])
    assert second["title"] == "Utilisation of hall, 10 Mar to 16 Mar 2025"
