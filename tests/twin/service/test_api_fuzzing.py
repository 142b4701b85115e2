"""schemathesis makes requests from the API's own schema, valid and not, against a running service."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from support.access import TOKENS, guarded
from support.sites import hall

from crowdtwin.twin.service.access import brake, rates

NAMES = ("hall", "left", "west", "main", "counter", "test")
KEYS = {"sources": [{"id": "counter", "format": "milesight", "door": "main"}]}


def with_real_names(value, draw):
    """Random text is never a zone's or a door's name, so it would not get past the first check."""
    if not isinstance(value, dict):
        return [with_real_names(one, draw) for one in value] if isinstance(value, list) else value
    return {
        key: draw(st.sampled_from([*NAMES, one]))
        if key in ("zone", "door", "name", "site") and isinstance(one, str)
        else with_real_names(one, draw)
        for key, one in value.items()
    }


@pytest.mark.parametrize(
    ("features", "examples"),
    [
        pytest.param(None, 6, id="short"),
        pytest.param(None, 150, id="counters", marks=pytest.mark.soak),
        pytest.param(hall(), 150, id="plan", marks=pytest.mark.soak),
    ],
)
def test_no_request_gives_a_server_error(tmp_path, monkeypatch, features, examples):
    monkeypatch.setattr(brake, "LONGEST_DELAY", 0)
    monkeypatch.setattr(rates.Rates, "allows", lambda *_: True)
    token, failures = TOKENS["operate"], {}
    headers = {"Authorization": f"Bearer {token}"}
    with guarded(tmp_path, {"CROWDTWIN_TOKEN": token}, KEYS | {"features": features}) as (service, client):
        schema = schemathesis.openapi.from_dict(client.get("/openapi.json", headers=headers).json())
        for operation in (result.ok() for result in schema.get_all_operations()):

            @settings(
                max_examples=examples // 3 if operation.method == "get" else examples,
                suppress_health_check=list(HealthCheck),
                phases=[Phase.generate],
            )
            @given(st.one_of(*(operation.as_strategy(generation_mode=m) for m in GenerationMode)), st.data())
            def fuzz(case, data):
                for part in ("body", "query", "path_parameters"):
                    setattr(case, part, with_real_names(getattr(case, part), data.draw))
                if isinstance(case.query, dict):
                    case.query["site"] = "test"
                reply = case.call(base_url=service.url, headers=headers)
                if reply.status_code >= 500:
                    failures[case.operation.label] = case.as_curl_command(), reply.text

            fuzz()
        assert not failures
        assert client.get("/readyz").status_code == 200
