"""Reading the files that users give us, within limits."""

import json
import re
import sys
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from trimtab.base.errors import BadInputError

STDIN = "-"
MIB = 2**20
MAX_DEPTH = 100
MAX_ALIAS_GROWTH = 16 * MIB

_BYTES_PER_VALUE = 16  # a value's rough size in memory, besides its text
_TAG = "tag:yaml.org,2002:"

if TYPE_CHECKING or yaml.__with_libyaml__:  # only builds with libyaml have the faster loader
    from yaml import CSafeLoader as _SafeLoader
else:
    from yaml import SafeLoader as _SafeLoader


class Loader(_SafeLoader):
    """Reads YAML as kubectl does, so that `=`, `2026-13-01` and `12:30` are all text."""

    def resolve(self, kind: type[yaml.Node], value: str, implicit: tuple[bool, bool]) -> str:
        tag: str = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        return f"{_TAG}str" if self.is_text(tag.removeprefix(_TAG), value) else tag

    def is_text(self, resolved: str, value: str) -> bool:
        """Whether to keep as text an unquoted value that PyYAML resolved to this type."""
        if resolved in ("int", "float"):
            return ":" in value
        return resolved in ("value", "timestamp")


# As a key, `<<` is merged before this is called. Anywhere else it is plain text.
Loader.add_constructor(f"{_TAG}merge", lambda _, node: node.value)


def display_name(path: str) -> str:
    return "standard input" if path == STDIN else path


def read_text(path: str, limit: int) -> str:
    return read_utf8(path, limit).decode()


def read_utf8(path: str, limit: int) -> bytearray:
    """The text of a file, or of standard input for `-`, which may be in any Unicode encoding."""
    name = display_name(path)
    too_large = BadInputError(f"{name} is larger than the limit of {limit // MIB} MiB.")
    try:
        if path != STDIN and Path(path).stat().st_size > limit:
            raise too_large
        with nullcontext(sys.stdin.buffer) if path == STDIN else Path(path).open("rb") as stream:
            # A pipe has no size to check beforehand, and `read(limit)` would reserve it all.
            data = bytearray()
            while chunk := stream.read(MIB):
                data += chunk
                if len(data) > limit:
                    raise too_large
        encoding = json.detect_encoding(data)
        if encoding != "utf-8" or not data.isascii():  # or else there is nothing to check
            data[:] = data.decode(encoding).encode()
        return data
    except OSError as error:
        raise BadInputError(f"Cannot read {name}: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise BadInputError(f"{name} is not Unicode text ({error}). Save it as UTF-8.") from error


def parse_yaml(text: str, name: str, loader: type[Loader] = Loader) -> list[Any]:
    """The documents of a YAML stream, without the empty ones."""
    try:
        _check_structure(text)
        return [document for document in yaml.load_all(text, loader) if document is not None]
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}:" if error.problem_mark else ""
        # An unquoted password can look like a tag, and must not be repeated.
        problem = re.sub(
            r"(?<=the tag) .*", " (quote text that starts with !)", error.problem or ""
        )
        if "cannot start any token" in problem:
            problem += " (indent with spaces, not tabs, and quote text that starts with @, % or `)"
        if "\N{NO-BREAK SPACE}" in text:
            problem += " (the file has no-break spaces, as from a web page: type plain ones)"
        raise BadInputError(f"{name} is not valid YAML:{line} {problem}.") from error
    except (yaml.YAMLError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise BadInputError(f"{name} is not valid YAML: {cause}.") from error


@dataclass(slots=True)
class _Collection:
    """A mapping or sequence that is being parsed."""

    anchor: str | None
    is_mapping: bool
    size: int = 0  # in bytes, with its aliases expanded
    children: int = 0
    keys: set[str] = field(default_factory=set)


def _check_structure(text: str) -> None:
    """Refuse what loading would mishandle: alias bombs, deep nesting and repeated keys."""
    size_by_anchor: dict[str | None, int] = {}
    unfinished = [_Collection(None, is_mapping=False)]
    growth = 0

    def refuse(problem: str) -> yaml.MarkedYAMLError:
        mark: Any = event.start_mark
        return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)

    for event in yaml.parse(text, Loader):
        parent = unfinished[-1]
        if isinstance(event, yaml.CollectionStartEvent):
            if len(unfinished) > MAX_DEPTH:
                raise refuse(f"it nests deeper than {MAX_DEPTH} levels")
            size_by_anchor.pop(event.anchor, None)
            unfinished.append(_Collection(event.anchor, isinstance(event, yaml.MappingStartEvent)))
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            size = size_by_anchor[parent.anchor] = unfinished.pop().size + _BYTES_PER_VALUE
        elif isinstance(event, yaml.ScalarEvent):
            size = size_by_anchor[event.anchor] = len(event.value) + _BYTES_PER_VALUE
            is_key = parent.is_mapping and parent.children % 2 == 0
            if is_key and event.value != "<<":
                if event.value in parent.keys:
                    raise refuse(f"the key {event.value!r} appears twice (is a `---` missing?)")
                parent.keys.add(event.value)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in size_by_anchor:
                raise refuse("an alias names no finished anchor (quote text that starts with *)")
            size = size_by_anchor[event.anchor]
            growth += size
            if growth > MAX_ALIAS_GROWTH:
                raise refuse(f"its aliases expand past the limit of {MAX_ALIAS_GROWTH // MIB} MiB")
        else:
            continue
        unfinished[-1].size += size
        unfinished[-1].children += 1
