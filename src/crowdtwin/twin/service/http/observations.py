"""Sensors' messages by HTTP."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from crowdtwin.ingest.columns import LONGEST_NAME
from crowdtwin.ingest.messages import abridged, message_schema
from crowdtwin.ingest.observations import Rejection
from crowdtwin.twin.sensors.ledger import Outcome, RowBalance
from crowdtwin.twin.service.auth.rights import OBSERVATIONS
from crowdtwin.twin.service.runtime.intake import Intake
from crowdtwin.twin.service.store.receipts import Delivery

PATIENCE = 1.0  # s that a request waits for room in the inbox

IdempotencyKey = Annotated[
    str | None, Header(max_length=200, description="A message that comes again with it is not taken twice.")
]

_BODY = {"required": True, "content": {"application/json": {"schema": message_schema()}}}


@dataclass(frozen=True)
class Receipt:
    """What became of a message."""

    received: int  # rows: the sum of the next three
    accepted: int
    repeats: int  # had been counted before
    rejected: int
    rejections: list[Rejection]


def receipt_for(outcomes: Sequence[Outcome]) -> Receipt:
    rows = sum((outcome.balance for outcome in outcomes), RowBalance())
    rejections = [rejection for outcome in outcomes for rejection in outcome.rejections]
    return Receipt(rows.received, rows.counted, rows.repeats, rows.rejected, abridged(rejections))


def router(intake: Intake) -> APIRouter:
    routes = APIRouter(tags=["input"])

    def receive(delivery: Delivery, source: str, response: Response) -> Receipt:
        receipt = receipt_for(intake.settle(delivery, intake.decode(delivery, source), patience=PATIENCE))
        if receipt.rejections and not (receipt.accepted or receipt.repeats):
            response.status_code = 422
        return receipt

    @routes.post(
        OBSERVATIONS,
        openapi_extra={"requestBody": _BODY},
        responses={422: {"model": Receipt, "description": "Every row was rejected"}},
    )
    async def observations(
        request: Request,
        response: Response,
        source: Annotated[
            str, Query(min_length=1, max_length=LONGEST_NAME, description="The sensor's name.")
        ] = "http",
        idempotency_key: IdempotencyKey = None,
    ) -> Receipt:
        """Take tracks, door counts and zone levels. A bad row is named, and its neighbours are kept."""
        delivery = Delivery.posted(source, await request.body(), idempotency_key)
        return await run_in_threadpool(receive, delivery, source, response)

    return routes
