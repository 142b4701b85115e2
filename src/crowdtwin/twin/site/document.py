"""A YAML file as plain values that know their lines."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from crowdtwin.ingest.errors import quoted
from crowdtwin.twin.site.errors import Diagnostic, SiteError, read_limited

# The numbers below are chosen, not fitted.
MAX_FILE_BYTES = 2**20  # bytes
MAX_VALUES = 200_000  # with every alias written out
MAX_NESTING = 32

Keys = Sequence[str | int]

_NUMBER = re.compile(r"-?\d{1,15}(\.\d{1,15})?")
_WORDS = {"true": True, "false": False, "null": None, "~": None}
_TOO_DEEP = f"it is nested more than {MAX_NESTING} deep, or an alias holds itself"
_SYNTAX_HINT = "check the indentation (spaces, not tabs), and put quotes round text that holds : # [ { or @"


class Section(dict[str, Any]):
    """A mapping, with the line of each key."""

    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[str, int] = {}


class Document:
    """Raises SiteError for a file that cannot be read at all, and lists lesser faults in `errors`."""

    first_line = "name: station"  # shown to someone whose file holds no keys

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        self.path = path
        self._values = 0
        self.errors: list[Diagnostic] = []
        root = self._compose(read_limited(path, MAX_FILE_BYTES, content))
        if not isinstance(root, yaml.MappingNode):
            raise self._fatal(None, f"it holds no keys: start it with a line such as `{self.first_line}`")
        self.content = self._section(root, 0)

    def diagnostic(self, keys: Keys, cause: str) -> Diagnostic:
        """A diagnostic on the line of the last of `keys` that the file has."""
        value: Any = self.content
        line = 0
        for key in keys:
            try:
                within = value
                value = value[key]
            except (LookupError, TypeError):
                break
            line = within.lines[str(key)] if isinstance(within, Section) else getattr(value, "line", line)
        return Diagnostic(self.path, f"line {line}" if line else "", cause, tuple(keys))

    def _compose(self, content: bytes) -> yaml.Node | None:
        try:
            root: yaml.Node | None = yaml.compose(content, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            begun = (
                f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
            )
            raise self._fatal(error.problem_mark, f"{error.problem}{begun}: {_SYNTAX_HINT}") from None
        except (yaml.YAMLError, ValueError, OverflowError):
            raise self._fatal(None, "it is not plain text: save it as UTF-8") from None
        except RecursionError:
            raise self._fatal(None, _TOO_DEEP) from None
        return root

    def _value(self, node: yaml.Node, depth: int) -> Any:
        self._values += 1
        if self._values > MAX_VALUES:
            raise self._fatal(None, f"with its aliases written out, it has over {MAX_VALUES:,} values")
        if depth > MAX_NESTING:
            raise self._fatal(node.start_mark, _TOO_DEEP)
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else _plain(node.value)
        if isinstance(node, yaml.MappingNode):
            return self._section(node, depth)
        return [self._value(item, depth + 1) for item in node.value]

    def _section(self, node: yaml.MappingNode, depth: int) -> Section:
        section = Section(node.start_mark.line + 1)
        merged: list[Any] = []
        for key_node, value_node in node.value:
            key = key_node.value
            value = self._value(value_node, depth + 1)
            line = key_node.start_mark.line + 1
            if key == "<<":
                merged += value if isinstance(value, list) else [value]
            elif not isinstance(key, str):
                self._note(line, "a key must be a word, not a list or a mapping")
            elif key in section.lines:
                self._note(line, f"{quoted(key)} is already set on line {section.lines[key]}: keep one")
            else:
                section.lines[key] = line
                if value_node.value != "" or value_node.style:  # a key with nothing after it is as if absent
                    section[key] = value
        for other in merged:
            if not isinstance(other, Section):
                self._note(section.line, "`<<` takes a mapping, or a list of them")
                continue
            section.lines = other.lines | section.lines
            section.update(other | section)
        return section

    def _note(self, line: int, cause: str) -> None:
        self.errors.append(Diagnostic(self.path, f"line {line}", cause))

    def _fatal(self, mark: Any, cause: str) -> SiteError:
        return SiteError([Diagnostic(self.path, f"line {mark.line + 1}" if mark else "", cause)])


def _plain(text: str) -> object:
    """Text stays text unless nothing is lost: YAML's own rules would turn ids 010, 1.10 and no into others.

    The schema converts it further where it wants a number, a time or a yes or no.
    """
    if _NUMBER.fullmatch(text) and str(number := float(text) if "." in text else int(text)) == text:
        return number
    return _WORDS.get(text.lower(), text)
