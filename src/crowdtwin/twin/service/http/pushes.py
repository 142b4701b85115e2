"""Sensors' messages by HTTP, in their own formats."""

from collections import defaultdict

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from crowdtwin.ingest.errors import quoted, suggest
from crowdtwin.twin.service.auth.rights import PUSH
from crowdtwin.twin.service.http.observations import PATIENCE, IdempotencyKey, Receipt, receipt_for
from crowdtwin.twin.service.inputs.devices import Devices
from crowdtwin.twin.service.runtime.intake import Intake
from crowdtwin.twin.service.store.receipts import Delivery
from crowdtwin.twin.site.settings.sources import SourceEntry

_BODY = {"required": True, "content": {"*/*": {"schema": {"type": "string", "format": "binary"}}}}


def router(intake: Intake, devices: Devices) -> APIRouter:
    routes = APIRouter(tags=["input"])
    sources_at: defaultdict[str, list[SourceEntry]] = defaultdict(list)
    for source in devices.sources:
        if source.address:
            sources_at[source.address].append(source)

    def receive(name: str, delivery: Delivery) -> Receipt:
        return receipt_for(
            intake.settle(delivery, devices.decode(sources_at[name], delivery), patience=PATIENCE)
        )

    @routes.post(PUSH + "{name:path}", openapi_extra={"requestBody": _BODY})
    async def push(name: str, request: Request, idempotency_key: IdempotencyKey = None) -> Receipt:
        """Take a message for one of the site's `sources`.

        The status is 200 also when it is unusable, since a sensor would send it again ahead of the next.
        """
        if name not in sources_at:
            raise HTTPException(404, f"no source posts to {quoted(name)}: {suggest(name[:200], sources_at)}")
        return await run_in_threadpool(
            receive, name, Delivery.posted(name, await request.body(), idempotency_key)
        )

    return routes
