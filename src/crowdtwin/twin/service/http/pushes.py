"""Sensors' messages by HTTP, in their own formats."""

from collections import defaultdict

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from crowdtwin.ingest.errors import quoted, suggest
from crowdtwin.twin.service.devices import Devices
from crowdtwin.twin.service.driver import Driver
from crowdtwin.twin.service.http.guard import PUSH
from crowdtwin.twin.service.http.observations import PATIENCE, Receipt, receipt_for
from crowdtwin.twin.sources.source import Source

_BODY = {"required": True, "content": {"*/*": {"schema": {"type": "string", "format": "binary"}}}}


def router(driver: Driver, devices: Devices) -> APIRouter:
    routes = APIRouter(tags=["input"])
    sources_at: defaultdict[str, list[Source]] = defaultdict(list)
    for source in devices.sources:
        if source.entry.address:
            sources_at[source.entry.address].append(source)

    def receive(name: str, body: bytes) -> Receipt:
        return receipt_for(driver.site, devices.take(sources_at[name], body, patience=PATIENCE))

    @routes.post(PUSH + "{name:path}", openapi_extra={"requestBody": _BODY})
    async def push(name: str, request: Request) -> Receipt:
        """Take a message for one of the site's `sources`.

        The status is 200 also when it is unusable, since a sensor would send it again ahead of the next.
        """
        if name not in sources_at:
            raise HTTPException(404, f"no source posts to {quoted(name)}: {suggest(name[:200], sources_at)}")
        return await run_in_threadpool(receive, name, await request.body())

    return routes
