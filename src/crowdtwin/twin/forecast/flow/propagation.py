"""The flow model's time stepping, on plain arrays.

People are a fluid. With S the survival of a stage's stay and u its inflow, those ready to move on are the
convolution  r(t) = ∫ u(t - a) (-dS(a)).  They join the queues of the stage's moves by the split shares.
In each step a link passes the least of what is queued for it, its capacity, and the space left in the
region beyond, as in the link transmission model (Yperman 2007). Moves share a link in proportion to their
queues. Every transfer takes from one place what it gives to another, so people are conserved.

Arrays by region have one more row for OUTSIDE, and arrays by link one more for NONE: both are index -1.
"""

from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.sim.jit import routine
from crowdtwin.twin.forecast.flow.network import AGES, NONE, OUTSIDE

# All chosen.
_MAX_LINKS_A_STEP = 12  # that one person can pass
_SETTLED = 0.02  # people: fewer than this who could move again within a step do so in the next
_PATIENCE = 60.0  # s of extra waiting at which people change to the queue of a door that stands in
_NOBODY = 1e-9


# By stage: the people, those ready to move, those held, and this step's inflow. By move: the queue.
_State = tuple[Numbers, Numbers, Numbers, Numbers, Numbers]


class Graph(NamedTuple):
    """What is the same in every run."""

    step: float  # s
    storage: Numbers  # [region]
    region: Indices  # [stage]
    held_row: Indices  # [stage]: its row of `Inputs.release`, or NONE
    stay: Numbers  # [stage, steps]: the share of an inflow that is ready so many steps later
    longest_stay: Indices  # [stage]: steps after which that share is 0
    present: Numbers  # [stage]
    due: Numbers  # [stage, step]: when the people present are ready
    first_move: Indices
    link: Indices  # [move]
    next_stage: Indices
    group: Indices


class Inputs(NamedTuple):
    """What controls and the ensemble's members change."""

    sources: Indices  # stages
    arrivals: Numbers  # [source, step]
    release: Numbers  # [held stage, step]: the share of those waiting who may go
    capacity: Numbers  # [link]: people a step
    controlled: Indices  # links
    limit: Numbers  # [controlled link, step]: in place of its capacity
    period: Indices  # [step]: the row of the next three
    share: Numbers  # [period, move]
    is_usable: Mask  # [period, move]
    is_cut_off: Mask  # [period, stage]


@routine
def propagate(graph: Graph, inputs: Inputs) -> tuple[Numbers, Numbers, Numbers, Numbers]:
    """People in each region, cut off in each, through each link so far, and queued for each: [time, ...]."""
    stages, steps = graph.due.shape
    regions = len(graph.storage)
    links = len(inputs.capacity)
    counts, cut_off = np.zeros((steps + 1, regions)), np.zeros((steps + 1, regions))
    passed, queued = np.zeros((steps + 1, links)), np.zeros((steps + 1, links))
    due, people = graph.due.copy(), graph.present.copy()
    ready, waiting, inflow = np.zeros(stages), np.zeros(stages), np.zeros(stages)
    queue = np.zeros(len(graph.link))
    state = people, ready, waiting, inflow, queue
    live = _live_stages(graph, inputs)
    scratch = np.zeros(links), np.zeros(regions)
    _tally(graph, live, people, inputs.is_cut_off[inputs.period[0]], counts[0], cut_off[0])
    for step in range(steps):
        period = inputs.period[step]
        share, usable = inputs.share[period], inputs.is_usable[period]
        capacity = inputs.capacity.copy()
        capacity[inputs.controlled] = inputs.limit[:, step]
        if step and period != inputs.period[step - 1]:
            _leave_closed_queues(graph, usable, queue, ready)
        count = counts[step + 1]
        _get_ready(graph, inputs, live, step, due, state, count)
        if queued[step].max() > 1:
            _change_queues(graph, live, usable, capacity, queued[step], queue)
        passed[step + 1] = passed[step]
        for _ in range(_MAX_LINKS_A_STEP):
            if _transfer(graph, live, share, state, count, capacity, passed[step + 1], scratch) < _SETTLED:
                break
        for stage in live:
            if inflow[stage] > 0:
                later = due[stage, step + 1 : step + graph.longest_stay[stage]]
                stay, entered = graph.stay[stage, 1:], inflow[stage]
                for age in range(len(later)):
                    later[age] += entered * stay[age]
                inflow[stage] = 0
            for move in range(graph.first_move[stage], graph.first_move[stage + 1]):
                queued[step + 1, graph.link[move]] += queue[move]
        _tally(graph, live, people, inputs.is_cut_off[period], count, cut_off[step + 1])
    return counts, cut_off, passed, queued


@routine
def _get_ready(
    graph: Graph, inputs: Inputs, live: Indices, step: int, due: Numbers, state: _State, count: Numbers
) -> None:
    """Take in the step's arrivals, and make ready those whose stay ends or who are released."""
    people, ready, waiting, inflow, _ = state
    for row, stage in enumerate(inputs.sources):
        people[stage] += inputs.arrivals[row, step]
        inflow[stage] += inputs.arrivals[row, step]
        at_once = ready if graph.held_row[stage] == NONE else waiting
        at_once[stage] += inputs.arrivals[row, step] * graph.stay[stage, 0]
    for stage in live:
        count[graph.region[stage]] += people[stage]
        if graph.held_row[stage] == NONE:
            ready[stage] += due[stage, step]
        else:
            waiting[stage] += due[stage, step]
            released = waiting[stage] * inputs.release[graph.held_row[stage], step]
            waiting[stage] -= released
            ready[stage] += released


@routine
def _transfer(
    graph: Graph,
    live: Indices,
    share: Numbers,
    state: _State,
    count: Numbers,
    capacity: Numbers,
    passed: Numbers,
    scratch: tuple[Numbers, Numbers],
) -> float:
    """Queue those who are ready and pass each link once. Returns how many could move again at once."""
    people, ready, waiting, inflow, queue = state
    served, offered = scratch  # first the people who want to, then the share of them who may
    first_move, links, next_stage, region = graph.first_move, graph.link, graph.next_stage, graph.region
    served[:] = 0
    offered[:] = 0
    for stage in live:
        joining = ready[stage]
        ready[stage] = 0
        for move in range(first_move[stage], first_move[stage + 1]):
            queue[move] += joining * share[move]
            served[links[move]] += queue[move]
    _ration(served, capacity)
    for stage in live:
        for move in range(first_move[stage], first_move[stage + 1]):
            target = next_stage[move]
            if queue[move] > _NOBODY and target != OUTSIDE and region[target] != region[stage]:
                offered[region[target]] += queue[move] * served[links[move]]
    _ration(offered, graph.storage - count)
    again = 0.0
    for stage in live:
        for move in range(first_move[stage], first_move[stage + 1]):
            if queue[move] <= _NOBODY:
                continue
            link, target = links[move], next_stage[move]
            moved = queue[move] * served[link]
            if target != OUTSIDE:
                if region[target] != region[stage] and offered[region[target]] < 1:
                    moved *= offered[region[target]]
                    again += moved  # they may make space for more by passing through
                people[target] += moved
                count[region[target]] += moved
                inflow[target] += moved
                at_once = moved * graph.stay[target, 0]
                if graph.held_row[target] == NONE:
                    ready[target] += at_once
                    again += at_once
                else:
                    waiting[target] += at_once
            queue[move] -= moved
            people[stage] -= moved
            count[region[stage]] -= moved
            capacity[link] = max(capacity[link] - moved, 0.0)
            passed[link] += moved
    return again


@routine
def _ration(wanted: Numbers, available: Numbers) -> None:
    """Replace what is `wanted` by the share of it that can be had."""
    for index in range(len(wanted)):
        most = max(available[index], 0.0)
        wanted[index] = most / wanted[index] if wanted[index] > most else 1.0


@routine
def _live_stages(graph: Graph, inputs: Inputs) -> Indices:
    """The stages that anyone can get to. Most detours are never taken, and then cost nothing."""
    is_live = graph.present > 0
    is_live[inputs.sources[inputs.arrivals.sum(axis=1) > 0]] = True
    is_taken = (inputs.share.sum(axis=0) > 0) | (graph.group != NONE)
    frontier = list(np.flatnonzero(is_live))
    while frontier:
        stage = frontier.pop()
        for move in range(graph.first_move[stage], graph.first_move[stage + 1]):
            target = graph.next_stage[move]
            if is_taken[move] and target != OUTSIDE and not is_live[target]:
                is_live[target] = True
                frontier.append(target)
    return np.flatnonzero(is_live)


@routine
def _leave_closed_queues(graph: Graph, usable: Mask, queue: Numbers, ready: Numbers) -> None:
    """When doors have changed, those who queue where it leads nowhere choose again."""
    for stage in range(len(ready)):
        for move in range(graph.first_move[stage], graph.first_move[stage + 1]):
            if not usable[move]:
                ready[stage] += queue[move]
                queue[move] = 0


@routine
def _change_queues(
    graph: Graph, live: Indices, usable: Mask, capacity: Numbers, queued: Numbers, queue: Numbers
) -> None:
    """People who face a much longer wait than at a door that stands in go there, until the two are alike."""
    wait = np.where(capacity > 0, queued / capacity * graph.step, np.inf)
    for stage in live:
        first, end = graph.first_move[stage], graph.first_move[stage + 1]
        for move in range(first, end):
            link = graph.link[move]
            if graph.group[move] == NONE or queue[move] <= _NOBODY or wait[link] <= _PATIENCE:
                continue
            best = move
            for other in range(first, end):
                stands_in = usable[other] and graph.group[other] == graph.group[move]
                if stands_in and wait[graph.link[other]] < wait[graph.link[best]]:
                    best = other
            if wait[graph.link[best]] + _PATIENCE < wait[link]:
                excess = 1 - (wait[graph.link[best]] + _PATIENCE) / wait[link]
                changing = queue[move] * excess / (1 + capacity[link] / capacity[graph.link[best]])
                queue[move] -= changing
                queue[best] += changing


@routine
def _tally(
    graph: Graph, live: Indices, people: Numbers, is_cut_off: Mask, count: Numbers, cut_off: Numbers
) -> None:
    count[:] = 0
    for stage in live:
        count[graph.region[stage]] += people[stage]
        if is_cut_off[stage]:
            cut_off[graph.region[stage]] += people[stage]


@routine
def discretise_stays(
    survival: Numbers, stage: Indices, age: Numbers, people: Numbers, step: float, steps: int
) -> tuple[Numbers, Indices, Numbers]:
    """`Graph.stay`, `Graph.longest_stay` and `Graph.due`, from the stages' survival and the cohorts.

    An inflow is spread evenly over its step, so the mean stay is kept however long the step is.
    """
    times = np.arange(steps + 1) * step
    below = np.minimum(np.searchsorted(AGES, times, side="right") - 1, len(AGES) - 2)
    stay, due = np.zeros((len(survival), steps)), np.zeros((len(survival), steps))
    longest = np.ones(len(survival), np.intp)
    mean = np.zeros(len(survival))
    remaining = np.zeros((len(survival), steps))  # of an inflow, at the end of each step
    for row, curve in enumerate(survival):
        areas = np.append(0.0, np.cumsum((curve[1:] + curve[:-1]) / 2 * np.diff(AGES)))
        integral = areas[below] + (curve[below] + np.interp(times, AGES, curve)) / 2 * (times - AGES[below])
        mean[row] = areas[-1]
        left = 1.0
        for later in range(steps):
            remaining[row, later] = min((integral[later + 1] - integral[later]) / step, left)
            longest[row] = later + 1
            if remaining[row, later] < 1e-6:
                stay[row, later] = left
                break
            stay[row, later] = left - remaining[row, later]
            left = remaining[row, later]
    for cohort, row in enumerate(stage):
        if np.isnan(age[cohort]):
            staying = mean[row] - np.append(0.0, np.cumsum(remaining[row]) * step)
        else:
            staying = np.interp(age[cohort] + times, AGES, survival[row])
        if staying[0] > _NOBODY:
            due[row] -= people[cohort] * np.diff(np.maximum(staying, 0.0)) / staying[0]
        else:
            due[row, 0] += people[cohort]
    return stay, longest, due
