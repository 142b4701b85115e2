"""Operators' actions by HTTP."""

from fastapi import APIRouter

from crowdtwin.twin.service.actions.catalogue import ORDERS
from crowdtwin.twin.service.actions.order import Confirmation, Order
from crowdtwin.twin.service.runtime.pipeline import InputPipeline


def router(pipeline: InputPipeline) -> APIRouter:
    routes = APIRouter(prefix="/api/actions", tags=["actions"])

    def add(kind: type[Order]) -> None:
        def act(order: Order) -> Confirmation:
            return order.carry_out(pipeline, via="HTTP")

        act.__annotations__["order"] = kind  # FastAPI takes the body's schema from here
        routes.add_api_route(f"/{kind.name}", act, methods=["POST"], name=kind.name, description=kind.__doc__)

    for kind in ORDERS.values():
        add(kind)
    return routes
