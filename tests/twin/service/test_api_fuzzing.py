"""schemathesis makes requests from the API's own schema, valid and not, against a running service."""

import json
from collections import defaultdict
from itertools import product

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from support.access import TOKENS, protected
from support.sites import hall

from crowdtwin.twin.service.auth import throttle

KEYS = {"sources": [{"id": "counter", "format": "milesight", "door": "main"}]}
REAL = {"zone": ["hall", "left"], "door": ["main", "west"], "name": ["counter"], "site": ["test"]}


def real_values(http, url):
    revision = http.get(f"{url}/api/setup/site").json()["draft"]["revision"]
    if not (alerts := http.get(f"{url}/api/alerts").json()):
        http.post(f"{url}/api/actions/test-alert", json={"zone": "hall"})
        alerts = http.get(f"{url}/api/alerts").json()
    ids = [alert["id"] for alert in alerts[:1]]
    return REAL | {"revision": [revision], "alert": ids, "token": [TOKENS["operate"]]}


def with_real_values(value, real, draw):
    """Random text is never a zone's or a door's name, so it would not get past the first check."""
    if isinstance(value, list):
        return [with_real_values(one, real, draw) for one in value]
    if not isinstance(value, dict):
        return value
    return {
        key: draw(st.sampled_from([*real[key] * 3, one]))
        if key in real and isinstance(one, str)
        else with_real_values(one, real, draw)
        for key, one in value.items()
    }


def replies_to(operation, examples, real, **options):
    replies = []

    @settings(max_examples=examples, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
    @given(st.one_of(*(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)), st.data())
    def fuzz(case, data):
        for part in ("body", "query", "path_parameters"):
            setattr(case, part, with_real_values(getattr(case, part), real, data.draw))
        replies.append((case.call(**options).status_code, case))

    fuzz()
    return replies


@pytest.mark.parametrize(
    ("features", "examples"),
    [
        pytest.param(None, 6, id="short"),
        pytest.param(None, 150, id="counters", marks=pytest.mark.soak),
        pytest.param(hall(), 150, id="plan", marks=pytest.mark.soak),
    ],
)
def test_no_request_gives_a_server_error(tmp_path, monkeypatch, features, examples):
    monkeypatch.setattr(throttle, "MAX_DELAY", 0)
    monkeypatch.setattr(throttle.RateLimiter, "allows", lambda *_: True)
    variables, cases = {"CROWDTWIN_TOKEN": TOKENS["operate"]}, defaultdict(list)
    with (
        protected(tmp_path, variables, KEYS | {"features": features}) as (service, _),
        requests.Session() as http,
    ):
        http.trust_env, http.auth = False, ("", TOKENS["operate"])
        schema = schemathesis.openapi.from_dict(http.get(f"{service.url}/openapi.json").json())
        operations = [result.ok() for result in schema.get_all_operations()]
        for operation in operations:
            real = real_values(http, service.url)
            number = examples // 3 if operation.method == "get" else examples
            number = 2 if operation.path == "/api/reload" else number  # it takes a second, and no input
            for status, case in replies_to(operation, number, real, base_url=service.url, session=http):
                cases[status // 100].append(case)
        assert not {case.operation.label: case.as_curl_command() for case in cases[5]}
        assert len({case.operation.label for case in cases[2]}) > len(operations) / 2  # they get through
        assert http.get(f"{service.url}/readyz").ok


def test_nor_do_values_that_python_reads_and_json_does_not_allow(tmp_path):
    """schemathesis does not make these."""
    odd = [
        "NaN",
        "-Infinity",
        "1e999",
        "9" * 400,
        "9" * 5000,
        '"\\ud800"',
        '"\\u0000"',
        '{"\\ud800": "\\ud800"}',
    ]
    with protected(tmp_path, {}, KEYS) as (_, client):
        client.headers["Content-Type"] = "application/json"
        bodies = {
            "observations": {"zone": "hall", "count": 1, "time": 0, "source": "a"},
            "actions/test-alert": {"zone": "hall", "by": "me"},
            "actions/head-count": {"zone": "hall", "count": 1, "by": "me"},
            "actions/mute": {"zone": "hall", "seconds": 1, "by": "me"},
            "what-if": {"doors": {}, "horizons": [900], "surges": []},
            "session": {"token": ""},
        }
        failures = []
        for path, body in bodies.items():
            assert client.post(f"/api/{path}", json=body).is_success, path
            for key, value in product(body, odd):
                text = json.dumps(body | {key: "@"}).replace('"@"', value)
                if client.post(f"/api/{path}", content=text).is_server_error:
                    failures.append((path, text[:80]))
        assert not failures
        assert client.get("/api/alerts/history").is_success
        assert client.get("/readyz").is_success
