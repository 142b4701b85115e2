"""Routes for sensors' messages: plain rows, and pushes in the makers' own formats."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import msgspec
from fastapi import APIRouter, Header, HTTPException, Query, Request, Response

from crowdtwin.ingest.columns import MAX_NAME_LENGTH
from crowdtwin.ingest.errors import quoted, suggest
from crowdtwin.ingest.messages import abridged, message_schema
from crowdtwin.ingest.observations import Rejection
from crowdtwin.twin.sensors.ledger import MessageOutcome, RowBalance
from crowdtwin.twin.service.auth.tokens import OBSERVATIONS, PUSH
from crowdtwin.twin.service.http.intake import Intake
from crowdtwin.twin.service.inputs.devices import Devices
from crowdtwin.twin.service.runtime.pipeline import InputPipeline
from crowdtwin.twin.service.store.receipts import Delivery
from crowdtwin.twin.site.settings.sources import SourceEntry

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


def _respond(reply: MessageReply, status: int) -> Response:
    """FastAPI would check the reply against its schema first, which costs as much as taking a count."""
    return Response(msgspec.json.encode(reply), status, media_type="application/json")


def router(pipeline: InputPipeline) -> APIRouter:
    routes = APIRouter(tags=["input"])
    intake = Intake(pipeline)

    @routes.post(
        OBSERVATIONS,
        openapi_extra={"requestBody": _BODY},
        response_model=MessageReply,
        responses={422: {"model": MessageReply, "description": "Every row was rejected"}},
    )
    async def observations(
        request: Request,
        source: Annotated[
            str, Query(min_length=1, max_length=MAX_NAME_LENGTH, description="The sensor's name.")
        ] = "http",
        idempotency_key: IdempotencyKey = None,
    ) -> Response:
        """Take tracks, door counts and zone levels. A bad row is named, and its neighbours are kept."""
        delivery = Delivery.posted(source, await request.body(), idempotency_key)
        reply = reply_for(await intake.settle(delivery, partial(pipeline.decode, source=source)))
        return _respond(reply, 422 if reply.rejections and not (reply.accepted or reply.repeats) else 200)

    return routes


def push_router(pipeline: InputPipeline, devices: Devices) -> APIRouter:
    routes = APIRouter(tags=["input"])
    sources_at: defaultdict[str, list[SourceEntry]] = defaultdict(list)
    for source in devices.sources:
        if source.address:
            sources_at[source.address].append(source)
    intake = Intake(pipeline)

    @routes.post(PUSH + "{name:path}", openapi_extra={"requestBody": _ANY_BODY}, response_model=MessageReply)
    async def push(name: str, request: Request, idempotency_key: IdempotencyKey = None) -> Response:
        """Take a message for one of the site's `sources`.

        The status is 200 also when it is unusable, since a sensor would send it again ahead of the next.
        """
        if name not in sources_at:
            raise HTTPException(404, f"no source posts to {quoted(name)}: {suggest(name[:200], sources_at)}")
        delivery = Delivery.posted(name, await request.body(), idempotency_key)
        return _respond(
            reply_for(await intake.settle(delivery, partial(devices.decode, sources_at[name]))), 200
        )

    return routes
