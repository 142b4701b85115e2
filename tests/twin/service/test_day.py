from support.live import live


def test_the_days_forecast_reaches_a_day_ahead_and_is_made_once_for_all(tmp_path):
    with live(tmp_path) as client:
        client.post("/api/observations", json={"zone": "hall", "count": 40})
        rows = client.get("/api/forecast/day").json()
        assert client.get("/api/forecast/day").json() == rows
    hall = [row for row in rows if row["zone"] == "hall"]
    assert [row["horizon"] for row in hall] == list(range(1800, 86_401, 1800))
    assert all(row["low"] <= row["count"] <= row["high"] for row in hall)
    assert {row["count"] for row in rows if row["zone"] == "annex"} == {None}
