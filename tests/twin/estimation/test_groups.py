"""Who walks with whom, on made-up walks whose answer is known."""

import numpy as np
import pytest
from support.sites import hall, write_site

from crowdtwin.twin.estimation.groups import GroupGraph
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.studies.replay.batch import ReplayOptions, replay_recordings

ALONE = -1


def labels_after(place, velocity_at, seconds, *, rate=2.5, noise=0.07):
    """The labels at each frame. `velocity_at` gives everyone's at a time."""
    graph, rng, key, labels = GroupGraph(), np.random.default_rng(0), np.arange(len(place)), []
    place = np.array(place, complex)
    for time in np.arange(0, seconds, 1 / rate):
        velocity = velocity_at(time) + np.zeros(len(key), complex)
        place = place + velocity / rate
        error = rng.normal(0, noise, (len(key), 2)).view(complex)[:, 0]
        graph.update(round(time * 1e6), key, place, velocity + error)
        labels.append(graph.labels(key))
    return np.array(labels)


def block(columns, rows, spacing=0.8):
    return spacing * (np.arange(columns)[:, None] + 1j * np.arange(rows)).ravel()


@pytest.mark.parametrize("rate", [1, 2.5, 25])
@pytest.mark.parametrize("speed", [0.7, 1.3, 2.2])
def test_a_pair_and_a_family_are_found_and_someone_who_overtakes_is_not(rate, speed):
    place = [0, 0.7j, 10j, 10.7j, 11.4j, -2 - 0.8j]
    speeds = speed * np.array([1, 1, 1, 1, 1, 1.5])
    labels = labels_after(place, lambda _: speeds, 8, rate=rate)
    assert labels[-1].tolist() == [0, 0, 2, 2, 2, ALONE]
    assert (labels[:, 5] == ALONE).all()


def test_a_tour_is_one_group_and_stays_one_while_it_stands():
    labels = labels_after(block(6, 5), lambda time: 1.0 * (time < 10), 120)
    assert (labels[20:] == 0).all()


def test_companions_who_part_are_no_longer_a_group():
    labels = labels_after([0, 0.7j], lambda time: np.array([1.3, 1.3 if time < 8 else 1.3j]), 14)
    assert labels[19].tolist() == [0, 0]
    assert labels[-1].tolist() == [ALONE, ALONE]


@pytest.mark.parametrize("place", [block(50, 4), block(40, 1)], ids=["stream", "moving queue"])
def test_a_dense_stream_or_a_queue_is_no_group(place):
    assert (labels_after(place, lambda _: 0.9, 30) != ALONE).mean() < 0.02


@pytest.mark.parametrize("then", [0, 3.0], ids=["stop", "flee"])
def test_strangers_who_stop_or_flee_together_do_not_become_a_group(then):
    headings = np.exp(2j * np.pi * np.random.default_rng(1).random(20))
    start = block(5, 4) - 1.3 * 4 * headings  # so that they meet after 4 s
    labels = labels_after(start, lambda time: 1.3 * headings if time < 4 else then, 25)
    assert (labels[10:] != ALONE).sum(axis=1).max() <= max(2, (labels[9] != ALONE).sum())


@pytest.mark.parametrize(("speed", "label"), [(1.7, 1), (2.2, ALONE), (3.0, ALONE)])
def test_people_who_come_into_view_at_a_run_are_no_group(speed, label):
    graph = GroupGraph()
    place = np.append(50j, block(4, 3) - 60 * speed)
    velocity = np.append(1.3, np.full(12, speed + 0j))
    for second in range(70):
        key = np.arange(1 if second < 60 else 13)
        graph.update(second * 10**6, key, (place + velocity * second)[key], velocity[key])
    assert (graph.labels(key)[1:] == label).all()


def test_someone_out_of_sight_keeps_their_group_and_someone_gone_loses_it():
    graph, key, place = GroupGraph(), np.array([3, 5, 8]), np.array([0, 0.7j, 1.4j])
    for second in range(6):
        graph.update(second * 10**6, key, place + 1.3 * second, np.full(3, 1.3 + 0j))
    graph.update(7 * 10**6, key[1:], np.array([9, 30j]), np.array([1.3 + 0j, np.nan]))
    assert graph.labels(key).tolist() == [ALONE, 5, 5]


def test_a_replay_writes_those_who_walk_with_others(tmp_path):
    lanes = {"ann": 5, "ben": 5.7, "cy": 15}
    rows = [f"{t},{name},{2 + 1.3 * t},{y}" for t in np.arange(21) / 2 for name, y in lanes.items()]
    (tmp_path / "tracks.csv").write_text("\n".join(["time,id,x,y", *rows]))
    site = load_site(write_site(tmp_path, hall()))
    options = ReplayOptions(every=5, forecast=False, groups=True)
    replay_recordings(site, [tmp_path / "tracks.csv"], tmp_path / "out", options)
    header, *written = (line.split(",") for line in (tmp_path / "out/groups.csv").read_text().split())
    assert header == ["time", "id", "group"]
    assert [(float(time), name) for time, name, _ in written] == [
        (5, "ann"),
        (5, "ben"),
        (10, "ann"),
        (10, "ben"),
    ]
    assert len({group for *_, group in written}) == 1
