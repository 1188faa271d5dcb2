"""Settings by their dotted keys, such as `scoring.high`."""

from collections.abc import Container, Iterator, Sequence
from typing import get_args

from pydantic import BaseModel

from trimtab.settings import Settings


def setting_names(model: type[BaseModel] = Settings) -> Iterator[str]:
    """Every key, as `scoring` and `scoring.high`."""
    for name, field in model.model_fields.items():
        yield name
        if isinstance(field.default, BaseModel):
            yield from (f"{name}.{inner}" for inner in setting_names(type(field.default)))


def known_depth(parts: Sequence[str], known: Container[str]) -> int:
    """How many of a key's first parts are known: 1 for `scoring.hihg`, as only `scoring` is."""
    depth = 0
    while depth < len(parts) and ".".join(parts[: depth + 1]) in known:
        depth += 1
    return depth


def scope_keys(section: str) -> list[str]:
    """What each of this section's `scopes` may set."""
    scopes = type(Settings.model_fields[section].default).model_fields["scopes"]
    return list(get_args(scopes.annotation)[0].model_fields)
