"""Settings from `TRIMTAB_*` variables, such as `TRIMTAB_SCORING__HIGH`."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from json import JSONDecodeError
from typing import Any

from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from trimtab.base.errors import BadInputError
from trimtab.settings import Settings
from trimtab.settings.keys import setting_names

_PREFIX = "TRIMTAB_"


class _Variables(BaseSettings, Settings):
    model_config = SettingsConfigDict(
        env_prefix=_PREFIX,
        env_nested_delimiter="__",
        env_ignore_empty=True,
        env_parse_none_str="null",
    )


def variable_for(key: str) -> str:
    return _PREFIX + key.replace(".", "__").upper()


def read_variables(variables: Mapping[str, str]) -> dict[str, Any]:
    """The values that they give, nested by section and not yet validated."""
    _refuse_misspellings(variables)
    try:
        with _as_our_environment(variables):
            return EnvSettingsSource(_Variables)()
    except SettingsError as error:
        cause = error.__cause__
        text = cause.doc if isinstance(cause, JSONDecodeError) else None
        name = next((name for name, value in _ours_among(variables).items() if value == text), None)
        problem = f". {name} must" if name else f": {error}. Its variable must"
        raise BadInputError(f"Bad settings{problem} hold JSON.") from error


def _refuse_misspellings(variables: Mapping[str, str]) -> None:
    known = [variable_for(key).removeprefix(_PREFIX) for key in setting_names()]
    for variable, value in variables.items():
        # Kubernetes sets variables such as TRIMTAB_PORT=tcp://... for a Service named trimtab,
        # so only a name that looks like a setting's is taken for a misspelling.
        if not variable.startswith(_PREFIX) or value.startswith("tcp://"):
            continue
        name = variable.removeprefix(_PREFIX)
        if name.split("__")[0] in known:
            continue  # validation checks the rest of it
        close = get_close_matches(name, known, 1, cutoff=0.8)
        if close or "__" in name:
            hint = f" Did you mean {_PREFIX}{close[0]}?" if close else ""
            raise BadInputError(f"Bad settings. {variable} is not a setting.{hint}")


@contextmanager
def _as_our_environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Put these in place of the `TRIMTAB_*` in `os.environ`, where pydantic-settings looks."""
    original = _ours_among(os.environ)
    _replace_ours_with(_ours_among(variables))
    try:
        yield
    finally:
        _replace_ours_with(original)


def _ours_among(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name.upper().startswith(_PREFIX)}


def _replace_ours_with(variables: Mapping[str, str]) -> None:
    for name in _ours_among(os.environ):
        del os.environ[name]
    os.environ.update(variables)
