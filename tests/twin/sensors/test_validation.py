import numpy as np
import pytest
from support.sites import door_count, frame, hall, level, write_site

from crowdtwin.ingest.observations import Decoded
from crowdtwin.twin.sensors.validation import Validator
from crowdtwin.twin.site.reader import load_site


def screen(site, observation):
    rejections = []
    sound = Validator(site).valid_part(observation, rejections)
    return Decoded((sound,) if sound else (), tuple(rejections))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return load_site(write_site(tmp_path_factory.mktemp("site"), hall()))


@pytest.mark.parametrize(
    "observation",
    [
        frame(0, [], [], []),
        frame(0, ["-5", "b"], [-3, 5], [5, 25], storeys=np.array(["", "0"])),
        door_count(60, "west", 1, 0, received=0),
        level(0, "left", 3, received=86_400),
    ],
)
def test_what_fits_passes_untouched(site, observation):
    screened = screen(site, observation)
    assert screened.observations[0] is observation
    assert not screened.rejections


@pytest.mark.parametrize(
    ("name", "x", "storey", "cause"),
    [
        ("b", 5000, "", "off the plan"),
        ("b", np.nan, "", "off the plan"),
        ("b", 5, "roof", "no storey 'roof'"),
        ("-1", 5, "", "placeholder"),
        ("a", 5, "", "twice"),
    ],
)
def test_a_position_that_does_not_fit_is_left_out_alone(site, name, x, storey, cause):
    screened = screen(
        site, frame(2, ["a", name, "c"], [1, x, 3], [1, 1, 1], storeys=np.array(["", storey, "0"]))
    )
    (kept,), (rejection,) = screened.observations, screened.rejections
    assert (list(kept.ids), list(kept.x), list(kept.storeys)) == (["a", "c"], [1, 3], ["", "0"])
    assert rejection.place == f"track '{name}' at 2.0"
    assert cause in rejection.cause


@pytest.mark.parametrize(
    ("observation", "cause"),
    [
        (frame(0, ["-1", "-1"], [1, 2], [1, 2]), "placeholder"),
        (door_count(0, "West", 1, 0), "no door 'West': did you mean 'west'?"),
        (level(0, "cellar", 1), "choose from 'left', 'right'"),
        (level(100_000, "left", 1, received=0), "set the sensor's clock"),
    ],
)
def test_with_every_row_left_out_nothing_is_observed(site, observation, cause):
    screened = screen(site, observation)
    assert not screened.observations
    assert cause in screened.rejections[0].cause


@pytest.mark.parametrize(
    ("observation", "cause"),
    [
        (level(0, "left", 1e12), "over 1,000,000 people"),
        (level(0, "left", np.nan), "is no number"),
        (door_count(0, "west", -1, 0), "fewer than nobody"),
        (level(0, "room", 65_535), "50 times the zone's capacity"),
        (door_count(0, "west", 4e9, 0), "set running_total"),
        (level(0, "room", 5000), None),
        (level(0, "left", 100_000), None),
        (door_count(0, "west", 4e9, 0, running_total=True), None),
    ],
)
def test_a_count_that_no_building_could_give_is_left_out(tmp_path, observation, cause):
    site = load_site(write_site(tmp_path, hall(), zones=[{"id": "room", "capacity": 30}]))
    screened = screen(site, observation)
    assert screened.observations if cause is None else cause in screened.rejections[0].cause


def test_a_great_many_bad_rows_are_counted_and_only_the_first_named(site):
    screened = screen(site, frame(0, range(10_000), [5] + [5000] * 9999, [5] * 10_000))
    assert (len(screened.rejections), sum(one.rows for one in screened.rejections)) == (21, 9999)
    assert "off the plan" in screened.rejections[-1].cause
