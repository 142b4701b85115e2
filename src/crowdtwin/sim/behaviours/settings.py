"""The `behaviours` section of a site file. Its defaults and limits are chosen, not fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from crowdtwin.sim.behaviours.states import State, StateSettings
from crowdtwin.sim.settings import check_ranges

MAX_STAY = 86_400  # s
CELL_SIZES = (0.01, 100)  # m


@dataclass(frozen=True, kw_only=True)
class StepSettings:
    """One thing to do, at a service point or in a zone. Of several places, the quickest is taken."""

    serve: str | tuple[str, ...] = ()
    walk: str | tuple[str, ...] = ()
    wait: str | tuple[str, ...] = ()
    browse: str | tuple[str, ...] = ()
    seconds: float | None = None  # the mean stay, for `wait` and `browse`
    spread: float = 0.3  # the stay's standard deviation over its mean

    def __post_init__(self) -> None:
        check_ranges(self, seconds=(0, MAX_STAY), spread=(0, 3))
        if sum(map(bool, (self.serve, self.walk, self.wait, self.browse))) != 1:
            raise ValueError("a step takes exactly one of serve, walk, wait and browse")
        if bool(self.wait or self.browse) != (self.seconds is not None):
            raise ValueError("give `seconds` for a step that waits or browses, and for no other")

    @property
    def places(self) -> tuple[str, ...]:
        named = self.serve or self.walk or self.wait or self.browse
        return (named,) if isinstance(named, str) else named


@dataclass(frozen=True, kw_only=True)
class JourneySettings:
    """What people do between appearing and making for their door."""

    id: str
    steps: tuple[StepSettings, ...]
    share: float = 1.0  # of those whom it fits
    entrances: tuple[str, ...] = ()  # it fits only people who appear at these doors
    exits: tuple[str, ...] = ()  # and who are bound for these

    def __post_init__(self) -> None:
        check_ranges(self, share=(0, 1))


@dataclass(frozen=True, kw_only=True)
class EvacuationSettings:
    reaction: tuple[float, float] | None = None  # s from the alarm to setting out, drawn evenly

    def __post_init__(self) -> None:
        check_ranges(self, reaction=(0, 3600))

    @property
    def reaction_range(self) -> tuple[float, float]:
        """Where the reaction is not known, one simulation has none. A forecast draws its own."""
        return self.reaction or (0.0, 0.0)


@dataclass(frozen=True, kw_only=True)
class GroupSettings:
    ties: str | None = None  # a table of `a,b,weight`, between people's ids
    least_weight: float = 0.2  # a weaker tie makes no group
    spacing: tuple[float, float] = (1.0, 2.0)  # m kept across the strongest tie, and across the weakest
    pace: float = 0.8  # share of the members' mean free speed
    reconsider: tuple[float, float] = (15.0, 30.0)  # s between two choices of a meeting point

    def __post_init__(self) -> None:
        check_ranges(self, least_weight=(0, 1), spacing=(0.5, 5), pace=(0.1, 1.5), reconsider=(1, 600))


@dataclass(frozen=True, kw_only=True)
class HerdingSettings:
    strength: float = 0.4  # the most that the crowd's direction counts against one's own
    half_at: float = 4.0  # people in view at whom it has half that strength
    reach: float = 4.0  # m

    def __post_init__(self) -> None:
        check_ranges(self, strength=(0, 0.9), half_at=(0.1, 100), reach=(1, 8))


@dataclass(frozen=True, kw_only=True)
class MapSettings:
    """A grid in a file: XML, a table or an image."""

    file: str
    cell_size: float | None = None  # m; 0.2 unless the file gives it
    origin: tuple[float, float] = (0.0, 0.0)  # the lower left corner of cell 0, 0
    storey: str | None = None

    def __post_init__(self) -> None:
        check_ranges(self, cell_size=CELL_SIZES)


@dataclass(frozen=True, kw_only=True)
class TerrainSettings:
    maps: tuple[MapSettings, ...] = ()  # of friction


@dataclass(frozen=True, kw_only=True)
class LightingSettings:
    maps: tuple[MapSettings, ...] = ()  # of brightness
    dark_slowdown: float = 0.15  # share of speed lost at a brightness of 0

    def __post_init__(self) -> None:
        check_ranges(self, dark_slowdown=(0, 0.9))


@dataclass(frozen=True, kw_only=True)
class AttractionSettings:
    maps: tuple[MapSettings, ...] = ()  # of salience
    least_salience: float = 0.2  # a map's background
    reach: float = 8.0  # m from which a sight is noticed, unless it gives its own
    dwell: float = 20.0  # s spent at a sight of salience 1, likewise
    slowdown: float = 0.3  # share of speed lost at full attention
    pull: float = 0.4  # the chance each second, at full attention, of turning aside

    def __post_init__(self) -> None:
        check_ranges(self, least_salience=(0.01, 1), reach=(1, 30), dwell=(0, MAX_STAY))
        check_ranges(self, slowdown=(0, 0.9), pull=(0, 1))


@dataclass(frozen=True, kw_only=True)
class AutomatonSettings:
    static_weight: float = 10.0  # k_S, for each cell's width gained towards an exit
    dynamic_weight: float = 0.3  # k_D, for a well-trodden cell
    trace_life: float = 3.0  # s in which a trace fades by a factor e
    time_gap: float = 0.6  # s before a cell that was left can be entered

    def __post_init__(self) -> None:
        check_ranges(
            self, static_weight=(1, 30), dynamic_weight=(0, 10), trace_life=(0.2, 600), time_gap=(0, 5)
        )


@dataclass(frozen=True, kw_only=True)
class BehaviourSettings:
    """A behaviour that is neither set here nor drawn on the plan is off."""

    states: Mapping[State, StateSettings] = field(default_factory=dict)
    journeys: tuple[JourneySettings, ...] = ()
    groups: GroupSettings | None = None
    herding: HerdingSettings | None = None
    terrain: TerrainSettings = TerrainSettings()
    lighting: LightingSettings = LightingSettings()
    attraction: AttractionSettings = AttractionSettings()
    evacuation: EvacuationSettings = EvacuationSettings()
    automaton: AutomatonSettings = AutomatonSettings()

    def __post_init__(self) -> None:
        ids = [journey.id for journey in self.journeys]
        if len(set(ids)) < len(ids):
            raise ValueError(f"two journeys have the id {max(ids, key=ids.count)!r}")
