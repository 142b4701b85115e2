"""Finding a slip among a camera's ground points."""

from collections import Counter

import numpy as np
import pytest
from support.films import project

from crowdtwin.twin.site.ground_points import check_points


def verdicts(count, slip):
    """Of 60 sets, clicked to about 0.2% of the picture and 3 cm of the plan."""
    chance, found = np.random.default_rng(7), Counter()
    for _ in range(60):
        floor = chance.uniform((-4, 0), (4, 12), (count, 2))
        floor[:4] = chance.normal([(-4, 0), (4, 0), (5, 12), (-5, 12)], 0.5)
        points = np.column_stack([*project(*floor.T), floor])
        points += chance.normal(0, (0.4, 0.4, 0.03, 0.03), points.shape)
        wrong, angle = chance.integers(count), chance.uniform(0, 2 * np.pi)
        points[wrong, 2:] += slip * np.array([np.cos(angle), np.sin(angle)])
        check = check_points(points.tolist())
        is_among = wrong in check.suspects or not check.suspects
        verdict = "named" if check.suspects == [wrong] else "doubted" if is_among else "blamed another"
        found[verdict if check.fault else "passed"] += 1
    return found


@pytest.mark.parametrize(("count", "slip"), [(6, 2), (8, 1)])
def test_a_slip_is_named_or_doubted_and_a_right_point_is_not_blamed(count, slip):
    found = verdicts(count, slip)
    assert (found["named"] >= 40, found["blamed another"] <= 1, found["passed"] <= 2) == (True,) * 3, found


def test_right_points_pass():
    assert verdicts(8, 0)["passed"] >= 57
