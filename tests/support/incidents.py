"""Scripted incidents and tracker faults, laid over any tracks. Rows are `time, id, x, y`."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

TIME, ID, X, Y = range(4)
KINDS = ("dispersal", "gathering", "counterflow", "stall", "avoidance")
_MIN_AVOIDANCE = 15  # s: people take 3 s to begin a detour and several more to pass the spot


@dataclass(frozen=True)
class Incident:
    kind: str
    start: float
    duration: float
    centre: complex
    radius: float

    @property
    def end(self):
        return self.start + self.duration


def places(rows):
    return rows[:, X] + 1j * rows[:, Y]


def rows_of(times, person, path):
    return np.column_stack([times, np.full(len(times), person), path.real, path.imag])


def tracks_of(rows):
    ordered = rows[np.lexsort((rows[:, TIME], rows[:, ID]))]
    return np.split(ordered, np.flatnonzero(np.diff(ordered[:, ID])) + 1)


def walkers(*, seconds, rate=2.5, arrivals=1.5, size=(30, 20), one_way=False, noise=0.03, seed=0):
    """People who cross a hall from end to end on gently bending lines, some of them there from the start."""
    rng, (length, width), tracks = np.random.default_rng(seed), size, []
    times = np.arange(round(seconds * rate) + 1) / rate
    for person, enters in enumerate(rng.uniform(-length, seconds, round((seconds + length) * arrivals))):
        share = (times - enters) * rng.normal(1.3, 0.18) / length
        seen = (share >= 0) & (share <= 1)
        share = share[seen] if one_way or rng.random() < 0.5 else 1 - share[seen]
        west, east = rng.uniform(1, width - 1, 2)
        y = west + (east - west) * share + rng.normal(0, 0.3) * np.sin(share * 2 * np.pi)
        tracks.append(rows_of(times[seen], person, share * length + 1j * y))
    return with_noise(np.concatenate(tracks), noise, rng)


def lay_over(rows, incident, rng):
    """The tracks as they would have been with the incident."""
    times = np.unique(rows[:, TIME])
    if incident.kind == "counterflow":
        return np.concatenate([rows, *_runners(rows, times, incident, rng)])
    during = (rows[:, TIME] >= incident.start) & (rows[:, TIME] <= incident.end)
    met = np.isin(rows[:, ID], rows[during & (abs(places(rows) - incident.centre) < incident.radius), ID])
    script = _SCRIPTS[incident.kind]
    changed = [script(track, times, incident, rng) for track in tracks_of(rows[met])] if met.any() else []
    return np.concatenate([rows[~met], *changed])


def lay_over_some(rows, incident, people, rng):
    """The tracks with an incident in which so many take part, and that incident; None if too few come by.

    The first walkers to come take part. An avoidance ends before the next would have crossed the spot.
    """
    times = np.unique(rows[:, TIME])
    if incident.kind == "counterflow":
        return np.concatenate([rows, *_runners(rows, times, incident, rng, people)]), incident
    during = (rows[:, TIME] >= incident.start) & (rows[:, TIME] <= incident.end)
    met = np.isin(rows[:, ID], rows[during & (abs(places(rows) - incident.centre) < incident.radius), ID])
    if len(np.unique(rows[met, ID])) < people:
        return None
    comers = [(track, _first_within(track, incident)) for track in tracks_of(rows[met])]
    comers = sorted(
        ((track, track[row, TIME]) for track, row in comers if _is_walking(track, row)),
        key=lambda one: one[1],
    )
    if len(comers) < people:
        return None
    if incident.kind == "avoidance":  # which those who dawdle avoid too
        end = comers[people][1] if len(comers) > people else incident.end
        incident = replace(incident, duration=end - incident.start)
        return (lay_over(rows, incident, rng), incident) if incident.duration >= _MIN_AVOIDANCE else None
    acted = ((track, _SCRIPTS[incident.kind](track, times, incident, rng)) for track, _ in comers)
    changed = list(islice((after for before, after in acted if after is not before), people))
    if len(changed) < people:
        return None
    return np.concatenate(
        [rows[~np.isin(rows[:, ID], [track[0, ID] for track in changed])], *changed]
    ), incident


def _is_walking(track, row):
    """For the last 3 s, at 0.6 m/s or more."""
    before = np.searchsorted(track[:, TIME], track[row, TIME] - 3, "right") - 1
    return before >= 0 and abs(places(track)[row] - places(track)[before]) > 0.6 * (
        track[row, TIME] - track[before, TIME]
    )


def with_noise(rows, metres, rng):
    return rows + rng.normal(0, metres, rows.shape) * [0, 0, 1, 1]


def with_swaps(rows, per_minute, rng):
    """Each person trades ids with the nearest other, within 3 m, about `per_minute` times a minute."""
    rows = rows[np.argsort(rows[:, TIME], kind="stable")]
    frames = np.split(rows, np.flatnonzero(np.diff(rows[:, TIME])) + 1)
    chance, names = per_minute / 120 * np.ptp(rows[:, TIME]) / len(frames), np.arange(rows[:, ID].max() + 1)
    for frame in frames:
        people = frame[:, ID].astype(int)
        for one in np.flatnonzero(rng.random(len(frame)) < chance):
            distance = abs(places(frame) - places(frame)[one])
            distance[one] = np.inf
            if distance.min() < 3:
                pair = people[[one, distance.argmin()]]
                names[pair] = names[pair[::-1]]
        frame[:, ID] = names[people]
    return rows


def _first_within(track, incident):
    inside = abs(places(track) - incident.centre) < incident.radius
    return np.flatnonzero(inside & (track[:, TIME] >= incident.start))[0]


def _interrupted(track, row, times, until, path):
    """A track that follows `path(seconds)` from one of its rows, and afterwards goes on as it would have."""
    later = times[times > track[row, TIME]]
    away, rest = later[later <= until], places(track[row + 1 :]) - places(track)[row]
    detour = path(np.append(0, away - track[row, TIME]))
    whole = np.concatenate([detour[1:], detour[-1] + rest])[: len(later)]
    return np.concatenate([track[: row + 1], rows_of(later[: len(whole)], track[0, ID], whole)])


def _flee(track, times, incident, rng):
    row = _first_within(track, incident)
    here, before = places(track)[[row, max(row - 1, 0)]]
    if track[row, TIME] > incident.start + 1 or rng.random() < 0.1:
        return track
    walking = (here - before) / (track[row, TIME] - track[row - 1, TIME]) if row else 0
    running = rng.uniform(2.3, 4) * np.exp(1j * (np.angle(here - incident.centre) + rng.normal(0, 0.25)))
    reaction, relaxation = rng.uniform(0, 0.6), 0.4

    def path(seconds):
        fled = (seconds - reaction).clip(0)
        return (
            here
            + walking * seconds
            + (running - walking) * (fled + relaxation * np.expm1(-fled / relaxation))
        )

    return _interrupted(track, row, times, incident.end, path)


def _gather(track, times, incident, rng):
    row = _first_within(track, incident)
    here, speed = places(track)[row], rng.uniform(0.9, 1.5)
    if rng.random() < 0.2:
        return track
    bearing = np.angle(here - incident.centre) + rng.normal(0, 0.4)
    way = incident.centre + rng.uniform(0.8, 3) * np.exp(1j * bearing) - here

    def path(seconds):
        return here + way * np.minimum(seconds * speed / abs(way), 1) + _sway(len(seconds), rng)

    return _interrupted(track, row, times, incident.end + rng.uniform(0, 4), path)


def _stall(track, times, incident, rng):
    row = _first_within(track, incident)
    here, before = places(track)[[row, max(row - 1, 0)]]
    walking = (here - before) / (track[row, TIME] - track[row - 1, TIME]) if row else 0
    braking = rng.uniform(0.3, 1.2)

    def path(seconds):
        return here - walking * braking * np.expm1(-seconds / braking) + _sway(len(seconds), rng)

    return _interrupted(track, row, times, incident.end + rng.uniform(0, 2), path)


def _skirt(track, _, incident, rng):
    offsets = places(track) - incident.centre
    nearest = abs(offsets).argmin()
    way = offsets[min(nearest + 3, len(track) - 1)] - offsets[max(nearest - 3, 0)] + 1e-9
    turned = offsets * abs(way) / way
    wide = incident.radius + rng.uniform(0.2, 1.2)
    step = (wide - abs(turned[nearest].imag)) * (1 if turned[nearest].imag > 0 else -1)
    bump = np.cos(np.pi / 2 * (turned.real / (wide + rng.uniform(2, 5))).clip(-1, 1))
    onset = np.minimum(track[:, TIME] - incident.start, incident.end + 3 - track[:, TIME]).clip(0, 3) / 3
    return rows_of(track[:, TIME], track[0, ID], places(track) + 1j * way / abs(way) * step * bump * onset)


_SCRIPTS = {"dispersal": _flee, "gathering": _gather, "stall": _stall, "avoidance": _skirt}


def _runners(rows, times, incident, rng, people=None):
    """Newcomers, by default four to eight, run through the centre, against the stream of the last minute."""
    near = abs(places(rows) - incident.centre) < 5
    recent = rows[near & (rows[:, TIME] > incident.start - 60) & (rows[:, TIME] <= incident.start)]
    against = -np.exp(1j * np.angle(sum(np.diff(places(track)).sum() for track in tracks_of(recent))))
    during = times[(times >= incident.start) & (times <= incident.end)]
    pace = 2 * incident.radius / incident.duration
    for runner in range(people or rng.integers(4, 9)):
        along = (during - incident.start) * pace * rng.uniform(0.92, 1.08) - incident.radius
        path = incident.centre + against * (along + complex(*rng.uniform(-1.5, 1.5, 2)))
        yield rows_of(during, rows[:, ID].max() + 1 + runner, path + _sway(len(during), rng))


def _sway(count, rng):
    return rng.normal(0, 0.06, count) + 1j * rng.normal(0, 0.06, count)


def scattered(rows, *, first, every, rng):
    """Incidents of every kind and of drawn sizes, each where enough people come by to make it one."""
    sizes = {  # s, m of radius, and the fewest people
        "dispersal": ((3, 7), (4, 10), 8),
        "gathering": ((20, 45), (5, 9), 20),
        "counterflow": ((6, 8), (9, 11), 10),
        "stall": ((18, 40), (3, 6), 15),
        "avoidance": ((30, 50), (2, 4), 20),
    }
    low, high = np.quantile(rows[:, X:], [0.1, 0.9], axis=0)
    for index, start in enumerate(np.arange(first, rows[:, TIME].max() - every / 2, every)):
        kind = KINDS[index % len(KINDS)]
        durations, radii, fewest = sizes[kind]
        duration, radius = rng.uniform(*durations), rng.uniform(*radii)
        span = 1 if kind in ("dispersal", "counterflow") else duration
        present = rows[(rows[:, TIME] >= start) & (rows[:, TIME] <= start + span)]
        for centre in rng.uniform(low, high, (200, 2)) @ [1, 1j]:
            if len(np.unique(present[abs(places(present) - centre) < radius, ID])) >= fewest:
                yield Incident(kind, start, duration, centre, radius)
                break
