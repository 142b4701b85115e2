"""Routes for sensors' messages: plain rows, and pushes in the makers' own formats."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from crowdtwin.ingest.columns import MAX_NAME_LENGTH
from crowdtwin.ingest.errors import quoted, suggest
from crowdtwin.ingest.messages import abridged, message_schema
from crowdtwin.ingest.observations import Rejection
from crowdtwin.twin.sensors.ledger import MessageOutcome, RowBalance
from crowdtwin.twin.service.auth.tokens import OBSERVATIONS, PUSH
from crowdtwin.twin.service.inputs.devices import Devices
from crowdtwin.twin.service.runtime.pipeline import InputPipeline
from crowdtwin.twin.service.store.receipts import Delivery
from crowdtwin.twin.site.settings.sources import SourceEntry

INBOX_TIMEOUT = 1.0  # s that a request waits for room in the inbox; chosen

IdempotencyKey = Annotated[
    str | None, Header(max_length=200, description="A message that comes again with it is not taken twice.")
]

_BODY = {"required": True, "content": {"application/json": {"schema": message_schema()}}}

_ANY_BODY = {"required": True, "content": {"*/*": {"schema": {"type": "string", "format": "binary"}}}}


@dataclass(frozen=True)
class MessageReply:
    """What became of a message."""

    received: int  # rows: the sum of the next three
    accepted: int
    repeats: int  # had been counted before
    rejected: int
    rejections: list[Rejection]


def reply_for(outcomes: Sequence[MessageOutcome]) -> MessageReply:
    """Sum the outcomes of a message's observations."""
    rows = sum((outcome.balance for outcome in outcomes), RowBalance())
    rejections = [rejection for outcome in outcomes for rejection in outcome.rejections]
    return MessageReply(rows.received, rows.counted, rows.repeats, rows.rejected, abridged(rejections))


def router(pipeline: InputPipeline) -> APIRouter:
    routes = APIRouter(tags=["input"])

    def receive(delivery: Delivery, source: str, response: Response) -> MessageReply:
        receipt = reply_for(
            pipeline.settle(delivery, pipeline.decode(delivery, source), timeout=INBOX_TIMEOUT)
        )
        if receipt.rejections and not (receipt.accepted or receipt.repeats):
            response.status_code = 422
        return receipt

    @routes.post(
        OBSERVATIONS,
        openapi_extra={"requestBody": _BODY},
        responses={422: {"model": MessageReply, "description": "Every row was rejected"}},
    )
    async def observations(
        request: Request,
        response: Response,
        source: Annotated[
            str, Query(min_length=1, max_length=MAX_NAME_LENGTH, description="The sensor's name.")
        ] = "http",
        idempotency_key: IdempotencyKey = None,
    ) -> MessageReply:
        """Take tracks, door counts and zone levels. A bad row is named, and its neighbours are kept."""
        delivery = Delivery.posted(source, await request.body(), idempotency_key)
        return await run_in_threadpool(receive, delivery, source, response)

    return routes


def push_router(pipeline: InputPipeline, devices: Devices) -> APIRouter:
    routes = APIRouter(tags=["input"])
    sources_at: defaultdict[str, list[SourceEntry]] = defaultdict(list)
    for source in devices.sources:
        if source.address:
            sources_at[source.address].append(source)

    def receive(name: str, delivery: Delivery) -> MessageReply:
        return reply_for(
            pipeline.settle(delivery, devices.decode(sources_at[name], delivery), timeout=INBOX_TIMEOUT)
        )

    @routes.post(PUSH + "{name:path}", openapi_extra={"requestBody": _ANY_BODY})
    async def push(name: str, request: Request, idempotency_key: IdempotencyKey = None) -> MessageReply:
        """Take a message for one of the site's `sources`.

        The status is 200 also when it is unusable, since a sensor would send it again ahead of the next.
        """
        if name not in sources_at:
            raise HTTPException(404, f"no source posts to {quoted(name)}: {suggest(name[:200], sources_at)}")
        return await run_in_threadpool(
            receive, name, Delivery.posted(name, await request.body(), idempotency_key)
        )

    return routes
