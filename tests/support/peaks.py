"""Months of ordinary scores from a known distribution, to see what rate of alerts a budget gives."""

import numpy as np

from crowdtwin.detectors.scanning.thresholds import DAY, TAIL_START, PeaksOverThreshold

HOUR = 3600
PEAKS_PER_PERSON_HOUR = 0.2  # about what avoidance gives on a station concourse
TAILS = {
    "exponential": lambda rng, count: rng.exponential(0.1, count),
    "heavy": lambda rng, count: rng.pareto(12, count) * 1.1,
    "light": lambda rng, count: abs(rng.normal(0, 0.13, count)),
}


def alerts_per_day(*, people, budget, days, tail, seed=0):
    """From a twin that has learned nothing, on a site that is empty for half of each day."""
    rng, learned, alerts, now = np.random.default_rng(seed), PeaksOverThreshold(budget), 0, 0
    while now < days * DAY:
        seconds = 20 if now < HOUR else HOUR / 4
        exposure = 2 * people * (now % DAY < DAY / 2) * seconds
        peaks = TAIL_START + TAILS[tail](rng, rng.poisson(PEAKS_PER_PERSON_HOUR * exposure / HOUR))
        over = peaks >= learned.threshold()
        for _ in range(over.sum()):
            learned.count_alert()
        learned.learn(seconds=seconds, exposure=exposure, peaks=peaks[~over])
        alerts, now = alerts + over.sum(), now + seconds
    return alerts / days
