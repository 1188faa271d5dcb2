"""Kinds of value that several sections take."""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr
from pydantic_settings import NoDecode

from trimtab.base.clock import parse_duration_with_days
from trimtab.cron.dialect import zone_named


def _duration(value: object) -> timedelta:
    return value if isinstance(value, timedelta) else parse_duration_with_days(str(value).strip())


def _positive(duration: timedelta) -> timedelta:
    if not duration:
        raise ValueError("it must be longer than 0s")
    return duration


def as_list(value: object) -> object:
    """A list, which a variable spells as `a,b` or as JSON."""
    if not isinstance(value, str):
        return value
    if not value.startswith("["):
        return value.replace(",", " ").split()
    try:
        return json.loads(value)
    except json.JSONDecodeError as error:
        raise ValueError('text that starts with [ must be a JSON list, as ["a", "b"] is') from error


def url_check(*schemes: str) -> Callable[[SecretStr], SecretStr]:
    """A URL is kept as a secret, since it may hold a password."""

    def check(url: SecretStr) -> SecretStr:
        with suppress(ValueError):
            parts = urlsplit(url.get_secret_value())
            if parts.scheme in schemes and parts.hostname and parts.port != 0 and not parts.query:
                return url
        starts = " or ".join(f"{scheme}://" for scheme in schemes)
        raise ValueError(f"it must be a URL that starts {starts}, with no ?query")

    return check


Duration = Annotated[timedelta, BeforeValidator(_duration)]
PositiveDuration = Annotated[Duration, AfterValidator(_positive)]
Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(as_list)]
Zone = Annotated[str, AfterValidator(lambda name: zone_named(name).key)]
Prefix = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,100}$")]
