"""Each person's state machine: the transitions that time, arrival and an alarm bring, and their motion.

Service points and attractors put people into states themselves; this module takes them out again.
"""

from dataclasses import dataclass

from crowdtwin.base.arrays import Floats, Records
from crowdtwin.sim.behaviour import portable
from crowdtwin.sim.behaviours.journeys import Journeys, JourneyStage, quickest_option, start_journey
from crowdtwin.sim.behaviours.minds import (
    PAUSE_STREAM,
    REACTION_STREAM,
    SPOT_STREAM,
    STAY_STREAM,
    AgentState,
    DecisionClock,
    Gait,
    SiteBehaviour,
    agent_states,
    distance_to,
    duration,
    has_turn,
    is_walking,
    sees,
    set_activity,
    time_to_walk,
    waits_at_goals,
)
from crowdtwin.sim.behaviours.states import Activity
from crowdtwin.sim.crowd import ANY_EXIT, ARRIVED, NO_GOAL, UNDECIDED, Crowd, Person, set_desired_velocity
from crowdtwin.sim.jit import FAR, ZERO, f32, scalar
from crowdtwin.sim.processor import each
from crowdtwin.sim.random import mix, uniform
from crowdtwin.sim.routes import Routes

# Chosen.
_LEEWAY = f32(0.4)  # m from a spot in a zone
_BRAKING = f32(0.8)  # s: the speed towards a spot is the distance left over this
_SPOT_TRIES = 4
_PAUSE = f32(10)  # s: the longest that a browser stands before moving on
_WALK_TIMEOUT = f32(2)  # times the free walk to a spot, after which someone stays where they are
_RECONSIDER = 3  # s between two choices among a stage's places


@dataclass(frozen=True)
class StateMachine(SiteBehaviour):
    journeys: Journeys
    gaits: Records  # by Activity
    reaction: tuple[float, float] | None = None  # s; with it, the alarm is sounding

    def prepare(self, crowd: Crowd) -> None:
        agent_states(crowd)
        waits_at_goals(crowd, len(self.journeys.first_spots) - 1)

    @portable
    def choose_goals(self, crowd: Crowd) -> None:
        agents = crowd.states["agents"]
        clock = self.clock(crowd)
        if self.reaction is None:
            crowd.each(_update_state, self.world.routes, self.journeys, agents, crowd.states["waits"], clock)
        else:
            crowd.each(_sound_alarm, agents, clock, (f32(self.reaction[0]), f32(self.reaction[1])))

    @portable
    def adjust_motion(self, crowd: Crowd) -> None:
        crowd.each(_move, self.world.routes.walls, self.gaits, crowd.states["agents"], self.clock(crowd))


@each
def _sound_alarm(
    people: Records,
    member: int,
    slot: int,
    agents: Records,
    clock: DecisionClock,
    reaction: tuple[float, float],
) -> None:
    if is_walking(people[member, slot], clock):
        react_to_alarm(people[member, slot], agents[member, slot], clock, reaction)


@scalar
def react_to_alarm(
    person: Person, agent: AgentState, clock: DecisionClock, reaction: tuple[float, float]
) -> None:
    """Leave any routine state, and set out once the reaction time is over."""
    if agent.activity < Activity.REACT:
        delay = reaction[0] + (reaction[1] - reaction[0]) * uniform(person.seed, 0, REACTION_STREAM)
        set_activity(agent, Activity.REACT, clock.now + delay + agent.hesitation, person.x, person.y, FAR)
        agent.has_begun = 1
        agent.stage = agent.end_stage
        person.goal = ANY_EXIT
        person.waypoint = UNDECIDED
    if clock.now >= agent.until:
        agent.activity = Activity.EVACUATE
        agent.until = FAR


@each
def _update_state(
    people: Records,
    member: int,
    slot: int,
    routes: Routes,
    table: Journeys,
    agents: Records,
    waits: Floats,
    clock: DecisionClock,
) -> None:
    person: Person = people[member, slot]
    agent: AgentState = agents[member, slot]
    if not is_walking(person, clock):
        return
    must_choose = _change_state(routes.walls, table, person, agent, clock)
    if agent.activity != Activity.WALK:
        return
    if agent.stage == agent.end_stage:
        if must_choose:
            person.goal = agent.destination
            person.waypoint = UNDECIDED
        agent.destination = person.goal
    elif must_choose or has_turn(clock, slot, _RECONSIDER):
        goal = quickest_option(table, routes, waits[member], person, table.stages[agent.stage])
        if must_choose or goal != person.goal:
            person.goal = goal
            person.waypoint = UNDECIDED


@scalar
def _change_state(
    walls: Records, table: Journeys, person: Person, agent: AgentState, clock: DecisionClock
) -> bool:
    """Make the transition that is due. Returns whether the person needs a new goal."""
    if not agent.has_begun:
        agent.has_begun = 1
        agent.destination = person.goal
        start_journey(table, person, agent)
        if agent.delay > ZERO:
            sets_out = person.appears * clock.step_length + agent.delay
            set_activity(agent, Activity.WAIT, sets_out, person.x, person.y, FAR)
            agent.is_detour = 1
        return agent.stage < agent.end_stage
    if agent.activity == Activity.WALK and agent.stage < agent.end_stage and person.waypoint == ARRIVED:
        stage: JourneyStage = table.stages[agent.stage]
        if stage.activity == Activity.WALK:
            agent.until = clock.now
        elif stage.activity != Activity.QUEUE:
            stay = duration(stage.seconds, stage.spread, person.seed, clock.step, STAY_STREAM)
            set_activity(agent, stage.activity, clock.now + stay, person.x, person.y, _LEEWAY)
            _pick_spot(walls, table, person, agent, clock)
    if clock.now >= agent.until:
        if agent.activity == Activity.REACT:  # the alarm has been called off
            agent.destination = person.goal
        elif not agent.is_detour:
            agent.stage += 1
        agent.activity = Activity.WALK
        agent.until = FAR
        agent.is_detour = 0
        return True
    if agent.activity == Activity.BROWSE and clock.now >= agent.moves_on_at:
        _pick_spot(walls, table, person, agent, clock)
    elif agent.activity == Activity.WAIT and clock.now >= agent.moves_on_at:
        set_activity(agent, Activity.WAIT, agent.until, person.x, person.y, _LEEWAY)
    return False


@scalar
def _pick_spot(
    walls: Records, table: Journeys, person: Person, agent: AgentState, clock: DecisionClock
) -> None:
    """Anywhere in sight in the zone that is the person's goal, so that they do not block its edge."""
    first = table.first_spots[person.goal]
    count = table.first_spots[person.goal + 1] - first
    for attempt in range(_SPOT_TRIES):
        spot = first + mix(mix(mix(person.seed, SPOT_STREAM), clock.step), attempt) % count
        x, y = table.spots[spot, 0], table.spots[spot, 1]
        if sees(walls, person, x, y):
            agent.spot_x, agent.spot_y = x, y
            break
    walk = _WALK_TIMEOUT * time_to_walk(person, distance_to(person, agent.spot_x, agent.spot_y))
    agent.moves_on_at = clock.now + walk + _PAUSE * uniform(person.seed, clock.step, PAUSE_STREAM)


@each
def _move(
    people: Records,
    member: int,
    slot: int,
    walls: Records,
    gaits: Records,
    agents: Records,
    clock: DecisionClock,
) -> None:
    person: Person = people[member, slot]
    agent: AgentState = agents[member, slot]
    if not is_walking(person, clock):
        return
    gait: Gait = gaits[agent.activity]
    if agent.gait != agent.activity:
        agent.gait = agent.activity
        person.relaxation = gait.relaxation
    if person.goal == NO_GOAL:
        return
    if agent.activity == Activity.WALK or agent.activity == Activity.EVACUATE:
        person.desired_speed *= gait.speed
    else:
        approach(walls, person, agent.spot_x, agent.spot_y, agent.leeway, person.free_speed * gait.speed)


@scalar
def approach(walls: Records, person: Person, x: float, y: float, leeway: float, speed: float) -> None:
    """Walk up to a spot and stand there. While it is out of sight, keep to the route."""
    left = distance_to(person, x, y) - leeway
    if left <= ZERO:
        person.desired_speed = ZERO
    elif sees(walls, person, x, y):
        set_desired_velocity(person, x - person.x, y - person.y)
        person.desired_speed = min(speed, left / _BRAKING)
    else:
        person.desired_speed = min(speed, person.desired_speed)
