"""`crowdtwin what-if`"""

import json
import uuid
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from crowdtwin.twin.cli.common import CaOption, TrustedNetworkOption, refusing
from crowdtwin.twin.studies.formatting import format_duration

Doors = list[str] | None


def what_if(
    close: Annotated[
        Doors, typer.Option(metavar="DOOR", help="Close a door, stairs or an escalator.")
    ] = None,
    opened: Annotated[Doors, typer.Option("--open", metavar="DOOR", help="Open one that is closed.")] = None,
    surge: Annotated[Doors, typer.Option(metavar="DOOR=PEOPLE", help="More arrivals by a door.")] = None,
    over: Annotated[float, typer.Option(help="Seconds over which a surge comes.")] = 60.0,
    evacuate: Annotated[bool, typer.Option("--evacuate", help="Everyone leaves.")] = False,
    hold: Annotated[
        Doors, typer.Option(metavar="DOOR[:WAY]", help="Let nobody in, or `out`, or `both`.")
    ] = None,
    meter: Annotated[Doors, typer.Option(metavar="DOOR[:WAY]=N", help="Let N a minute through.")] = None,
    one_way: Annotated[Doors, typer.Option(metavar="DOOR=WAY", help="Keep only `in` or `out` open.")] = None,
    desks: Annotated[Doors, typer.Option(metavar="SERVICE=N", help="Staff N desks in all.")] = None,
    divert: Annotated[
        Doors, typer.Option(metavar="DOOR=SHARE[:TO]", help="Send arrivals to another door, or away.")
    ] = None,
    after: Annotated[float, typer.Option(help="Seconds until measures and surges start.")] = 0.0,
    length: Annotated[float | None, typer.Option("--for", help="Seconds for which measures last.")] = None,
    late: Annotated[Doors, typer.Option(metavar="ENTRY=SECONDS", help="Delay a schedule entry.")] = None,
    cancel: Annotated[Doors, typer.Option(metavar="ENTRY", help="Cancel a schedule entry.")] = None,
    horizons: Annotated[str | None, typer.Option(metavar="A,B,...", help="Seconds ahead.")] = None,
    url: Annotated[str, typer.Option(help="The running service.")] = "http://127.0.0.1:8000",
    site: Annotated[str | None, typer.Option(help="The site's name, if the service has several.")] = None,
    ca: CaOption = None,
    trusted_network: TrustedNetworkOption = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole reply as JSON.")] = False,
) -> None:
    """Ask a running twin what would follow from a change, beside what it expects anyway."""
    from crowdtwin.twin.service.http.client import post
    from crowdtwin.twin.site.settings.service import LinkSettings, TlsSettings

    measures = [*_measures(hold or [], meter or [], one_way or [], desks or [], divert or [])]
    if not (close or opened or surge or evacuate or measures or late or cancel):
        raise typer.BadParameter("give at least one edit, such as --close, --meter, --surge or --evacuate")
    if both := set(close or ()) & set(opened or ()):
        raise typer.BadParameter(f"{min(both)!r} is both closed and opened")
    timing = {"after": after} | ({} if length is None else {"seconds": length})
    doors = dict.fromkeys(close or (), "closed") | dict.fromkeys(opened or (), "open")
    if after or length is not None:
        measures += [{"kind": "hold", "at": door, "direction": "both"} for door in close or ()]
        measures += [{"kind": "open", "at": door} for door in opened or ()]
        doors = {}
    request = {
        "id": uuid.uuid4().hex,
        "doors": doors,
        "measures": [measure | timing for measure in measures],
        "late": dict(_pair(text, "--late", "ENTRY=SECONDS") for text in late or ()),
        "cancelled": cancel or [],
        "surges": [_surge(text) | {"seconds": over, "after": after} for text in surge or ()],
        "evacuate": evacuate,
        "horizons": horizons.split(",") if horizons else [],
    }
    link = LinkSettings(tls=TlsSettings(ca=ca) if ca else None, trusted_network=trusted_network)
    with refusing():
        try:
            reply = post(url, "/api/what-if", request, site=site, link=link)
        except KeyboardInterrupt:
            post(url, "/api/what-if/cancel", {"id": request["id"]}, site=site, link=link)
            raise
    if as_json:
        typer.echo(reply.decode())
    else:
        _print_comparison(reply)


def _measures(
    hold: list[str], meter: list[str], one_way: list[str], desks: list[str], divert: list[str]
) -> Iterator[dict[str, object]]:
    """The service checks the values, and names any that is wrong."""
    for text in hold:
        yield {"kind": "hold", **_way(text)}
    for place, rate in (_pair(text, "--meter", "DOOR=N") for text in meter):
        yield {"kind": "meter", **_way(place), "per_minute": rate}
    for door, way in (_pair(text, "--one-way", "DOOR=WAY") for text in one_way):
        yield {"kind": "one_way", "at": door, "direction": way}
    for service, staffed in (_pair(text, "--desks", "SERVICE=N") for text in desks):
        yield {"kind": "desks", "at": service, "desks": staffed}
    for door, value in (_pair(text, "--divert", "DOOR=SHARE") for text in divert):
        share, _, to = value.partition(":")
        yield {"kind": "divert", "at": door, "share": share, "to": to or None}


def _way(text: str) -> dict[str, str]:
    door, _, way = text.rpartition(":")
    return {"at": door, "direction": way} if door and way in ("in", "out", "both") else {"at": text}


def _pair(text: str, option: str, form: str) -> tuple[str, str]:
    name, _, value = text.rpartition("=")
    if not (name and value):
        raise typer.BadParameter(f"{text!r} is not {form}", param_hint=option)
    return name, value


def _surge(text: str) -> dict[str, object]:
    door, _, people = text.rpartition("=")
    if not door or not people.isdecimal():
        raise typer.BadParameter(f"{text!r} is not DOOR=PEOPLE, such as main=200", param_hint="--surge")
    return {"door": door, "people": int(people)}


def _print_comparison(reply: bytes) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    outcomes = json.loads(reply)
    unchanged = outcomes["unchanged"]
    changed = outcomes["changed"]
    table = Table("", "Ahead", "As it is", "What if", caption="Inferred, with 80% bands.", box=None)

    def add(label: str, key: str, before: dict[str, Any], after: dict[str, Any], unit: str = "") -> None:
        ahead = format_duration(before["horizon"]) if "horizon" in before else ""
        table.add_row(Text(label), ahead, _figure(before, key, unit), _figure(after, key, unit))

    pairs = zip(unchanged["occupancy"], changed["occupancy"], strict=True)
    last_zone = None
    for before, after in sorted(pairs, key=lambda pair: pair[0]["zone"]):
        add("" if before["zone"] == last_zone else before["zone"], "count", before, after)
        last_zone = before["zone"]
    table.add_row()
    add("Peak density", "density", unchanged["peak_density"][-1], changed["peak_density"][-1], " /m²")
    add("Time to clear", "seconds", unchanged["time_to_clear"], changed["time_to_clear"], " s")
    console = Console(highlight=False)
    console.print(table)
    last = [row for row in changed["occupancy"] if row["horizon"] == changed["occupancy"][-1]["horizon"]]
    if places := [f"{row['cut_off']:.0f} in {row['zone']}" for row in last if round(row["cut_off"] or 0)]:
        console.print(Text(f"No way out for {', '.join(places)}."))


def _figure(row: dict[str, Any], key: str, unit: str) -> str:
    if row[key] is None:
        return "later, or unknown" if key == "seconds" else "unknown"
    digits = 1 if key == "density" else 0
    value, low, high = (
        "?" if row[name] is None else f"{row[name]:.{digits}f}" for name in (key, "low", "high")
    )
    return f"{value}{unit} ({low}–{high})"
