"""Saying what is wrong with a setting, and which file or variable gave it."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from pydantic_core import ErrorDetails

from trimtab.files.settings_variables import variable_for
from trimtab.settings.keys import known_depth, scope_keys, setting_names

_SECRET_ENDINGS = ("password", "token", "url", "headers")  # errors never quote their values
# An error's location may end in the member of a union that was tried, which is no part of the key.
_UNION_MEMBERS = ("literal['auto']", "bool")


def why_invalid(error: ErrorDetails, path: str | None, from_variables: dict[str, Any]) -> str:
    """One sentence for one of pydantic's errors. `path` is the settings file, if there is one."""
    parts = [str(part) for part in error["loc"] if part not in _UNION_MEMBERS]
    key = ".".join(parts)
    # The key may go on past the setting, to an item of its list or mapping.
    depth = known_depth(parts, set(setting_names()))
    setting = ".".join(parts[:depth])
    unknown = not setting or error["type"] == "extra_forbidden"
    is_of_scopes = setting.endswith(".scopes")

    if path and not _gives(from_variables, parts[: depth + 1]):
        subject = f"{key} (in {path})"
    else:
        subject = f"{key} (in {variable_for(key if unknown and not is_of_scopes else setting)})"

    if unknown and is_of_scopes:
        return f"{subject} is not a setting. {_suggestion_in_scope(parts)}"
    if is_of_scopes and len(parts) <= depth + 1:
        example = '[{"pod_selector": "tier=web"}]'
        return f"{subject}: scopes must be a list of mappings, such as {example}."
    if unknown:
        return f"{subject} is not a setting. {_suggestion(parts)}"
    if error["type"] == "value_error":
        return f"{subject}: {error['ctx']['error']}."
    if error["type"] in ("model_type", "dict_type"):
        return f"{subject} must hold `key: value` pairs, indented under it."
    if setting.endswith(_SECRET_ENDINGS):
        return f"{subject} must be text. Quote it."
    return f"{subject} is {_quoted(error['input'])}: {error['msg'].lower()}."


def _gives(values: Any, parts: Sequence[str]) -> bool:
    """Whether nested values give this key, or a whole list or text in place of its section."""
    for part in parts:
        if isinstance(values, dict):
            values = values.get(part)
    return values is not None


def _suggestion(parts: Sequence[str]) -> str:
    names = list(setting_names())
    if parts[-1].startswith("scopes."):
        return "Write scopes as a whole list, since dots cannot name one of its items."
    if f"{parts[0]}.scopes" in names and parts[-1] in scope_keys(parts[0]):
        return f"Put it in a scope, as in {parts[0]}.scopes: [{{{parts[-1]}: ...}}]."
    in_another_section = [name for name in names if name.endswith(f".{parts[-1]}")]
    close = in_another_section or get_close_matches(".".join(parts), names, 1)
    return f"Did you mean {close[0]}?" if close else "docs/settings.md lists them."


def _suggestion_in_scope(parts: Sequence[str]) -> str:
    keys = scope_keys(parts[0])
    close = get_close_matches(parts[-1], keys, 1)
    return f"Did you mean {close[0]}?" if close else f"A scope takes {', '.join(keys)}."


def _quoted(value: object) -> str:
    if isinstance(value, bool):
        return "a boolean, as a bare on, off, yes or no is"
    return repr(value)[:40]
