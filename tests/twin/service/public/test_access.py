"""What a visitor without a token can reach, on a service with one public site and one private."""

import asyncio
import os
from contextlib import ExitStack
from unittest import mock

import httpx
import pytest
from starlette.responses import Response
from support.access import VARIABLES, bearer
from support.live import ROOMS, client_for, live
from support.servers import eventually
from support.sites import hall, write_site
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from crowdtwin.twin.service.auth import throttle
from crowdtwin.twin.service.public.app import PublicApp
from crowdtwin.twin.service.service import Service
from crowdtwin.twin.site.reader import load_site

ROOT = "/public/town hall/"
FILES = ("", "widget", "feed.json", "public.js", "public.css", "icon.svg", "inter.woff2")
SECRETS = ("annex", "vault", "turnstile")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sites")
    sites = [
        load_site(write_site(folder / "a", name="town hall", public={"zones": ["hall"]}, **ROOMS)),
        load_site(write_site(folder / "b", name="vault", **ROOMS)),
    ]
    with ExitStack() as parts:
        with mock.patch.dict(os.environ, VARIABLES):
            service = parts.enter_context(Service(*sites, port=0))
        client = parts.enter_context(client_for(service.url))
        rows = [{"zone": zone, "count": 77, "source": "turnstile"} for zone in ("hall", "annex")]
        site = {"site": "town hall"}
        client.post("/api/observations", params=site, json=rows, headers=bearer("send")).raise_for_status()
        client.post(
            "/api/actions/test-alert", params=site, json={}, headers=bearer("operate")
        ).raise_for_status()
        yield client


def test_the_feed_needs_no_token_and_has_only_the_named_zones_levels(client):
    eventually(lambda: client.get(f"{ROOT}feed.json").json()["zones"][0]["level"] == "busy")
    reply = client.get(f"{ROOT}feed.json", headers={"Origin": "https://example.org"})
    assert set(reply.json()) == {"title", "updated", "expires", "zones", "quietest_zone"}
    (zone,) = reply.json()["zones"]
    assert set(zone) == {"id", "name", "level", "opens", "closes", "hours", "quietest"}
    assert reply.headers["access-control-allow-origin"] == "*"
    assert reply.headers["cache-control"] == "public, max-age=30"


def test_no_file_has_more_whatever_is_asked(client):
    for name in FILES:
        reply = client.get(ROOT + name, params={"site": "vault", "zone": "annex"}, headers=bearer("operate"))
        assert (reply.status_code, reply.cookies) == (200, {})
        assert [secret for secret in SECRETS if secret.encode() in reply.content] == []


def test_a_private_site_looks_like_one_that_is_not_there(client):
    for name in FILES:
        private, absent = (client.get(f"/public/{site}/{name}") for site in ("vault", "nowhere"))
        assert (private.status_code, private.text) == (404, absent.text)
        assert private.headers.keys() == absent.headers.keys()
    assert client.get("/api/public?site=vault", headers=bearer("view")).status_code == 404


def test_no_route_of_the_service_opens_by_way_of_the_public_prefix(client):
    schema = client.get("/openapi.json", headers=bearer("view")).json()
    for path in (*schema["paths"], "/live/past", "/static/app.js", "/setup"):
        for prefix in ("/public", ROOT[:-1], f"{ROOT}%2e%2e/%2e%2e", f"{ROOT}feed.json"):
            for method in ("GET", "POST"):
                reply = client.request(method, prefix + path, params={"site": "town hall"})
                assert reply.status_code == 404, (method, prefix, path)
    assert client.post(f"{ROOT}feed.json").status_code == 404
    with pytest.raises(InvalidStatus):
        connect(str(client.base_url.copy_with(scheme="ws", path=f"{ROOT}live")), proxy=None)


def test_nothing_else_that_needs_no_token_names_a_site(client):
    schema = client.get("/openapi.json", headers=bearer("view")).json()
    for path in (*schema["paths"], "/", "/public", "/public/", "/signin", "/static/app.js", "/static/none"):
        for query in ({}, {"site": "nowhere"}):
            reply = client.get(path, params=query)
            assert [word for word in (*SECRETS, "town hall") if word in reply.text] == [], path
            assert reply.status_code >= 400 or path in ("/healthz", "/readyz", "/signin", "/static/app.js")


def test_only_the_widget_may_be_framed(client):
    framed = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}
    widget, page = (client.get(ROOT + name, headers=framed).headers for name in ("widget", ""))
    assert widget["content-security-policy"].endswith("frame-ancestors *")
    assert "x-frame-options" not in widget
    assert page["content-security-policy"].endswith("frame-ancestors 'none'")
    assert client.get("/signin", headers=framed).status_code == 403


def test_the_address_without_its_slash_leads_on_by_a_relative_one(client):
    assert client.get(f"{ROOT[:-1]}?theme=dark").headers["location"] == "./town%20hall/?theme=dark"


def test_a_flood_is_refused_and_holds_up_no_one_with_a_token(client, monkeypatch):
    monkeypatch.setitem(throttle.RATES, None, throttle.Rate(steady=1, burst=5))
    assert 429 in {client.get(f"{ROOT}feed.json").status_code for _ in range(60)}
    assert client.get("/api/sites", headers=bearer("view")).status_code == 200


def test_a_drawn_zone_gets_its_level_from_tracks(tmp_path):
    keys = {"zones": [{"id": "left", "capacity": 20}], "public": {"zones": ["left"]}}
    with live(tmp_path, hall(), **keys) as client:

        def is_full():
            people = [{"id": f"p{n}", "x": 3 + n % 6 * 2, "y": 3 + n // 6 * 2} for n in range(30)]
            client.post("/api/observations", json=people).raise_for_status()
            return client.get("/public/test/feed.json").json()["zones"][0]["level"] == "very_busy"

        eventually(lambda: is_full() and client.get("/api/presence").json()[0]["occupied"])


def test_many_visitors_make_one_request_of_the_site_and_pass_nothing_on(monkeypatch):
    monkeypatch.setattr("crowdtwin.twin.service.public.app._ASK_EVERY", 600)
    asked = []

    async def site(scope, receive, send):
        asked.append((scope["path"], scope["query_string"], dict(scope["headers"]).get(b"cookie")))
        await asyncio.sleep(0.01)
        await Response(b"{}")(scope, receive, send)

    async def visit():
        transport = httpx.ASGITransport(PublicApp({"gym": site}))
        async with httpx.AsyncClient(transport=transport, cookies={"a": "b"}) as visitor:
            return await asyncio.gather(
                *(visitor.get("http://x/public/gym/feed.json?a=b") for _ in range(100))
            )

    assert {reply.text for reply in asyncio.run(visit())} == {"{}"}
    assert asked == [("/api/public", b"", None)]
