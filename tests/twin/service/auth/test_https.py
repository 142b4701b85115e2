import os
import socket
from contextlib import ExitStack

import httpx
import pytest
from support.access import TOKENS, bearer, protected
from support.certificates import Authority
from support.servers import TIMEOUT
from typer.testing import CliRunner
from websockets.sync.client import connect

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.cli.main import app
from crowdtwin.twin.service.http import connections
from crowdtwin.twin.service.http.listener import Exposure


def trusting(authority, service):
    return httpx.Client(base_url=service.url, verify=authority.trust(), trust_env=False)


def test_the_api_the_page_and_the_command_line_speak_tls(tmp_path, monkeypatch):
    monkeypatch.setenv("CROWDTWIN_OPERATE_TOKEN", TOKENS["operate"])
    authority = Authority(tmp_path)
    certificate, key = authority.issue()
    with (
        protected(tmp_path, exposure=Exposure(certificate=certificate, key=key)) as (service, _),
        trusting(authority, service) as client,
    ):
        assert "Secure" in client.post("/api/session", json={"token": TOKENS["view"]}).headers["Set-Cookie"]
        assert client.get("/api/alerts").status_code == 200
        plain = service.url.replace("https", "http")
        assert client.get("/api/alerts", headers={"Origin": plain}).status_code == 403
        with pytest.raises(httpx.TransportError):
            client.get(f"{plain}/healthz")
        address = f"{service.url.replace('https', 'wss')}/live"
        with connect(address, ssl=authority.trust(), additional_headers=bearer("view"), proxy=None) as page:
            assert page.recv()

        asking = ["what-if", "--close", "main", "--json", "--url", service.url]
        assert "not trusted" in CliRunner().invoke(app, asking).stderr
        assert '"changed"' in CliRunner().invoke(app, [*asking, "--ca", str(authority.pem)]).stdout


def test_the_command_line_sends_no_token_in_the_clear(monkeypatch):
    monkeypatch.setenv("CROWDTWIN_OPERATE_TOKEN", TOKENS["operate"])
    monkeypatch.setattr("crowdtwin.twin.service.http.client.post_json", lambda *_, **__: pytest.fail("sent"))
    result = CliRunner().invoke(app, ["what-if", "--evacuate", "--url", "http://twin.invalid"])
    assert (result.exit_code, "unencrypted" in result.stderr) == (1, True)


def test_a_renewed_certificate_is_taken_up_and_a_half_written_one_is_not(tmp_path, caplog):
    first = Authority(tmp_path)
    certificate, key = first.issue()
    with protected(tmp_path, exposure=Exposure(certificate=certificate, key=key)) as (service, _):
        certificate.write_text("half")
        os.utime(certificate, (1, 1))
        with trusting(first, service) as client:
            assert client.get("/healthz").status_code == 200
        assert "former certificate stays" in caplog.text
        second = Authority(tmp_path)
        second.issue()
        with trusting(second, service) as client:
            assert client.get("/healthz").status_code == 200


@pytest.mark.parametrize(("proxies", "caller"), [((), "127.0.0.1"), (("127.0.0.0/8",), "192.0.2.7")])
def test_only_a_named_proxy_is_believed(tmp_path, caplog, proxies, caller):
    caplog.set_level("INFO", "crowdtwin")
    passed_on = {
        "X-Forwarded-For": "192.0.2.7",
        "Host": "twin.example.org",
        "Origin": "https://twin.example.org",
    }
    with protected(tmp_path, exposure=Exposure(proxies=proxies)) as (_, client):
        reply = client.post("/api/session", json={"token": TOKENS["view"]}, headers=passed_on)
    assert "Secure" in reply.headers["Set-Cookie"]
    assert f"{caller} signed in" in caplog.text


@pytest.mark.parametrize("keys", [{"proxies": ("*",)}, {"key": "twin.key"}])
def test_faulty_options_are_refused(keys):
    with pytest.raises(InputError, match="--"):
        Exposure(**keys)


def test_handshakes_that_never_end_make_way_for_others(tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "MAX_HANDSHAKES", 3)
    authority = Authority(tmp_path)
    certificate, key = authority.issue()
    with (
        protected(tmp_path, exposure=Exposure(certificate=certificate, key=key)) as (service, _),
        trusting(authority, service) as client,
        ExitStack() as held,
    ):
        address = client.base_url.host, client.base_url.port
        silent = [held.enter_context(socket.create_connection(address, TIMEOUT)) for _ in range(10)]
        assert [connection.recv(1) for connection in silent[:7]] == [b""] * 7
        large = "[]" + " " * 2**22
        assert client.post("/api/observations", content=large, headers=bearer("send")).status_code == 200
