"""Routes about the whole service: its sites, health probes and metrics."""

from collections.abc import Callable
from dataclasses import dataclass

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from crowdtwin.twin.service.http.metrics import exposition
from crowdtwin.twin.service.http.replies import error_responses
from crowdtwin.twin.service.status import SiteStatus
from crowdtwin.twin.service.workers import Workers


@dataclass(frozen=True)
class StatusReply:
    status: str


def router(statuses: Callable[[], list[SiteStatus]], workers: Workers) -> APIRouter:
    routes = APIRouter(tags=["health"], responses=error_responses(503))

    @routes.get("/healthz")
    async def healthz() -> StatusReply:
        """Whether the service needs no restart. It is `degraded` while it retries a part or a site."""
        if workers.failed.is_set():
            raise HTTPException(503, "a thread has died")
        if workers.is_any_stuck():
            raise HTTPException(503, "a thread is stuck")
        is_degraded = any(failure.is_failing for site in statuses() for failure in site.failures)
        return StatusReply("degraded" if is_degraded else "alive")

    @routes.get("/readyz")
    async def readyz() -> StatusReply:
        """Whether the service is healthy and some site takes input: one that is down cuts off no other."""
        await healthz()
        if not any(site.ready for site in statuses()):
            raise HTTPException(503, "a twin is starting or stopping")
        return StatusReply("ready")

    @routes.get("/api/sites")
    async def sites() -> list[SiteStatus]:
        """Each site, with its alerts, its load and its links."""
        return statuses()

    @routes.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        """Lag, drops and step time, for Prometheus."""
        return Response(exposition(statuses()), media_type=CONTENT_TYPE_LATEST)

    return routes
