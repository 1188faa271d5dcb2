"""Loading settings: a YAML file, overridden by `TRIMTAB_*` variables."""

import os
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import yaml
from pydantic import ValidationError

from trimtab.base.errors import BadInputError
from trimtab.files.documents import MIB, Loader, display_name, parse_yaml, read_text
from trimtab.files.settings_errors import why_invalid
from trimtab.files.settings_variables import read_variables
from trimtab.settings import Settings
from trimtab.settings.keys import known_depth, setting_names
from trimtab.settings.windows import times_opened_by_splitting

MAX_BYTES = MIB
# The user chooses their keys.
_MAPPINGS = {"metrics.prometheus.headers", "scoring.judgments", "pack.max_requested"}


class _SettingsLoader(Loader):
    def is_text(self, resolved: str, value: str) -> bool:
        """Keep numbers as text, for each setting to parse in its own way.

        YAML would read `010` as eight, and would turn the password `0123` into a number.
        """
        return resolved in ("int", "float") or super().is_text(resolved, value)

    def construct_sequence(self, node: yaml.SequenceNode, deep: bool = False) -> list[Any]:
        if node.flow_style:  # written in [brackets]
            for first, second in pairwise(node.value):
                _refuse_split_window(first, second)
        return super().construct_sequence(node, deep)


def _refuse_split_window(first: yaml.Node, second: yaml.Node) -> None:
    """Refuse `[Sat,Sun 01:00-05:00]`, which YAML would split into two windows.

    This must be done while parsing, since only then do we know that the items were unquoted.
    """
    unquoted = all(isinstance(n, yaml.ScalarNode) and not n.style for n in (first, second))
    if unquoted and (opened := times_opened_by_splitting(first.value, second.value)):
        raise BadInputError(
            f"Bad settings. planning.windows (line {first.start_mark.line + 1}): YAML "
            f"splits at each comma, which would open {opened}. Quote each window, and "
            'give it its days, as in ["Sat,Sun 01:00-05:00", "Sat,Sun 13:00-17:00"].'
        )


def load_settings(path: str | None = None) -> Settings:
    return settings_from(os.environ, path)


def settings_from(variables: Mapping[str, str], path: str | None = None) -> Settings:
    """The settings of a process that has these variables and this file."""
    from_file = _read_file(path) if path else {}
    from_variables = read_variables(variables)
    try:
        return Settings.model_validate(_merged(from_file, from_variables))
    except ValidationError as error:
        problems = dict.fromkeys(why_invalid(each, path, from_variables) for each in error.errors())
        raise BadInputError(f"Bad settings. {' '.join(problems)}") from error


def _read_file(path: str) -> dict[str, Any]:
    name = display_name(path)
    match parse_yaml(read_text(path, MAX_BYTES), name, _SettingsLoader):
        case []:
            return {}
        case [dict() as document]:
            return _nested(document, name)
    raise BadInputError(f"{name} must hold one YAML mapping of settings, such as `interval: 60s`.")


def _nested(document: dict[Any, Any], name: str) -> dict[str, Any]:
    """The document, with each key such as `scoring.high` put in its section."""

    def given_twice(key: str) -> BadInputError:
        return BadInputError(f"Bad settings. {key} (in {name}) is given twice.")

    sections = {key.rpartition(".")[0] for key in setting_names() if "." in key} | _MAPPINGS
    nested: dict[str, Any] = {}
    for key, value in _flattened(document, sections):
        parts = key.split(".")
        depth = known_depth(parts[:-1], sections)
        section = nested
        for level in range(depth):
            section = section.setdefault(parts[level], {})
            if not isinstance(section, dict):
                raise given_twice(".".join(parts[: level + 1]))
        inner_key = ".".join(parts[depth:])  # a header's name may have dots
        if inner_key in section:
            raise given_twice(key)
        section[inner_key] = value
    return nested


def _flattened(
    given: dict[Any, Any], sections: set[str], prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    """Each value with its whole dotted key."""
    for inner, value in given.items():
        key = re.sub(r"^make-room\b", "make_room", f"{prefix}{inner}")  # as the strategy is spelt
        if key in sections and isinstance(value, dict | None):
            yield from _flattened(value or {}, sections, f"{key}.")
        else:
            yield key, value


def _merged(base: Any, override: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(override, dict)):
        return override
    return base | {key: _merged(base.get(key), value) for key, value in override.items()}
