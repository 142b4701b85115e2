"""Sensors' messages by HTTP."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from crowdtwin.ingest.columns import LONGEST_NAME
from crowdtwin.ingest.messages import abridged, message_schema
from crowdtwin.ingest.observations import Decoded, Rejection, rows_in
from crowdtwin.twin.sensors.validation import screen
from crowdtwin.twin.service.access.rights import OBSERVATIONS
from crowdtwin.twin.service.running.intake import Intake
from crowdtwin.twin.service.store.receipts import Delivery
from crowdtwin.twin.site.site import Site

PATIENCE = 1.0  # s that a request waits for room in the inbox

IdempotencyKey = Annotated[
    str | None, Header(max_length=200, description="A message that comes again with it is not taken twice.")
]

_BODY = {"required": True, "content": {"application/json": {"schema": message_schema()}}}


@dataclass(frozen=True)
class Receipt:
    """What became of a message."""

    accepted: int  # rows
    rejections: list[Rejection]


def receipt_for(site: Site, decoded: Decoded) -> Receipt:
    screened = [screen(site, observation) for observation in decoded.observations]
    kept = [observation for part in screened for observation in part.observations]
    rejections = [rejection for part in (decoded, *screened) for rejection in part.rejections]
    return Receipt(sum(map(rows_in, kept)), abridged(rejections))


def router(intake: Intake) -> APIRouter:
    routes = APIRouter(tags=["input"])

    def receive(delivery: Delivery, source: str, response: Response) -> Receipt:
        taken = intake.take(delivery, source=source, patience=PATIENCE)
        receipt = receipt_for(intake.driver.site, intake.await_kept(taken, delivery))
        if receipt.rejections and not receipt.accepted:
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
