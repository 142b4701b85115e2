"""Each person's state machine: the transitions that time, arrival and an alarm bring, and their motion.

Service points and sights put people into states of their own accord; this brings them back out.
"""

from dataclasses import dataclass

from crowdtwin.sim.behaviour import portable
from crowdtwin.sim.behaviours.base import Situated
from crowdtwin.sim.behaviours.journeys import Journeys, Stage, quickest_option, start_journey
from crowdtwin.sim.behaviours.minds import (
    PAUSE_STREAM,
    REACTION_STREAM,
    SPOT_STREAM,
    STAY_STREAM,
    Clock,
    Gait,
    Mind,
    distance_to,
    duration,
    has_turn,
    is_walking,
    minds_of,
    sees,
    take_up,
    time_to_walk,
    waits_at_goals,
)
from crowdtwin.sim.behaviours.states import Activity
from crowdtwin.sim.chance import mix, uniform
from crowdtwin.sim.crowd import ANY_EXIT, ARRIVED, NO_GOAL, UNDECIDED, Crowd, Person, set_desired_velocity
from crowdtwin.sim.jit import FAR, ZERO, Floats, Records, f32, scalar
from crowdtwin.sim.processor import each
from crowdtwin.sim.routes import Routes

_LEEWAY = f32(0.4)  # m from a spot in a zone
_BRAKING = f32(0.8)  # s: the speed towards a spot is the distance left over this
_SPOT_TRIES = 4
_PAUSE = f32(10)  # s: the longest that a browser stands before moving on
_DAWDLING = f32(2)  # times the free walk to a spot, after which someone stays where they are
_RECONSIDER = 3  # s between two choices among a stage's places


@dataclass(frozen=True)
class StateMachine(Situated):
    journeys: Journeys
    gaits: Records  # by Activity
    reaction: tuple[float, float] | None = None  # s; with it, the alarm is sounding

    def prepare(self, crowd: Crowd) -> None:
        minds_of(crowd)
        waits_at_goals(crowd, len(self.journeys.first_spots) - 1)

    @portable
    def choose_goals(self, crowd: Crowd) -> None:
        minds, clock = crowd.states["minds"], self.clock(crowd)
        if self.reaction is None:
            crowd.each(_go_about, self.world.routes, self.journeys, minds, crowd.states["waits"], clock)
        else:
            crowd.each(_sound_alarm, minds, clock, (f32(self.reaction[0]), f32(self.reaction[1])))

    @portable
    def adjust_motion(self, crowd: Crowd) -> None:
        crowd.each(_move, self.world.routes.walls, self.gaits, crowd.states["minds"], self.clock(crowd))


@each
def _sound_alarm(
    people: Records, member: int, slot: int, minds: Records, clock: Clock, reaction: tuple[float, float]
) -> None:
    if is_walking(people[member, slot], clock):
        heed_alarm(people[member, slot], minds[member, slot], clock, reaction)


@scalar
def heed_alarm(person: Person, mind: Mind, clock: Clock, reaction: tuple[float, float]) -> None:
    """Leave any routine state, and set out once the reaction time is over."""
    if mind.activity < Activity.REACT:
        delay = reaction[0] + (reaction[1] - reaction[0]) * uniform(person.seed, 0, REACTION_STREAM)
        take_up(mind, Activity.REACT, clock.now + delay, person.x, person.y, FAR)
        mind.has_begun, mind.stage = 1, mind.end_stage
        person.goal, person.waypoint = ANY_EXIT, UNDECIDED
    if clock.now >= mind.until:
        mind.activity, mind.until = Activity.EVACUATE, FAR


@each
def _go_about(
    people: Records,
    member: int,
    slot: int,
    routes: Routes,
    table: Journeys,
    minds: Records,
    waits: Floats,
    clock: Clock,
) -> None:
    person: Person = people[member, slot]
    mind: Mind = minds[member, slot]
    if not is_walking(person, clock):
        return
    must_choose = _change_state(routes.walls, table, person, mind, clock)
    if mind.activity != Activity.WALK:
        return
    if mind.stage == mind.end_stage:
        if must_choose:
            person.goal, person.waypoint = mind.destination, UNDECIDED
        mind.destination = person.goal
    elif must_choose or has_turn(clock, slot, _RECONSIDER):
        goal = quickest_option(table, routes, waits[member], person, table.stages[mind.stage])
        if must_choose or goal != person.goal:
            person.goal, person.waypoint = goal, UNDECIDED


@scalar
def _change_state(walls: Records, table: Journeys, person: Person, mind: Mind, clock: Clock) -> bool:
    """Make the transition that is due. Returns whether the person needs a new goal."""
    if not mind.has_begun:
        mind.has_begun, mind.destination = 1, person.goal
        start_journey(table, person, mind)
        if mind.delay > ZERO:
            sets_out = person.appears * clock.step_length + mind.delay
            take_up(mind, Activity.WAIT, sets_out, person.x, person.y, FAR)
            mind.is_detour = 1
        return mind.stage < mind.end_stage
    if mind.activity == Activity.WALK and mind.stage < mind.end_stage and person.waypoint == ARRIVED:
        stage: Stage = table.stages[mind.stage]
        if stage.activity == Activity.WALK:
            mind.until = clock.now
        elif stage.activity != Activity.QUEUE:
            stay = duration(stage.seconds, stage.spread, person.seed, clock.step, STAY_STREAM)
            take_up(mind, stage.activity, clock.now + stay, person.x, person.y, _LEEWAY)
            _pick_spot(walls, table, person, mind, clock)
    if clock.now >= mind.until:
        if mind.activity == Activity.REACT:  # the alarm has been called off
            mind.destination = person.goal
        elif not mind.is_detour:
            mind.stage += 1
        mind.activity, mind.until, mind.is_detour = Activity.WALK, FAR, 0
        return True
    if mind.activity == Activity.BROWSE and clock.now >= mind.moves_on_at:
        _pick_spot(walls, table, person, mind, clock)
    elif mind.activity == Activity.WAIT and clock.now >= mind.moves_on_at:
        take_up(mind, Activity.WAIT, mind.until, person.x, person.y, _LEEWAY)
    return False


@scalar
def _pick_spot(walls: Records, table: Journeys, person: Person, mind: Mind, clock: Clock) -> None:
    """Anywhere in sight in the zone that is the person's goal, so that they do not block its edge."""
    first = table.first_spots[person.goal]
    count = table.first_spots[person.goal + 1] - first
    for attempt in range(_SPOT_TRIES):
        spot = first + mix(mix(mix(person.seed, SPOT_STREAM), clock.step), attempt) % count
        x, y = table.spots[spot, 0], table.spots[spot, 1]
        if sees(walls, person, x, y):
            mind.spot_x, mind.spot_y = x, y
            break
    walk = _DAWDLING * time_to_walk(person, distance_to(person, mind.spot_x, mind.spot_y))
    mind.moves_on_at = clock.now + walk + _PAUSE * uniform(person.seed, clock.step, PAUSE_STREAM)


@each
def _move(
    people: Records, member: int, slot: int, walls: Records, gaits: Records, minds: Records, clock: Clock
) -> None:
    person: Person = people[member, slot]
    mind: Mind = minds[member, slot]
    if not is_walking(person, clock):
        return
    gait: Gait = gaits[mind.activity]
    if mind.gait != mind.activity:
        mind.gait, person.relaxation = mind.activity, gait.relaxation
    if person.goal == NO_GOAL:
        return
    if mind.activity == Activity.WALK or mind.activity == Activity.EVACUATE:
        person.desired_speed *= gait.speed
    else:
        approach(walls, person, mind.spot_x, mind.spot_y, mind.leeway, person.free_speed * gait.speed)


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
