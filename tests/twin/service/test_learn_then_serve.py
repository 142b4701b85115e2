"""`learn`, and then `serve` on the same state."""

import time

import pytest
from playwright.sync_api import expect
from support.browser import open_page
from support.clocks import SystemClock
from support.live import ROOMS, counts, live
from support.servers import eventually
from support.sites import write_site
from typer.testing import CliRunner

from crowdtwin.twin.cli.main import app

STEP, DAY = 300, 86_400
END = (int(time.time()) - 660) // STEP * STEP  # of the file: over 11 minutes ago


def row(seconds, entered, left=0):
    return {"time": END + seconds, "door": "main", "in": entered, "out": left}


def day(offset):
    """Eight hours with nobody, and then 793 people come in the five hours up to `offset`."""
    return [
        row(offset - STEP * n, (13 + (1, -1, 0)[n % 3] * (n > 0)) * (n <= 60)) for n in range(156, -1, -1)
    ]


def evening(offset):
    return [row(offset + STEP * n, 0, (13 + (1, -1, 0)[n % 3] * (n > 1)) * (n <= 61)) for n in range(1, 132)]


PAST = [one for days in (-2, -1) for one in (*day(days * DAY), *evening(days * DAY))] + day(0)
TODAY = day(0)[80:]


@pytest.fixture
def learn(tmp_path):
    def run(rows, name="past.csv"):
        lines = [",".join(map(str, one.values())) for one in rows]
        (tmp_path / name).write_text("\n".join(["time,door,in,out", *lines]))
        files = write_site(tmp_path, **ROOMS), tmp_path / name
        result = CliRunner().invoke(app, ["learn", *map(str, files), "--state", str(tmp_path)])
        assert result.exit_code == 0, result.output

    return run


@pytest.fixture
def serve(tmp_path):
    return lambda: live(tmp_path, state=tmp_path)


@pytest.fixture
def send_live(serve, monkeypatch):
    """Run the service at the rows' own time, and send them."""

    def send(*rows):
        with monkeypatch.context() as patch:
            system = SystemClock(patch)
            system.error = rows[0]["time"] - time.time()
            with serve() as client:
                for one in rows:
                    system.skip(max(one["time"] - system.true() - system.error, 0))
                    client.post("/api/observations", json=one).raise_for_status()

    return send


def people(expected):
    return pytest.approx(expected, rel=0.01)


def charted(client, start, end, step):
    query = {"zone": "hall", "from": END + start, "to": END + end, "step": step}
    return [one["peak"] for one in client.get("/api/history", params=query).json()]


@pytest.mark.parametrize("times", [1, 2])
def test_it_starts_with_occupancy_a_forecast_and_charts_and_goes_on_from_them(learn, serve, times):
    for _ in range(times):
        learn(PAST)
    with serve() as client:
        assert counts(client)["hall"] == people(793)
        assert [alert["kind"] for alert in client.get("/api/alerts").json()] == ["capacity"]
        assert eventually(lambda: client.get("/api/forecast").json())[0]["count"] > 500
        assert None not in charted(client, -3600, 0, 10) + charted(client, -2 * DAY, 0, 900)
        assert max(charted(client, -2 * DAY - 3600, -2 * DAY + 3600, 60)) == people(793)

        client.post("/api/observations", json=row(STEP, 30))
        assert counts(client)["hall"] == people(823)
        client.post("/api/observations", json=PAST[-200:])
        assert counts(client)["hall"] == people(823)


def test_a_state_that_has_never_counted_is_as_good_as_none(learn, serve):
    with serve():
        pass
    learn(TODAY)
    with serve() as client:
        assert counts(client)["hall"] == people(793)


@pytest.mark.parametrize("later", [TODAY[-20:], TODAY[-40:], TODAY], ids=["the rest", "overlapping", "all"])
def test_a_later_file_carries_on_from_an_earlier_one(learn, serve, later):
    learn(TODAY[:-20])
    learn(later, "later.csv")
    with serve() as client:
        assert counts(client)["hall"] == people(793)


@pytest.mark.parametrize("overlap", [0, 5])
def test_a_twin_that_began_late_gains_those_who_came_before(learn, serve, send_live, overlap):
    send_live(*PAST[len(PAST) - overlap :], row(STEP, 30))
    for _ in range(2):
        learn(TODAY)
    with serve() as client:
        assert counts(client)["hall"] == people(823)
        assert min(charted(client, -600, 0, 60)) > 700


def test_old_files_leave_a_live_count_alone(learn, serve, send_live):
    send_live(row(0, 25), row(STEP, 30))
    learn(day(-2 * DAY))
    with serve() as client:
        assert counts(client)["hall"] == people(55)
        assert max(charted(client, -2 * DAY - 3600, -2 * DAY + 60, 60)) == people(793)


def test_an_operators_head_count_outranks_the_files(learn, serve, send_live):
    send_live(row(STEP, 30))
    with serve() as client:
        client.post("/api/actions/head-count", json={"zone": "hall", "count": 500}).raise_for_status()
    learn(TODAY)
    with serve() as client:
        assert counts(client)["hall"] == 500


def test_those_who_were_there_when_an_old_file_ended_do_not_come_back(learn, serve):
    learn(day(-3 * DAY))
    with serve() as client:
        assert counts(client)["hall"] is None
        client.post("/api/observations", json=row(STEP, 30))
        assert counts(client)["hall"] == people(30)


def test_a_file_fills_the_time_for_which_the_twin_was_down(learn, serve, send_live):
    send_live(*day(0)[95:-20])
    learn(day(0)[100:])
    with serve() as client:
        assert counts(client)["hall"] == people(793)


def test_the_page_charts_the_learned_past(browser, learn, serve):
    learn(TODAY)
    with serve() as client, open_page(browser, str(client.base_url)) as page:
        expect(page.get_by_text("793").first).to_be_visible()
        with page.expect_response(lambda reply: "api/history" in reply.url) as drawn:
            page.get_by_text("6 h").click()
        hall = [one["count"] for one in drawn.value.json() if one["zone"] == "hall"]
        assert {count // 100 for count in hall if count is not None} == set(range(8))  # from 0 to 793
