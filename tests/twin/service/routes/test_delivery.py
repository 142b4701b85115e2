"""Routes against a real SMTP server and real HTTP receivers, also while those are down."""

import base64
import logging
from datetime import UTC, datetime, timedelta

import pytest
from support.harness import Hook, MailServer, Twin
from support.live import ROOMS, live
from support.servers import LOOPBACK, eventually
from support.sites import write_site

from crowdtwin.twin import InputError, load_site
from crowdtwin.twin.service.outputs.routes.dispatcher import RouteDispatcher
from crowdtwin.twin.service.outputs.routes.messages import Attachment
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.workers import Workers

HALL = ROOMS | {"doors": []}  # so that no advice adds a message
OPENED = "CRITICAL: Capacity in hall (test)"


@pytest.fixture
def mail():
    with MailServer() as server:
        yield server


@pytest.fixture
def hook():
    with Hook() as server:
        yield server


def act(client, action, **body):
    client.post(f"/api/actions/{action}", json=body).raise_for_status()


def fill(client, count, zone="hall"):
    act(client, "head-count", zone=zone, count=count)
    return eventually(lambda: [one for one in client.get("/api/alerts").json() if one["people"] == count])[0]


def people_in(hook):
    return [event["people"] for event in hook.events]


def links(client):
    return {link["name"]: link for link in client.get("/api/links").json()}


def dispatcher(folder, **route):
    site = load_site(write_site(folder, routes=[{"id": "duty", **route}]))
    return RouteDispatcher(site, Store(folder, site), Workers(), lambda: 0, lambda: None)


def test_mail_ntfy_and_several_webhooks_each_get_what_they_take(tmp_path, monkeypatch, mail, hook):
    later = datetime.now(UTC) + timedelta(hours=2)
    with Hook() as ntfy, Hook() as hidden, Hook() as released:
        monkeypatch.setenv(
            "CROWDTWIN_ROUTE_DUTY_URL", f"{mail.url('ann')}\nntfy://{LOOPBACK}:{ntfy.port}/duty"
        )
        monkeypatch.setenv("CROWDTWIN_ROUTE_LATE_SHIFT_URL", mail.url("bob"))
        monkeypatch.setenv("CROWDTWIN_ROUTE_SIGNS_URL", f"http://{LOOPBACK}:{hidden.port}/key")
        routes = [
            {"id": "duty", "link": "https://twin.example.org/"},
            {"id": "late-shift", "hours": f"{later:%H}:00-{later:%H}:30"},
            {"id": "building", "webhook": {"url": f"http://{LOOPBACK}:{hook.port}"}},
            {"id": "signs", "webhook": {}, "zones": ["annex"]},
        ]
        with live(
            tmp_path, **HALL, routes=routes, webhook={"url": f"http://{LOOPBACK}:{released.port}"}
        ) as client:
            alert = fill(client, 120)
            (message,) = eventually(lambda: mail.inbox("ann"))
            (pushed,) = eventually(lambda: ntfy.events)
            act(client, "acknowledge", alert=alert["id"], by="Ann")
            fill(client, 160)
            eventually(lambda: len(mail.inbox("ann")) == 2)
            eventually(lambda: all(160 in people_in(one) for one in (hook, released)))
            rows = client.get("/api/routes").json()
    assert mail.subjects("ann") == [OPENED, "CRITICAL, worse: Capacity in hall (test)"]
    lines = message.get_content().splitlines()
    assert (message.get_content_type(), lines[0], lines[-1]) == (
        "text/plain",
        alert["message"],
        f"https://twin.example.org/?site=test&alert={alert['id']}",
    )
    assert (pushed["topic"], pushed["title"], pushed["message"].splitlines()) == ("duty", OPENED, lines)
    assert hook.events[:3] == released.events[:3]
    assert (mail.inbox("bob"), hidden.events) == ([], [])
    assert [(row["services"], row["on_duty"]) for row in rows[:2]] == [
        (["E-Mail", "ntfy"], True),
        (["E-Mail"], False),
    ]


def test_what_waits_and_an_escalation_outlive_an_outage_and_a_kill(tmp_path, monkeypatch, mail, hook):
    monkeypatch.setenv("CROWDTWIN_ROUTE_DUTY_URL", mail.url("ann"))
    monkeypatch.setenv("CROWDTWIN_ROUTE_MANAGER_URL", mail.url("bob"))
    routes = [
        {"id": "building", "webhook": {"url": f"http://{LOOPBACK}:{hook.port}"}},
        {"id": "duty", "escalate_after": 3000},
        {"id": "manager", "standby": True},
    ]
    mail.stop()
    hook.stop()
    with Twin(write_site(tmp_path, **HALL, routes=routes)) as twin:
        fill(twin.client, 120)
        alert = fill(twin.client, 160)
        eventually(
            lambda: [twin.links[name]["up"] for name in ("route duty", "webhook building")] == [False] * 2
        )
        assert twin.links["route duty"]["waiting"] == 2
        assert twin.links["route manager"]["waiting"] == 0
        twin.stop()
        mail.start()
        hook.start()
        # Its time comes while the twin is down, and counts from before that.
        down_for = (datetime.now(UTC) - datetime.fromisoformat(alert["opened"])).total_seconds()
        routes[1]["escalate_after"] = down_for
        write_site(tmp_path, **HALL, routes=routes)
        twin.start()
        eventually(lambda: mail.inbox("ann") and mail.inbox("bob") and 160 in people_in(hook))
        eventually(lambda: not any(link["waiting"] for link in twin.links.values()))
        twin.client.post("/api/reload").raise_for_status()
        assert not any(link["waiting"] for link in twin.links.values())
    assert mail.subjects("ann") == ["CRITICAL, worse: Capacity in hall (test)"]
    assert mail.subjects("bob") == ["CRITICAL, unanswered: Capacity in hall (test)"]
    assert "Nobody has acknowledged it for" in mail.inbox("bob")[0].get_content()
    assert list(dict.fromkeys(people_in(hook))) == [120, 160]


def test_a_recipient_who_is_refused_repeats_nothing_for_the_others(tmp_path, monkeypatch, mail):
    monkeypatch.setenv("CROWDTWIN_ROUTE_DUTY_URL", mail.url("ann", "nobody"))
    with live(tmp_path, **HALL, routes=[{"id": "duty"}]) as client:
        fill(client, 120)
        eventually(
            lambda: links(client)["route duty (2)"]["up"] is False and links(client)["route duty"]["up"]
        )
        reply = client.post("/api/routes/test", json={"route": "duty", "by": "Ann"}).json()
        assert client.post("/api/routes/test", json={"route": "dutty"}).status_code == 422
        logged = client.get("/api/actions", params={"action": "test-route"}).json()
    assert reply["problems"] == [
        "route duty (2): the E-Mail server cannot be reached, or refused the message"
    ]
    assert mail.subjects("ann") == [OPENED, "Test: this route works (test)"]
    assert [(row["by"], row["details"]) for row in logged] == [("Ann", {"route": "duty", "delivered": False})]


def test_users_text_stays_text(tmp_path, monkeypatch, mail, hook):
    zone = "<b>Saal</b> *1* ö"
    urls = [mail.url("ann"), f"{mail.url('bob')}&format=html", f"json://{LOOPBACK}:{hook.port}"]
    monkeypatch.setenv("CROWDTWIN_ROUTE_DUTY_URL", " ".join(urls))
    with live(
        tmp_path, routes=[{"id": "duty", "cool_down": 0}], zones=[{"id": zone, "capacity": 9}], doors=[]
    ) as client:
        alert = fill(client, 12, zone)
        act(
            client,
            "note",
            alert=alert["id"],
            by="Ann\r\nBcc: x",
            text="@everyone <!channel> a@b.org\n.\nfine",
        )
        for name in ("ann", "bob"):
            eventually(
                lambda name=name: any("fine" in one.get_body().get_content() for one in mail.inbox(name))
            )
        eventually(lambda: any("fine" in event["message"] for event in hook.events))
    plain = mail.inbox("ann")[-1]
    assert (zone in plain["Subject"], plain["Bcc"]) == (True, None)
    assert "<b>" not in mail.inbox("bob")[-1].get_body(["html"]).get_content()
    text = hook.events[-1]["message"]
    assert "Ann Bcc: x: @everyone <!channel> a@b.org . fine\n" in text.replace("\N{WORD JOINER}", "")
    assert ("@everyone" in text, "<!channel>" in text, "a@b.org" in text) == (False, False, True)


def test_no_part_of_an_address_reaches_a_log_or_a_reply(tmp_path, monkeypatch, caplog, mail, hook):
    caplog.set_level(logging.DEBUG)
    urls = [f"ntfy://user:hush-word@{LOOPBACK}:{hook.port}/hush-topic", mail.url("nobody", "hush-name")]
    monkeypatch.setenv("CROWDTWIN_ROUTE_DUTY_URL", " ".join(urls))
    logging.getLogger("mail.log").setLevel(logging.ERROR)  # the server's own
    with live(tmp_path, routes=[{"id": "duty"}], state=tmp_path / "state") as client:
        replies = [client.post("/api/routes/test", json={"route": "duty"})]
        hook.stop()
        fill(client, 120)
        replies.append(client.post("/api/routes/test", json={"route": "duty"}))
        hook.start()
        replies += [client.get(path) for path in ("/api/routes", "/api/links", "/api/actions", "/metrics")]
    assert "the ntfy server cannot be reached" in replies[1].text
    assert "hush" not in caplog.text + "".join(reply.text for reply in replies)
    assert not any(b"hush" in file.read_bytes() for file in (tmp_path / "state").rglob("*") if file.is_file())


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("", "set CROWDTWIN_ROUTE_DUTY_URL"),
        ("hush://hush", "address 1 of CROWDTWIN_ROUTE_DUTY_URL is no address that Apprise can use"),
        ("slack://hush", "is no address that Apprise can use"),
        ("ntfy://user:hush@host.invalid/hush", "would go to another machine unencrypted"),
    ],
)
def test_an_unusable_address_is_refused_at_the_start_and_not_quoted(
    tmp_path, monkeypatch, caplog, url, cause
):
    monkeypatch.setenv("CROWDTWIN_ROUTE_DUTY_URL", url)
    with pytest.raises(InputError, match=cause) as refusal:
        dispatcher(tmp_path)
    assert "hush" not in str(refusal.value) + caplog.text


def test_a_document_goes_by_mail_and_by_webhook(tmp_path, monkeypatch, mail, hook):
    report = Attachment("week.pdf", "application/pdf", b"%PDF-\x00\xff")
    posting = dispatcher(tmp_path, webhook={"url": f"http://{LOOPBACK}:{hook.port}"})
    monkeypatch.setenv("CROWDTWIN_ROUTE_DUTY_URL", mail.url("ann"))
    for routes in (posting, dispatcher(tmp_path, hours="off")):
        assert routes.send_document("duty", "Week 1", "All was quiet.", report) == []
    (attached,) = mail.inbox("ann")[0].iter_attachments()
    assert (attached.get_filename(), attached.get_content()) == ("week.pdf", report.content)
    assert base64.b64decode(hook.events[0]["attachment"]["content"]) == report.content
