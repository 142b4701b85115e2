"""What-ifs by HTTP."""

from fastapi import APIRouter, Response

from crowdtwin.twin.service.http.replies import failure_reply, json_reply
from crowdtwin.twin.service.runtime.what_if import WhatIfReply, WhatIfRequest, WhatIfs
from crowdtwin.twin.state.failures import Bulkhead


def router(what_ifs: WhatIfs, bulkhead: Bulkhead) -> APIRouter:
    routes = APIRouter(tags=["what-if"])

    @routes.post("/api/what-if", response_model=WhatIfReply)
    def what_if(request: WhatIfRequest) -> Response:
        """Forecast from the live state with edits, beside the same without. The live twin is not changed."""
        with bulkhead:
            return json_reply(what_ifs.answer(request))
        raise failure_reply(bulkhead)

    return routes
