"""A declared source's own status and its link, which decide whether its silence means "no change"."""

from dataclasses import dataclass, field

from crowdtwin.base.records import stored
from crowdtwin.ingest.times import MINUTE, NEVER, SECOND

RECONNECT_GRACE = 5 * MINUTE  # chosen: for which a source's status holds after its link is lost
_LATE_DATA = 5 * SECOND  # chosen: after an offline notice, in which earlier data may still arrive
_MAX_NAMES = 1000  # chosen: of outages and of areas, for one source


@stored(camera="camera", aspect="aspect", since="since")
@dataclass
class Outage:
    camera: str  # empty for the whole source
    aspect: str  # what is off, where a camera has several switches
    since: int


@stored(
    silence="silence",
    expected_at="expected_at",
    lines_due="lines_due",
    unreadable="unreadable",
    last_heard="last_heard",
    downtime="excused",
    online="online",
    reachable="reachable",
    lost_at="lost_at",
    unbroken_since="unbroken_since",
    outages="outages",
    cameras="cameras",
)
@dataclass
class Availability:
    """The state of one entry of `sources`, `cameras` or `polled`. Times are in microseconds."""

    silence: int = 0  # that the site file calls normal; 0 if it does not say
    expected_at: int = NEVER  # by when it must first have been heard
    lines_due: int = NEVER  # by when each of its listed lines and areas must have reported
    unreadable: int = 0  # messages since its latest level
    last_heard: int = -NEVER
    downtime: int = 0  # of the present silence, while the twin was down
    online: bool = False  # it has said so, and would say if it went offline
    reachable: bool = True
    lost_at: int = NEVER  # since when its messages cannot reach the twin
    unbroken_since: int = -NEVER  # what it said before this may have changed unreported
    outages: list[Outage] = field(default_factory=list)
    cameras: dict[str, list[str]] = field(default_factory=dict)  # by area: those known to watch it

    @property
    def heard(self) -> bool:
        return self.last_heard > -NEVER

    def update(self, now: int) -> None:
        self.last_heard = now
        self.downtime = 0
        self.reachable = True
        if self.lost_at < NEVER:  # it is online again only once it says so
            self.online = False
            self.lost_at = NEVER

    def resume(self, stopped: int, now: int) -> None:
        """The twin was down from `stopped` until `now`."""
        if stopped < (self.unchanged_until() or -NEVER) + self.downtime:
            self.downtime += max(now - stopped, 0)
        if stopped < self.expected_at < NEVER:
            self.expected_at += max(now - stopped, 0)
        if self.last_heard < self.lines_due < NEVER:
            self.lines_due += max(now - stopped, 0)
        if self.online:
            self.lost_at = min(self.lost_at, stopped)

    def record_link(self, is_up: bool, now: int) -> None:
        """The broker tells each retained status again on reconnecting."""
        self.reachable = is_up
        if not is_up:
            self.lost_at = min(self.lost_at, now)
        elif not self.online:
            self.lost_at = NEVER

    def unchanged_until(self, grace: int = RECONNECT_GRACE) -> int | None:
        """Until when its silence means no change; None if it makes no such promise."""
        if not (self.heard and (self.silence or self.online)):
            return None
        return min(self.last_heard + self.silence if self.silence else NEVER, self.lost_at + grace, NEVER)

    def outage(self, area: str | None, active_at: int = -NEVER) -> Outage | None:
        """The earliest outage that hides `area` (None: any), unless people were seen there since."""
        hiding = (one for one in self.outages if area is None or self.hides(one.camera, area))
        return next((one for one in hiding if active_at <= one.since + _LATE_DATA), None)

    def hides(self, camera: str, area: str) -> bool:
        """Whether an area may depend on a camera. One whose cameras are not known depends on all."""
        return not camera or camera in self.cameras.get(area, (camera,))

    def record_areas(self, camera: str, areas: tuple[str, ...]) -> None:
        """A camera watches these areas, and the one that bears its name."""
        for area in (camera, *areas):
            if area in self.cameras or len(self.cameras) < _MAX_NAMES:
                known = self.cameras.setdefault(area, [])
                if camera not in known and len(known) < _MAX_NAMES:
                    known.append(camera)

    def record_status(self, camera: str, aspect: str, online: bool, now: int) -> bool:
        """Returns whether it begins an outage."""
        others = [one for one in self.outages if (one.camera, one.aspect) != (camera, aspect)]
        begins = not online and len(others) == len(self.outages) < _MAX_NAMES
        if online:
            self.outages = others
        elif begins:
            self.outages.append(Outage(camera, aspect, now))
        if not camera:
            self.online = online
        return begins
