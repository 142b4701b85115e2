"""Operators' actions by HTTP."""

from fastapi import APIRouter

from crowdtwin.twin.service.actions import BODIES, Confirmation, submit_action
from crowdtwin.twin.service.runtime.pipeline import InputPipeline
from crowdtwin.twin.service.schema import RequestBody


def router(pipeline: InputPipeline) -> APIRouter:
    routes = APIRouter(prefix="/api/actions", tags=["actions"])

    def add(name: str, model: type[RequestBody]) -> None:
        def act(body: RequestBody) -> Confirmation:
            return submit_action(pipeline, name, body, via="HTTP")

        act.__annotations__["body"] = model  # FastAPI takes the body's schema from here
        routes.add_api_route(f"/{name}", act, methods=["POST"], name=name, description=model.__doc__)

    for name, model in BODIES.items():
        add(name, model)
    return routes
