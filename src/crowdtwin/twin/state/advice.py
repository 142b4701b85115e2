"""The advice that a capacity alert carries. Its JSON is part of the alert's."""

from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from crowdtwin.base.records import stored
from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.state.measures import ControlMeasure

Time = TypeVar("Time")


@stored(
    id="id",
    zone="zone",
    text="text",
    measures="measures",
    lifts="lifts",
    peak="peak",
    peak_without="peak_without",
    delay="delay",
    is_enough="is_enough",
    checked="checked",
)
@dataclass(frozen=True, kw_only=True)
class AdviceOption(Generic[Time]):
    """Measures to take together, and what the twin expects of them."""

    id: str  # the same for as long as the option is
    zone: str
    text: str
    measures: tuple[ControlMeasure[Time], ...]
    lifts: tuple[str, ...] = ()  # the places of an option taken before, whose measures these replace
    peak: int  # people in the zone
    peak_without: int
    delay: int  # s, the mean for those who meet the measures
    is_enough: bool  # to keep the zone within its capacity
    checked: bool = False  # with the agents too


@stored(
    option="option", by="by", time="time", peak="peak", lift_at="lift_at", may_lift="may_lift", text="text"
)
@dataclass(frozen=True, kw_only=True)
class TakenAdvice(Generic[Time]):
    """An option that an operator has taken, and what has happened since."""

    option: AdviceOption[Time]
    by: str
    time: Time
    peak: int | None  # people in the zone since; None while its count has been unknown
    lift_at: Time | None  # from when the measures can be lifted; None once they have ended
    may_lift: bool = False  # that time has come
    text: str


@stored(time="time", message="message", options="options", taken="taken")
@dataclass(frozen=True, kw_only=True)
class Advice(Generic[Time]):
    """Up to three options, the least disruptive first. With none, `message` says why."""

    time: Time
    message: str = ""
    options: tuple[AdviceOption[Time], ...] = ()
    taken: TakenAdvice[Time] | None = None

    @property
    def lines(self) -> list[str]:
        """All of it, as plain sentences."""
        options = [f"{number}. {option.text}" for number, option in enumerate(self.options, 1)]
        return [line for line in (self.taken and self.taken.text, self.message, *options) if line]

    @property
    def gist(self) -> tuple[object, ...]:
        """Differs between two pieces of advice just when an operator should act differently."""
        taken = self.taken and (self.taken.option.id, self.taken.lift_at, self.taken.may_lift)
        return self.message, tuple(option.id for option in self.options), taken


def written_measure(measure: ControlMeasure[int], form: TimeForm) -> ControlMeasure[float | str]:
    return _with_times(measure, form, "start", "end")  # type: ignore[no-any-return]


def written_advice(advice: Advice[int], form: TimeForm) -> Advice[float | str]:
    """The advice as it leaves the twin."""

    def option(one: AdviceOption[Any]) -> AdviceOption[Any]:
        return replace(one, measures=tuple(written_measure(measure, form) for measure in one.measures))

    taken = None
    if advice.taken:
        taken = replace(
            _with_times(advice.taken, form, "time", "lift_at"), option=option(advice.taken.option)
        )
    options = tuple(map(option, advice.options))
    return Advice(time=form(advice.time), message=advice.message, options=options, taken=taken)


def _with_times(record: Any, form: TimeForm, *keys: str) -> Any:
    return replace(record, **{key: form(time) for key in keys if (time := getattr(record, key)) is not None})
