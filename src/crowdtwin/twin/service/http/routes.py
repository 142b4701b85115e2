"""The site's alert routes by HTTP: how they stand, and a test of one."""

from dataclasses import dataclass

from fastapi import APIRouter

from crowdtwin.ingest.errors import check_known
from crowdtwin.twin.service.actions import Sender, log_action
from crowdtwin.twin.service.outputs.routes.dispatcher import RouteDispatcher, RouteRow
from crowdtwin.twin.service.runtime.pipeline import InputPipeline
from crowdtwin.twin.service.schema import Name, RequestBody


class RouteTest(RequestBody):
    route: Name
    by: Sender = ""


@dataclass(frozen=True)
class RouteTestReply:
    """`problems` has a sentence for each recipient whose server did not take the message."""

    route: str
    delivered: bool
    problems: list[str]


def router(pipeline: InputPipeline, dispatcher: RouteDispatcher | None) -> APIRouter:
    routes = APIRouter(prefix="/api/routes", tags=["alerts"])

    @routes.get("")
    def alert_routes() -> list[RouteRow]:
        """Each route, with the state of its links. It shows no address."""
        return dispatcher.rows() if dispatcher else []

    @routes.post("/test")
    def test_route(body: RouteTest) -> RouteTestReply:
        """Send a test by one route, whatever its filters and hours, and wait for its servers."""
        check_known("route", body.route, [row.id for row in alert_routes()])
        assert dispatcher
        problems = dispatcher.send_test(body.route, body.by or "HTTP")
        log_action(
            pipeline, "test-route", {"route": body.route, "delivered": not problems}, by=body.by, via="HTTP"
        )
        return RouteTestReply(body.route, not problems, problems)

    return routes
