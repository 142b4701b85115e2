"""A system clock that a test can set."""

from crowdtwin.twin.service.runtime import clock


class SystemClock:
    """It runs as the real one does, `error` seconds ahead. Only the twin sees it."""

    def __init__(self, monkeypatch):
        self.error, self._passed = 0, 0
        wall, uptime = clock.system_time, clock.uptime
        self.true = lambda: wall() / 1e6 + self._passed
        monkeypatch.setattr(clock, "system_time", lambda: wall() + round((self._passed + self.error) * 1e6))
        monkeypatch.setattr(clock, "uptime", lambda: uptime() + round(self._passed * 1e6))

    def skip(self, seconds):
        """Let time pass at once, as in a suspend."""
        self._passed += seconds
