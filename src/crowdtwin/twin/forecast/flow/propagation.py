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
from crowdtwin.sim.jit import at, i64, inlined, kernel, subroutine
from crowdtwin.twin.forecast.flow.network import AGES, NONE, OUTSIDE

# All chosen.
_MAX_LINKS_A_STEP = 12  # that one person can pass
_SETTLED = 0.001  # people a stage: fewer than this who could move again within a step do so in the next
_PATIENCE = 60.0  # s of extra waiting at which people change to the queue of a door that stands in
_NOBODY = 1e-9
_NEGLIGIBLE = 1e-6  # of an inflow
UNLIMITED = 1e12  # people, in place of infinity, which the kernels must not see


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


class Totals(NamedTuple):
    """In people, with time as the first axis."""

    counts: Numbers  # [time, region]
    cut_off: Numbers
    passed: Numbers  # [time, link], so far
    queued: Numbers


class _State(NamedTuple):
    due: Numbers  # [stage, step]
    people: Numbers  # [stage]
    ready: Numbers  # to make a move
    waiting: Numbers  # to be released
    inflow: Numbers  # in this step
    queue: Numbers  # [move]
    capacity: Numbers  # [link]: what is left in this step
    served: Numbers  # first the people who want to pass, then the share of them who may
    space: Numbers  # [region]
    offered: Numbers  # likewise for those who want to enter


def propagate(graph: Graph, inputs: Inputs) -> Totals:
    """Run all the steps. `graph` and `inputs` are not changed."""
    stages, steps = graph.due.shape
    regions, links = len(graph.storage), len(inputs.capacity)
    totals = Totals(*np.zeros((2, steps + 1, regions)), *np.zeros((2, steps + 1, links)))
    state = _State(
        due=graph.due.copy(),
        people=graph.present.copy(),
        ready=np.zeros(stages),
        waiting=np.zeros(stages),
        inflow=np.zeros(stages),
        queue=np.zeros(len(graph.link)),
        capacity=np.zeros(links),
        served=np.zeros(links),
        space=np.zeros(regions),
        offered=np.zeros(regions),
    )
    _run(graph, inputs, _live_stages(graph, inputs), state, totals)
    return totals


@kernel
def _run(graph: Graph, inputs: Inputs, live: Indices, state: _State, totals: Totals) -> None:
    _record(graph, live, state, inputs.is_cut_off[0], totals, i64(0))
    settled = _SETTLED * len(live)
    for step in range(state.due.shape[1]):
        period = inputs.period[step]
        for link in range(len(state.capacity)):
            state.capacity[link] = inputs.capacity[link]
            totals.passed[step + 1, link] = totals.passed[step, link]
        for row in range(len(inputs.controlled)):
            state.capacity[inputs.controlled[row]] = inputs.limit[row, step]
        if step and period != inputs.period[step - 1]:
            _leave_closed_queues(graph, inputs.is_usable[period], state)
        _get_ready(graph, inputs, live, step, state)
        _change_queues(graph, live, inputs.is_usable[period], totals.queued[step], state)
        for _ in range(_MAX_LINKS_A_STEP):
            if _transfer(graph, live, inputs.share[period], state, totals.passed[step + 1]) < settled:
                break
        for stage in live:
            entered = state.inflow[stage]
            if entered > 0:
                later = state.due[stage, step + 1 : step + graph.longest_stay[stage]]
                stay = graph.stay[stage, 1:]
                for age in range(len(later)):
                    later[at(age)] += entered * stay[at(age)]
                state.inflow[stage] = 0
        _record(graph, live, state, inputs.is_cut_off[period], totals, step + 1)


@subroutine
def _get_ready(graph: Graph, inputs: Inputs, live: Indices, step: int, state: _State) -> None:
    """Take in the step's arrivals, and make ready those whose stay ends or who are released."""
    due, people, ready, waiting, inflow = state.due, state.people, state.ready, state.waiting, state.inflow
    for row in range(len(inputs.sources)):
        stage = inputs.sources[row]
        state.space[graph.region[stage]] -= inputs.arrivals[row, step]
        people[stage] += inputs.arrivals[row, step]
        inflow[stage] += inputs.arrivals[row, step]
        at_once = ready if graph.held_row[stage] == NONE else waiting
        at_once[stage] += inputs.arrivals[row, step] * graph.stay[stage, 0]
    for stage in live:
        if graph.held_row[stage] == NONE:
            ready[stage] += due[stage, step]
        else:
            waiting[stage] += due[stage, step]
            released = waiting[stage] * inputs.release[graph.held_row[stage], step]
            waiting[stage] -= released
            ready[stage] += released


@subroutine
def _transfer(graph: Graph, live: Indices, share: Numbers, state: _State, passed: Numbers) -> float:
    """Queue those who are ready and pass each link once. Returns how many could move again at once."""
    people, ready, waiting, inflow, queue = (
        state.people,
        state.ready,
        state.waiting,
        state.inflow,
        state.queue,
    )
    capacity, served, space, offered = state.capacity, state.served, state.space, state.offered
    first_move, links, next_stage, region = graph.first_move, graph.link, graph.next_stage, graph.region
    _clear(served)
    _clear(offered)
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
    _ration(offered, space)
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
                space[region[target]] -= moved
                inflow[target] += moved
                at_once = moved * graph.stay[target, 0]
                if graph.held_row[target] == NONE:
                    ready[target] += at_once
                    again += at_once
                else:
                    waiting[target] += at_once
            queue[move] -= moved
            people[stage] -= moved
            space[region[stage]] += moved
            capacity[link] = max(capacity[link] - moved, 0.0)
            passed[link] += moved
    return again


@inlined
def _clear(values: Numbers) -> None:
    for index in range(len(values)):
        values[index] = 0


@inlined
def _ration(wanted: Numbers, available: Numbers) -> None:
    """Replace what is `wanted` by the share of it that can be had."""
    for index in range(len(wanted)):
        most = max(available[index], 0.0)
        wanted[index] = most / wanted[index] if wanted[index] > most else 1.0


def _live_stages(graph: Graph, inputs: Inputs) -> Indices:
    """The stages that anyone can get to. Most detours are never taken, and then cost nothing."""
    is_live = graph.present > 0
    is_live[inputs.sources[inputs.arrivals.any(axis=1)]] = True
    is_taken = (inputs.share.any(axis=0) | (graph.group != NONE)) & (graph.next_stage != OUTSIDE)
    _spread(graph.first_move, graph.next_stage, is_taken, is_live)
    return np.flatnonzero(is_live)


@kernel
def _spread(first_move: Indices, next_stage: Indices, is_taken: Mask, is_live: Mask) -> None:
    changed = True
    while changed:
        changed = False
        for stage in range(len(is_live)):
            for move in range(first_move[stage], first_move[stage + 1] if is_live[stage] else 0):
                if is_taken[move] and not is_live[next_stage[move]]:
                    is_live[next_stage[move]] = changed = True


@subroutine
def _leave_closed_queues(graph: Graph, usable: Mask, state: _State) -> None:
    """When doors have changed, those who queue where it leads nowhere choose again."""
    ready, queue = state.ready, state.queue
    for stage in range(len(ready)):
        for move in range(graph.first_move[stage], graph.first_move[stage + 1]):
            if not usable[move]:
                ready[stage] += queue[move]
                queue[move] = 0


@subroutine
def _change_queues(graph: Graph, live: Indices, usable: Mask, queued: Numbers, state: _State) -> None:
    """People who face a much longer wait than at a door that stands in go there, until the two are alike."""
    capacity, queue, wait = state.capacity, state.queue, state.served
    for link in range(len(wait)):
        wait[link] = (queued[link] + _NOBODY) / (capacity[link] + _NOBODY**2) * graph.step
    for stage in live:
        first, end = graph.first_move[stage], graph.first_move[stage + 1]
        for move in range(first, end):
            link = graph.link[move]
            if queue[move] <= _NOBODY or graph.group[move] == NONE or wait[link] <= _PATIENCE:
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


@subroutine
def _record(graph: Graph, live: Indices, state: _State, is_cut_off: Mask, totals: Totals, time: int) -> None:
    for stage in live:
        totals.counts[time, graph.region[stage]] += state.people[stage]
        if is_cut_off[stage]:
            totals.cut_off[time, graph.region[stage]] += state.people[stage]
        for move in range(graph.first_move[stage], graph.first_move[stage + 1]):
            totals.queued[time, graph.link[move]] += state.queue[move]
    for region in range(len(state.space)):
        state.space[region] = graph.storage[region] - totals.counts[time, region]


def discretise_stays(
    survival: Numbers, stage: Indices, age: Numbers, people: Numbers, times: Numbers
) -> tuple[Numbers, Indices, Numbers]:
    """`Graph.stay`, `Graph.longest_stay` and `Graph.due`, from the stages' survival and the cohorts.

    An inflow is spread evenly over its step, so the mean stay is kept however long the step is.
    """
    areas = np.pad(
        (np.diff(AGES) * (survival[:, 1:] + survival[:, :-1]) / 2).cumsum(axis=1), ((0, 0), (1, 0))
    )
    below, at_times = _survival_at(survival, np.arange(len(survival))[:, None], times[None])
    integral = areas[:, below[0]] + (survival[:, below[0]] + at_times) / 2 * (times - AGES[below])
    remaining = np.diff(integral) / times[1]  # of an inflow, at the end of each step
    remaining = np.minimum.accumulate(np.where(remaining < _NEGLIGIBLE, 0, remaining.clip(max=1)), axis=1)
    is_steady = np.isnan(age)
    staying = _survival_at(survival, stage[:, None], np.nan_to_num(age)[:, None] + times)[1]
    staying[is_steady] = (areas[:, -1:] - integral)[stage[is_steady]].clip(min=0)
    staying[:, 0] += _NOBODY  # those who have outstayed everyone are ready at once
    due = np.zeros(remaining.shape)
    np.add.at(due, stage, -np.diff(staying) * (people / staying[:, 0])[:, None])
    return -np.diff(remaining, prepend=1), np.count_nonzero(remaining, axis=1) + 1, due.clip(min=0)


def _survival_at(survival: Numbers, stage: Indices, age: Numbers) -> tuple[Indices, Numbers]:
    """The index of the last of AGES up to each age, and the survival there by linear interpolation."""
    below = (AGES.searchsorted(age, side="right") - 1).clip(max=len(AGES) - 2)
    share = ((age - AGES[below]) / np.diff(AGES)[below]).clip(max=1)
    return below, (1 - share) * survival[stage, below] + share * survival[stage, below + 1]
