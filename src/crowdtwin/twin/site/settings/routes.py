"""The routes by which alerts reach people and other systems. Their addresses are secrets."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from crowdtwin.detectors.findings import Kind, Severity
from crowdtwin.twin.site.settings.calendar import Hours
from crowdtwin.twin.site.settings.service import WebhookSettings, check_url

# All chosen.
MAX_ROUTES = 50
_COOL_DOWN = 300.0  # s
_MAX_DELAY = 86_400  # s

_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


@dataclass(frozen=True, kw_only=True)
class RouteEntry:
    """A filter that is left out passes everything."""

    id: str
    webhook: WebhookSettings | None = None  # without it, the route sends messages through Apprise
    sites: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()
    kinds: tuple[Kind, ...] = ()
    severity: Severity = Severity.WARNING  # the least that it takes
    hours: Hours | None = None
    cool_down: Annotated[float, Field(ge=0, le=_MAX_DELAY)] | None = None  # s
    escalate_after: Annotated[float, Field(gt=0, le=_MAX_DELAY)] | None = None  # s
    escalate_to: str | None = None  # by default the next route
    standby: bool = False  # it takes only the alerts that are escalated to it
    weekly_report: Literal["html", "xlsx", "csv"] | None = None  # the form of its utilisation report
    link: str | None = None  # the dashboard's address, with which its messages end
    trusted_network: bool = False  # its addresses may go to another machine without TLS

    def __post_init__(self) -> None:
        if not _ID.fullmatch(self.id):
            raise ValueError("its `id` names a variable: use up to 64 ASCII letters, digits, `-` and `_`")
        if self.escalate_to and not self.escalate_after:
            raise ValueError("`escalate_to` needs `escalate_after`, in seconds")
        if self.link is not None:
            check_url(self.link)

    @property
    def variable(self) -> str:
        """The start of the names of its environment variables."""
        return f"CROWDTWIN_ROUTE_{self.id.upper().replace('-', '_')}"

    @property
    def cool_down_seconds(self) -> float:
        """By default a webhook has none, as a program wants every event."""
        if self.cool_down is not None:
            return self.cool_down
        return 0.0 if self.webhook else _COOL_DOWN

    def serves(self, site: str) -> bool:
        return not self.sites or site in self.sites


def escalation_targets(routes: tuple[RouteEntry, ...], site: str) -> dict[str, str | None]:
    """For each of a site's routes that escalates, the one that it escalates to; None if there is no next."""
    own = [route for route in routes if route.serves(site)]
    following = [*(route.id for route in own[1:]), None]
    return {
        route.id: route.escalate_to or next_id
        for route, next_id in zip(own, following, strict=False)
        if route.escalate_after
    }
