"""The parameters of the motion model, and the presets that name sets of them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

DECISION_INTERVAL = 0.2  # s between two passes of routing and behaviours; chosen
_DECISIONS_PER_REVIEW = 5  # chosen
_LISTS_PER_DECISION = 4  # at least; chosen, so that a walker goes 7 cm at most on one neighbour list

_MIN_STEP = 0.001  # s

# Chosen: the least and the most that can work, and the unit, with what goes wrong outside.
_LIMITS: Mapping[str, tuple[float, float, str, str]] = {
    "step": (
        _MIN_STEP,
        DECISION_INTERVAL,
        "s",
        "positions are too coarse for less, and decisions too often for more",
    ),
    "free_speed": (0.1, 6, "m/s", "nobody on foot goes slower or faster"),
    "radius": (0.1, 0.4, "m", "bodies are neither smaller nor larger"),
    "relaxation": (0.1, 5, "s", "nobody takes up a new speed sooner, or later"),
    "time_gap": (0, 3, "s", "people farther ahead are out of reach"),
    "repulsion_range": (0.01, 1, "m", "people more than 1.6 m apart ignore each other"),
    "wall_range": (0.01, 0.3, "m", "a wall more than 0.7 m away is ignored"),
    "softness": (1, 10, "", "it stretches repulsion_range"),
    "crowd_flow": (0.1, 20, "people/m/s", "a crowd must be able to move"),
    "jam_density": (1, 15, "people/m²", "no crowd jams outside that"),
    "keep_right": (-5, 5, "m/s²", "more would throw people aside"),
    "sway": (0, 0.5, "rad", "more would keep people from their goal"),
    "rear_weight": (0, 1, "", "it is a share"),
    "persistence": (0, 1, "", "it is a share"),
    "wall_view": (0, 1, "", "with more, a wall behind would attract"),
}
_NEVER_NEGATIVE = (0, math.inf, "", "")


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """One force law's values. Forces are per unit of mass, in m/s².

    Defaults with no source are fitted to ten Jülich laboratory runs at gates and in corridors, or chosen.
    """

    step: float = 0.1  # s; shortened if need be, so that every decision falls on a step

    free_speed: float = 1.34  # m/s (Weidmann)
    free_speed_spread: float = 0.26
    radius: float = 0.21  # m
    radius_spread: float = 0.015
    relaxation: float = 0.5  # s to take up the desired velocity

    time_gap: float = 0.78  # s kept to the person ahead; 0 lifts this and the crowd's limit on speed
    sidestep: float = 8.4  # per m: someone y aside of the way counts as sidestep y² farther off
    braking: float = 0.12  # s by which closing in on the person ahead is foreseen
    wariness: float = 0.38  # the share by which the time gap grows among oncoming people
    crowd_flow: float = 2.9  # people/m/s: speed is at most this times the spare floor of each person ahead
    jam_density: float = 5.8  # people/m² ahead at which none is spare
    creep_speed: float = 0.16  # m/s at which a blocked person still presses on
    persistence: float = 1.0  # the share of a push along their way that a walker resists
    sway: float = 0.1  # rad of random turn at each decision, which breaks deadlocks

    repulsion: float = 2.4
    repulsion_range: float = 0.08  # m, as Helbing gives it
    softness: float = 3.5  # stretches that range: a weak, wide force is stable at a long step
    anticipation: float = 0.7  # s ahead that a close pass is foreseen
    rear_weight: float = 0.3  # how much someone behind counts beside someone ahead
    keep_right: float = 1.2  # to the right for each oncoming person; negative keeps left

    yielding: float = 5.0  # per s: the rate at which bodies that overlap are moved apart
    stiffness: float = 0.0  # per s²: the force of contact for each m of overlap
    friction: float = 0.0  # per m and s: likewise against sliding, for each m/s

    wall_repulsion: float = 2.2
    wall_range: float = 0.07  # m
    wall_view: float = 0.4  # λ in the factor 1 + λ cos φ

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            least, most, unit, reason = _LIMITS.get(name, _NEVER_NEGATIVE)
            if not least <= value <= most or math.isinf(value):
                advice = f"{least:g} to {most:g} {unit}".strip() + f", as {reason}" if reason else "0 or more"
                raise ValueError(f"{name} is {value:g}: give {advice}")
        for name in ("free_speed", "radius"):
            if (spread := getattr(self, f"{name}_spread")) > (most := getattr(self, name) / 3):
                raise ValueError(
                    f"{name}_spread is {spread:g}: give at most {most:.2g}, or some would have none"
                )
        object.__setattr__(self, "step", DECISION_INTERVAL / math.ceil(DECISION_INTERVAL / self.step - 1e-6))
        cause, longest = min(self._longest_steps().items(), key=lambda limit: limit[1])
        if self.step > longest * (1 + 1e-9):
            raise ValueError(
                f"a step of {self.step:.3g} s is too long for the {cause}, and people would shake:"
                f" give {longest:.2g} s or less, or soften it"
            )

    @classmethod
    def preset(cls, name: str, **overrides: float) -> Self:
        return cls(**{**preset_values(name), **overrides})

    @property
    def steps_per_decision(self) -> int:
        return round(DECISION_INTERVAL / self.step)

    @property
    def steps_per_list(self) -> int:
        """How long a neighbour list is kept. A new one starts at each decision."""
        steps = self.steps_per_decision
        return next(kept for kept in range(max(steps // _LISTS_PER_DECISION, 1), 0, -1) if steps % kept == 0)

    @property
    def steps_per_review(self) -> int:
        """At a review people check their route, and look for a way round a queue."""
        return _DECISIONS_PER_REVIEW * self.steps_per_decision

    @property
    def falloff(self) -> float:
        """Per m: the repulsion between people falls as exp(-falloff × gap)."""
        return 1 / (self.repulsion_range * self.softness)

    def _longest_steps(self) -> dict[str, float]:
        """A step under 2 / ω is stable. With springs k, ω² is 4k in a row, and 2k between walls."""
        people = self.repulsion * self.falloff + self.stiffness
        walls = self.wall_repulsion * (1 + self.wall_view) / self.wall_range + self.stiffness
        return {
            "stiffness between people": 1 / math.sqrt(people + 1e-9),
            "stiffness of the walls": math.sqrt(2 / (walls + 1e-9)),
            "relaxation": self.relaxation,
            "yielding": 1 / (self.yielding + 1e-9),
        }


PRESETS: Mapping[str, Mapping[str, float]] = {
    "everyday": {},
    "evacuation": {"relaxation": 0.2},
    "hospital": {"repulsion_range": 0.12},
    # Helbing, Farkas and Vicsek (2000), for 80 kg: A 2 kN, B 0.08 m, k 120,000 kg/s², κ 240,000 kg/m/s.
    "helbing": {
        "step": 0.01,
        "radius": 0.3,
        "radius_spread": 0.02,
        "repulsion": 25,
        "softness": 1,
        "stiffness": 1500,
        "friction": 3000,
        "wall_repulsion": 25,
        "wall_range": 0.08,
        "rear_weight": 1,
        **dict.fromkeys(
            ("time_gap", "persistence", "anticipation", "keep_right", "yielding", "wall_view"), 0
        ),
    },
}


def preset_values(name: object) -> Mapping[str, float]:
    if not isinstance(name, str) or name.lower() not in PRESETS:
        raise ValueError(f"there is no preset {name!r}: give one of {', '.join(PRESETS)}")
    return PRESETS[name.lower()]


def check_ranges(settings: object, **limits: tuple[float, float]) -> None:
    """Raise ValueError for a named field, or an item of one, that is outside its (least, most)."""
    for name, (least, most) in limits.items():
        given = getattr(settings, name)
        values = given if isinstance(given, tuple) else (given,)
        for value in values:
            if value is not None and not least <= value <= most:
                raise ValueError(f"{name} is {value:g}: give {least:g} to {most:g}")
        if list(values) != sorted(values):
            raise ValueError(f"{name} is {list(values)}: give the smaller number first")
