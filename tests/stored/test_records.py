"""Stored records are keyed by declared names, and `records.txt` pins them all.

Renaming a class or an attribute leaves that file as it is. If it has to change, so has the format: add a
migration step, and then write the file anew with `python tests/stored/test_records.py`.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, get_origin

import msgspec
import pytest
from msgspec import inspect

from crowdtwin import *  # noqa: F403 - imports every module that stores something
from crowdtwin.base.records import from_json, stored, stored_classes, stored_keys, stored_tags, to_json
from crowdtwin.ingest.observations import Observation
from crowdtwin.twin.state.migrations.upgrade import FORMAT_VERSION
from crowdtwin.twin.state.schema import OPTIONAL_KEYS, REQUIRED_KEYS
from crowdtwin.twin.state.situation import Action

PINNED = Path(__file__).with_name("records.txt")


def described(info):
    """A type as it is stored, with no Python name in it."""
    match info:
        case inspect.DataclassType():
            return f"{{{' '.join(sorted(stored_keys(info.cls).values())[:3])} ...}}"
        case inspect.StructType():
            return f"{{{', '.join(f'{one.encode_name}: {described(one.type)}' for one in info.fields)}}}"
        case inspect.EnumType():
            return " | ".join(sorted(repr(member.value) for member in info.cls))
        case inspect.LiteralType():
            return " | ".join(sorted(map(repr, info.values)))
        case inspect.UnionType():
            return " | ".join(sorted(map(described, info.types)))
        case inspect.DictType():
            return f"map[{described(info.key_type)}: {described(info.value_type)}]"
        case inspect.CollectionType():
            return f"list[{described(info.item_type)}]"
        case inspect.TupleType():
            return f"[{', '.join(map(described, info.item_types))}]"
        case inspect.NamedTupleType():
            return f"[{', '.join(described(one.type) for one in info.fields)}]"
        case inspect.CustomType():
            return (get_origin(info.cls) or info.cls).__name__
    return type(info).__name__.removesuffix("Type").lower()


def is_ours(kind):
    return kind.__module__.startswith("crowdtwin.")


def schema():
    blocks = []
    for kind in filter(is_ours, stored_classes()):
        keys = stored_keys(kind)
        lines = sorted(f"  {keys[one.name]}: {described(one.type)}" for one in inspect.type_info(kind).fields)
        blocks.append("\n".join([f"record {stored_tags().get(kind, '')}".strip(), *lines]))
    for name, keys in REQUIRED_KEYS.items():
        optional = [f"{key} (optional)" for key in OPTIONAL_KEYS.get(name, ())]
        blocks.append("\n  ".join([f"section {name}", *sorted([*keys, *optional])]))
    return "\n".join([f"format {FORMAT_VERSION}", *sorted(blocks)]) + "\n"


def test_the_format_is_as_pinned():
    assert schema() == PINNED.read_text()


def leaves(kind):
    children = list(filter(is_ours, kind.__subclasses__()))
    return [leaf for child in children for leaf in leaves(child)] or [kind]


def test_every_input_has_a_tag_of_its_own():
    tags = [stored_tags()[kind] for kind in (*leaves(Observation), *leaves(Action))]
    assert len(set(tags)) == len(tags)


@stored(renamed="old", spare="spare")
@dataclass
class Inner:
    renamed: int
    spare: str = ""


class Pair(NamedTuple):
    inner: Inner
    number: int


@stored(parts="parts", maybe="maybe")
@dataclass
class Outer:
    parts: dict[int, list[tuple[Pair, Inner]]]
    maybe: Inner | None


def test_a_renamed_attribute_keeps_its_key_at_any_depth():
    value = Outer({7: [(Pair(Inner(1), 2), Inner(3))]}, Inner(4))
    one, three, four = ({"old": number, "spare": ""} for number in (1, 3, 4))
    assert msgspec.json.decode(to_json(value)) == {"parts": {"7": [[[one, 2], three]]}, "maybe": four}
    assert from_json(to_json(value), Outer) == value


@pytest.mark.parametrize(
    ("inner", "cause"),
    [({"old": 1}, "lacks the key 'spare'"), ({"old": 1, "spare": "", "new": 2}, "unknown key 'new'")],
)
def test_a_missing_or_unknown_key_is_an_error_even_with_a_default(inner, cause):
    with pytest.raises(ValueError, match=cause):
        from_json(msgspec.json.encode({"parts": {}, "maybe": inner}), Outer)


def test_a_class_or_field_without_declared_keys_cannot_be_stored():
    @dataclass
    class Wider(Inner):
        more: int = 0

    with pytest.raises(TypeError, match="declare its keys"):
        to_json([Wider(1)])
    with pytest.raises(ValueError, match="lacks the key 'more'"):
        stored()(Wider)


if __name__ == "__main__":
    PINNED.write_text(schema())
