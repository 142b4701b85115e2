"""Change values in a YAML file, and keep its comments, order and spelling."""

import io
import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

_FIRST_ITEM = re.compile(r"^[^\s#].*:.*\n( *)- ", re.MULTILINE)
_FIRST_NESTED_KEY = re.compile(r"^[^\s#-].*:.*\n( +)[^\s-]", re.MULTILINE)
_BARE_WORD = re.compile(r"\w([\w .-]*\w)?")
_DIGITS = 6  # after the point: enough for a fraction of an image; chosen


class _AsTyped(VersionedResolver):
    """Leaves every value as its text, so that `010`, `True` and `~` are written back as they were."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        is_word = kind is ScalarNode and value not in ("", "<<")
        return super().resolve(kind, value, (False, False) if is_word else implicit)


class YamlText:
    """Edit `tree` through `put`, and take the result from `content`.

    ruamel.yaml hangs a line of comment on the value above it, and drops it with that value. Such lines
    are therefore held aside, and put back above the line that they stood above.
    """

    def __init__(self, content: bytes) -> None:
        text = content.decode("utf-8-sig")
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._lines: list[str] = []
        self._above: list[list[str]] = [[]]  # each line, and the end
        for line in re.sub("\r\n?", "\n", text).removesuffix("\n").split("\n"):
            if line.lstrip()[:1] in ("", "#") or line.rstrip() in ("---", "..."):
                self._above[-1].append(line)
            else:
                self._lines.append(line)
                self._above.append([])
        bare = "\n".join(self._lines) + "\n"
        self._yaml = _round_trip(bare)
        self.tree: CommentedMap = self._yaml.load(bare)

    def content(self) -> bytes:
        self._yaml.dump(self.tree, text := io.StringIO())
        lines = self._with_comments(text.getvalue().removesuffix("\n").split("\n"))
        return "".join(line + self._newline for line in lines).encode()

    def _with_comments(self, new: list[str]) -> Iterator[str]:
        old_words, new_words = (["".join(line.split()) for line in lines] for lines in (self._lines, new))
        for change, *span in SequenceMatcher(None, old_words, new_words).get_opcodes():
            old_rows = range(span[0], span[1])
            new_lines = new[span[2] : span[3]]
            for offset in range(max(len(old_rows), len(new_lines))):
                if offset < len(old_rows):
                    yield from self._above[old_rows[offset]]
                if offset < len(new_lines):
                    line = new_lines[offset]
                    yield _spaced_as(self._lines[old_rows[offset]], line) if change == "equal" else line
        yield from self._above[-1]


def _spaced_as(old: str, new: str) -> str:
    """The line as the user aligned it, if no more than that has changed."""
    flat_old, flat_new = (re.sub(r"(?<=[,:{\[]) +| +(?=[}\]#]|$)", "", line) for line in (old, new))
    return old if flat_old == flat_new else new


def _round_trip(text: str) -> YAML:
    item = _FIRST_ITEM.search(text)
    nested = _FIRST_NESTED_KEY.search(text)
    offset = len(item[1]) if item else 2
    round_trip = YAML()
    round_trip.Resolver = _AsTyped
    round_trip.preserve_quotes = True
    round_trip.width = 2**20
    round_trip.indent(mapping=len(nested[1]) if nested else 2, sequence=offset + 2, offset=offset)
    return round_trip


def put(section: CommentedMap, key: str, value: object) -> None:
    """Set a key, or remove it for None."""
    if value is None:
        section.pop(key, None)
    else:
        section[key] = node(value)


def node(value: object, *, on_one_line: bool = True) -> Any:
    """A value as part of the tree. Only a list of lists or mappings takes several lines."""
    made: CommentedMap | CommentedSeq
    if isinstance(value, Mapping):
        made = CommentedMap({node(key): node(part) for key, part in value.items() if part is not None})
    elif isinstance(value, list | tuple):
        made = CommentedSeq(map(node, value))
        on_one_line &= not any(isinstance(part, Mapping | list | tuple) for part in value)
    else:
        return _scalar(value)
    if on_one_line:
        made.fa.set_flow_style()
    return made


def _scalar(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return f"{round(value, _DIGITS) + 0:.{_DIGITS}f}".rstrip("0").removesuffix(".")
    text = str(value)
    is_safe = _BARE_WORD.fullmatch(text) and yaml.resolver.Resolver().resolve(
        yaml.ScalarNode, text, (True, False)
    ).endswith(":str")
    return (
        text if is_safe and text.lower() not in ("true", "false", "null") else DoubleQuotedScalarString(text)
    )
