"""How finely people out of sight are simulated."""

from dataclasses import dataclass

from crowdtwin.twin.settings.forecast import Detail

_LARGE_CROWD, _SMALL_CROWD = 600, 400  # people on the site, between which the level stays as it is


@dataclass(frozen=True)
class Level:
    selves: int  # for each person
    is_coarse: bool  # the longest stable step, and doors judged by their bearing and not by the way to them


FULL, LOW = Level(selves=24, is_coarse=False), Level(selves=6, is_coarse=True)


def level_for(detail: Detail, people: int, present: Level) -> Level:
    """In a large crowd, what few selves get wrong of each person evens out within a zone."""
    if detail != "auto":
        return FULL if detail == "full" else LOW
    return LOW if people > _LARGE_CROWD else FULL if people < _SMALL_CROWD else present
