import numpy as np
import pytest

from crowdtwin.ingest.times import SECOND, TimeForm
from crowdtwin.twin.forecast.blending import AGENTS, choose_weights, prior_weights
from crowdtwin.twin.forecast.job import ForecastJob
from crowdtwin.twin.forecast.layer_forecast import LayerForecast
from crowdtwin.twin.forecast.verification import Verification
from crowdtwin.twin.site.zone_facts import ZoneFacts
from crowdtwin.twin.state.figures import Basis, Figures

FACTS = ZoneFacts(("hall",), np.array([100.0]), np.array([50.0]))


def figures(value, half_width=0.0, basis=Basis.INFERRED):
    value = np.array(value, float)
    return Figures(value, value - half_width, value + half_width, np.full(value.shape, basis, np.int8))


def forecast(verification, seconds, start, rhythms, ensemble, half_width, horizons=(1.0,)):
    def foresee(values):
        return lambda threads: LayerForecast(occupancy=figures(np.reshape(values, (-1, 1)), half_width))

    return ForecastJob(
        time=seconds * SECOND,
        horizons=horizons,
        facts=FACTS,
        start=np.array([start], float),
        rhythms=foresee(rhythms),
        ensemble=foresee(ensemble),
        tracked=np.array([True]),
        corrections=verification.corrections(horizons),
    ).run()


def verified(truths, rhythms, ensembles, half_width):
    verification, made = Verification(FACTS.ids, {}), []
    for second, guesses in enumerate(zip(truths, rhythms, ensembles, strict=False)):
        made.append(forecast(verification, second, *guesses, half_width))
        verification.expect(made[-1], second * SECOND)
        verification.verify(verification.next_due, figures([truths[second + 1]], basis=Basis.MEASURED))
    return verification, made


def test_errors_are_published_beside_those_of_persistence():
    verification, _ = verified([10, 14, 20], [0, 0], [13, 17], 2)
    (row,) = verification.skill(0).rows(TimeForm())
    assert (row.verified, row.error, row.persistence_error, row.band_coverage) == (2, 2, 5, 0.5)
    assert row.basis == "measured"


@pytest.mark.parametrize("half_width", [3, 12])
def test_bands_that_are_too_narrow_or_too_wide_come_to_hold_four_in_five(half_width):
    truths = np.random.default_rng(0).normal(50, 5, 1201)
    _, made = verified(truths, [50] * 1200, [50] * 1200, half_width)
    low, high = np.array([(one.occupancy.low.item(), one.occupancy.high.item()) for one in made]).T
    assert ((low <= truths[1:]) & (truths[1:] <= high))[400:].mean() == pytest.approx(0.8, abs=0.04)


def test_the_layer_that_has_been_right_gets_the_weight_and_keeps_it_in_memory():
    verification, made = verified([50] * 31, [50] * 30, [70] * 30, 1)
    assert (made[0].occupancy.value.item(), made[-1].occupancy.value.item()) == (70, 50)
    assert made[1].occupancy.value.item() == pytest.approx(66)  # one success moves it a fifth of the way
    restored = Verification(("annex", "hall"), verification.state_dict())
    learned, prior = restored.corrections((1.0,)), prior_weights((1.0,), 0, is_usual=True)
    assert choose_weights(prior, learned.blend_errors, learned.blend_samples)[AGENTS].tolist() == [[1, 0]]
    assert [row.zone for row in restored.skill(0).rows(TimeForm())] == ["hall"]


def test_a_forecast_gives_density_and_the_chance_and_time_of_passing_capacity():
    ahead = [80.5, 120.5]
    made = forecast(Verification(FACTS.ids, {}), 0, 60, ahead, ahead, 20, horizons=(60.0, 120.0))
    assert [(row.density, row.chance_over_capacity) for row in made.rows(TimeForm())] == [
        (1.61, 0.1),
        (2.41, 0.9),
    ]
    (row,) = made.capacity_rows(TimeForm())
    assert (row.chance, row.seconds) == (0.9, 90)


def test_a_zone_that_is_over_capacity_and_emptying_has_passed_it():
    made = forecast(Verification(FACTS.ids, {}), 0, 140, [80, 40], [80, 40], 20, horizons=(60.0, 120.0))
    (row,) = made.capacity_rows(TimeForm())
    assert (row.chance, row.seconds) == (1, 0)


@pytest.mark.parametrize(("cafe", "seconds"), [([0, 0, 0], 40), ([3, 2, 0], 120), ([3, 2, 1], np.nan)])
def test_a_site_is_not_clear_while_a_counted_zone_holds_people(cafe, seconds):
    counts, horizons = np.array([[9, 0, 0], cafe], float).T, (60.0, 120.0)
    job = ForecastJob(
        time=0,
        horizons=horizons,
        facts=ZoneFacts(("hall", "cafe"), *np.full((2, 2), np.nan)),
        start=counts[0],
        rhythms=lambda threads: LayerForecast(occupancy=figures(counts[1:])),
        ensemble=lambda threads: LayerForecast(occupancy=figures(counts[1:]), time_to_clear=figures([40], 5)),
        tracked=np.array([True, False]),
        corrections=Verification(("hall", "cafe"), {}).corrections(horizons),
    )
    assert job.run().time_to_clear.value.item() == pytest.approx(seconds, nan_ok=True)
