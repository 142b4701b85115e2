"""What the words of a heading say, in English, German, French, Spanish and Dutch.

The words are those of counter makers' exports and of cities' open data. They have no accents or capitals.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

from crowdtwin.ingest.dates import folded

Words = tuple[str, ...]
Way = Literal["in", "out"]


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


DATE = _set("date dates datum fecha dag day tag jour dia")
TIME = _set(
    "time times timestamp datetime ts t zeit uhrzeit zeitstempel zeitpunkt horodatage temps tijd tijdstip "
    "epoch unix seconds sec changed updated recorded created measured period interval zeitraum slot"
)
HOUR = _set("hour hours hr stunde heure hora uur")
MINUTE = _set("minute minutes min minuto")
YEAR = _set("year jahr annee ano jaar")
MONTH = _set("month monat mois mes maand")
START = _set("start begin beginning starting from von beginn anfang debut desde inicio van")
END = _set("end ending stop to until bis ende fin hasta tot")
# Words that a heading of times may have besides.
OF_TIME = _set(
    "of at last local utc gmt record sensing measurement sim value stamp m s ms de et du der reported"
)

_WAYS: dict[Way, frozenset[str]] = {
    "in": _set(
        "in ins inbound incoming ingress inflow entries entrances enter enters entered entering arrivals "
        "fw fwd forward ein rein eintritte eingange zutritte entrees entrants entradas binnen"
    ),
    "out": _set(
        "out outs outbound outgoing egress outflow exits exited exiting leave leaves leaving departures "
        "bw bwd backward aus raus austritte ausgange sorties sortants salidas uit"
    ),
}
# These may as well be part of a door's name.
_WEAK_WAYS: dict[Way, frozenset[str]] = {
    "in": _set("entry entrance eingang eintritt einlass entree entrada ingang i"),
    "out": _set("exit left ausgang austritt auslass sortie salida uitgang o"),
}
DIRECTION = _set("direction dir richtung sens sentido richting")

LEVELS = _set(
    "occupancy occupant occupants occupied occupation headcount head present inside attendance belegung "
    "anwesend anwesende fullstand ocupacion bezetting"
)
FLOWS = _set(
    "footfall visitors visitor visits pedestrians pedestrian ped peds traffic passages passersby crossings "
    "volume hourly daily patrons patron customers ridership trail turnstile flow besucher besuche passanten "
    "fussganger fussgaenger fuss frequenz pietons visiteurs frequentation comptage horaire peatones "
    "visitantes bezoekers"
)
TOTALS = _set("cumulative cumul cum accumulated odometer running zahlerstand zaehlerstand kumuliert")
SUM = _set("total totals sum all overall subtotal ytd gesamt insgesamt summe totaal")
# They say that a column counts people, and no more.
COUNT = _set(
    "count counts counted cnt people persons person number num n value values reading state amount qty "
    "anzahl wert personen zahlung zaehlung nombre nb personnes valeur personas cantidad aantal"
)
_FILLERS = COUNT | FLOWS | SUM | TOTALS | _set("of de d der no coming going came went walk directions")
VEHICLES = _set(
    "bike bikes bicycle bicycles cycle cycles cyclist cyclists car cars vehicle vehicles motorbike truck bus "
    "scooter scooters velo velos cyclistes rad fahrrad radfahrer kfz"
)
# A column of numbers with one of these in its heading counts nobody.
_MEASURES = VEHICLES | _set(
    "id index serial code sequence week weekday mdate quarter woche kw semaine lat latitude lon lng "
    "longitude x y z easting northing temp temperature temperatur weather humidity rain precipitation "
    "pressure co2 battery voltage rssi signal capacity kapazitat seats percent percentage pct rate ratio "
    "utilization utilisation avg average dwell duration speed sales revenue conversion transactions status "
    "error quality valid is holiday unnamed m2 sqm size auslastung"
)
_STATISTICS = _set("current max peak mean avg average")
_OF_CALENDAR = DATE | TIME | HOUR | MINUTE | YEAR | MONTH
ADULTS = _set("adult adults erwachsene adultes adultos volwassenen")
CHILDREN = _set("child children kid kids kinder enfants ninos kinderen")
# Beside adults and children, the others are further age groups.
AGES = ADULTS | CHILDREN | _set("infants teen teens teenagers youth senior seniors elderly unknown")
# Some of the people, or a correction or forecast of their number: no door.
_SUBSETS = (
    ADULTS
    | CHILDREN
    | _set(
        "male female men women staff group groups gender age "
        "adj adjusted factored corrected raw unique towards direction richtung type class category mode "
        "forecast predicted expected target budget previous ly"
    )
)

DOOR = _set("door doors gate gates entrance entry doorway portal tur tuer eingang porte entree puerta deur")
ZONE = _set("zone room space area raum bereich salle sala zona ruimte")
PLACE = _set(
    "location site station store shop branch building library venue facility place line channel street "
    "standort ort filiale gebaude zahlstelle zaehlstelle messstelle lieu emplacement batiment magasin "
    "ubicacion locatie"
)
DEVICE = _set("sensor counter device camera cam entity unit scp booth serial zahler zaehler compteur capteur")
NAME = _set("name description label title bezeichnung nom libelle naam")
ID = _set("id code serial number no nr identifiant mac")
# Words in the names of doors or zones, which show what is counted there.
STREETS = _set(
    "street st road rd avenue ave lane bridge path way square walk quay sidewalk crossing strasse brucke weg "
    "platz rue pont boulevard"
)
_WAYS_THROUGH = DOOR | STREETS | _set("exit stairs station terminal park")
PASSED = _WAYS_THROUGH | FLOWS
OCCUPIED = LEVELS | ZONE | _set("hall floor lab office lounge gym saal horsaal")

_PLACES = DOOR | ZONE | PLACE | DEVICE | NAME
# As the whole heading over numbers, these are a place that is counted rather than a column of ids.
_COUNTED_PLACES = _set("library building street shop venue entrance entry eingang entree portal")
_INTERIORS = OCCUPIED | _set("building store shop library venue station museum queue")
_SUMMED = (
    SUM | _PLACES | _set("shops branches entrances zones rooms areas locations sites stores sensors counters")
)
_DETAILS = _set("type status state model url link lien photo address coordinates geo latitude longitude")

_KNOWN = frozenset().union(*_WAYS.values(), *_WEAK_WAYS.values(), _FILLERS, _MEASURES, LEVELS, _PLACES) | (
    _OF_CALENDAR | START | END | OF_TIME | DIRECTION
)
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_GRAND = re.compile(r"grand[ _]?(?=total)", re.IGNORECASE)
_MAX_HEADING = 200  # characters that are looked at; chosen


class Directed(NamedTuple):
    """A heading that names a direction."""

    way: Way
    door: str  # what else it says, as written; empty if that is only that people are counted
    is_weak: bool


@lru_cache(2**14)
def words_of(heading: str) -> Words:
    """`InCount`, `in_count` and `incount` are all `in` and `count`."""
    return tuple(part for word in _written_words(_GRAND.sub("", heading)) for part in _split(folded(word)))


def says(heading: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(words_of(heading))


def is_about_time(heading: str) -> bool:
    """`Record date` is, and `Dwell time` is not."""
    words = set(words_of(heading)) - OF_TIME
    return bool(words) and words <= _OF_CALENDAR | START | END


def mentions_time(heading: str) -> bool:
    return says(heading, _OF_CALENDAR) or is_about_time(heading)


def counts_nobody(heading: str) -> bool:
    """Whether a column of numbers is an id, a part of the date or a measure of something else."""
    if "%" in heading:
        return True
    if says(heading, _MEASURES - _STATISTICS if says(heading, LEVELS) else _MEASURES):
        return says(heading, ID | _DETAILS) or not says(heading, _WAYS_THROUGH)
    is_counted = says(heading, PASSED | LEVELS | _set("count counts people total")) or direction_of(heading)
    return is_about_time(heading) or (says(heading, _OF_CALENDAR) and not is_counted) or not heading


def is_subset(heading: str) -> bool:
    """`Adults` are some of the people, and `Staff entrance` is a door."""
    return says(heading, _SUBSETS) and not says(heading, DOOR | ZONE)


def is_sum(name: str) -> bool:
    """`Total` and `All entrances` are, and `All Saints Road` is not."""
    return says(name, SUM) and set(words_of(name)) <= _SUMMED


def without(heading: str, vocabulary: frozenset[str]) -> str:
    """Its other words, as written."""
    return " ".join(word for word in _written_words(heading) if folded(word) not in vocabulary)


def says_inside(heading: str) -> bool:
    """Whether its `in` tells where people are, as in `Visitors in the building`."""
    telling = [word for word in words_of(heading) if word not in _FILLERS]
    return telling[:1] == ["in"] and says(heading, _INTERIORS) and not says(heading, DOOR)


def names_a_place(heading: str) -> bool:
    """`Sensor ID` does, so its numbers count nobody, and `Sensor 3` does not."""
    words = set(words_of(heading))
    if words <= _COUNTED_PLACES:
        return False
    return not words.isdisjoint(_PLACES | {"floor"}) and words <= _PLACES | ID | _set("fk de du floor")


def may_name_a_place(heading: str) -> bool:
    """For a column of text. `C/A` is the control area of New York's turnstiles."""
    is_other = says(heading, _DETAILS | _OF_CALENDAR | {"weekday"})
    return (says(heading, _PLACES) and not is_other) or heading == "C/A"


def is_plain_count(heading: str) -> bool:
    """Whether it names a count of people, and no particular place."""
    words = words_of(heading)
    return set(words) <= _FILLERS | LEVELS | _STATISTICS | DOOR | ZONE and says(heading, _FILLERS | LEVELS)


def direction_of(heading: str) -> Directed | None:
    """The direction at the start or end of a heading, as in `Main door IN` or `Pedestrians going out`."""
    telling = [word for word in words_of(heading) if word not in _FILLERS]
    for ways in (_WAYS, _WEAK_WAYS):
        for word in (*telling[-1:], *telling[:1]):
            for way, spellings in ways.items():
                if word in spellings:
                    rest = _without(heading, word, is_last=word == telling[-1]) if len(telling) > 1 else ""
                    return Directed(way, rest, ways is _WEAK_WAYS or says_inside(heading))
    return None


def share_that_says(names: Iterable[str], vocabulary: frozenset[str]) -> float:
    said = [says(name, vocabulary) for name in names]
    return sum(said) / max(len(said), 1)


def _written_words(heading: str) -> list[str]:
    return re.findall(r"[^\W_]+", _CAMEL_CASE.sub(" ", heading[:_MAX_HEADING]))


def _split(word: str) -> Words:
    if word not in _KNOWN:
        for at in range(2, len(word) - 1):
            if word[:at] in _KNOWN and word[at:] in _KNOWN:
                return word[:at], word[at:]
    return (word,)


def _without(heading: str, direction: str, *, is_last: bool) -> str:
    """A heading less its direction, and the words next to that which only say that people are counted."""
    words = _written_words(heading)
    marked = [at for at, word in enumerate(words) if direction in _split(folded(word))]
    first = last = marked[-1 if is_last else 0]
    while first > 0 and set(words_of(words[first - 1])) <= _FILLERS:
        first -= 1
    while last + 1 < len(words) and set(words_of(words[last + 1])) <= _FILLERS:
        last += 1
    pattern = r"[\W_]*".join(map(re.escape, words[first : last + 1]))
    found = list(re.finditer(rf"[(\[]?{pattern}[)\]]?", heading))[-1 if is_last else 0]
    return (heading[: found.start()] if is_last else heading[found.end() :]).strip(" _-–:.,/|")
