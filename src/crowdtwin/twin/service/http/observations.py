"""Sensors' messages by HTTP."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from crowdtwin.ingest.columns import LONGEST_NAME
from crowdtwin.ingest.messages import message_schema
from crowdtwin.ingest.observations import Decoded, Rejection, rows_in
from crowdtwin.twin.engine.screening import screen
from crowdtwin.twin.service.driver import Driver
from crowdtwin.twin.service.http.guard import OBSERVATIONS
from crowdtwin.twin.service.intake import take_in
from crowdtwin.twin.site.site import Site

PATIENCE = 1.0  # s that a request waits for room in the inbox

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
    return Receipt(sum(map(rows_in, kept)), rejections)


def router(driver: Driver) -> APIRouter:
    routes = APIRouter(tags=["input"])

    def receive(payload: bytes, source: str, response: Response) -> Receipt:
        receipt = receipt_for(driver.site, take_in(driver, payload, source=source, patience=PATIENCE))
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
    ) -> Receipt:
        """Take tracks, door counts and zone levels. A bad row is named, and its neighbours are kept."""
        return await run_in_threadpool(receive, await request.body(), source, response)

    return routes
