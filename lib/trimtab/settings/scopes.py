"""A strategy's `scopes`: the pods that it works on, within the scope that all strategies share."""

import re
from datetime import timedelta
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_settings import NoDecode

from trimtab.objects import namespaces
from trimtab.objects.selector_syntax import DNS_SUBDOMAIN, parse_selector
from trimtab.settings.section import Section
from trimtab.settings.values import Duration, Names, as_list


def _valid_selector(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError('it must be text, as for kubectl -l, such as "tier=web,zone in (a,b)"')
    parse_selector(value)
    return " ".join(value.split())


def _priority_or_class(value: object) -> int | str | None:
    if value is None:
        return None
    text = str(value).strip()
    if re.fullmatch(r"[-+]?[0-9]{1,10}", text) and -(2**31) <= int(text) < 2**31:
        return int(text)
    meant_as_number = re.fullmatch(r"[0-9.]+(e[0-9]+)?", text)
    if isinstance(value, str) and re.fullmatch(DNS_SUBDOMAIN, text) and not meant_as_number:
        return text
    raise ValueError(
        "it must be a PriorityClass's name, or a whole number in plain digits that a priority "
        "can be, such as 1000000. null means no limit"
    )


SelectorText = Annotated[str, BeforeValidator(_valid_selector)]
# Pods at or above it stay. Text is the name of a PriorityClass.
PriorityLimit = Annotated[int | str | None, BeforeValidator(_priority_or_class)]
NameOrGlob = Annotated[str, AfterValidator(namespaces.check_name_or_glob)]
Namespaces = Annotated[tuple[NameOrGlob, ...], NoDecode, BeforeValidator(as_list)]
Protection = Literal["with-pvc", "with-local-storage", "with-resource-claims", "without-pdb"]


class Scope(Section):
    """It covers the pods that meet all of its conditions."""

    include_namespaces: Namespaces = ()
    exclude_namespaces: Namespaces = ()
    namespace_selector: SelectorText = ""
    pod_selector: SelectorText = ""
    node_selector: SelectorText = ""  # of sources and of targets
    include_owner_kinds: Names = ()
    exclude_owner_kinds: Names = ()
    max_priority: PriorityLimit = None
    min_pod_age: Duration = timedelta(0)
    min_replicas: int = Field(default=0, ge=0)  # pods of the same controller
    requesting: Names = ()  # resources, of which some container must request one
    protect: Annotated[tuple[Protection, ...], NoDecode, BeforeValidator(as_list)] = ()


AnyScope = TypeVar("AnyScope", bound=Scope)


class Scoped(Section):
    """The section of a strategy. With no scopes, it works on every pod."""

    scopes: tuple[Scope, ...] = ()

    @property
    def scopes_in_force(self) -> tuple[Scope, ...]:
        return self.scopes or (Scope(),)


def inheriting(scope: AnyScope, section: Section) -> AnyScope:
    """The scope, with the section's value for each setting that both have and it leaves out."""
    unset = type(scope).model_fields.keys() - scope.model_fields_set
    return scope.model_copy(update={name: value for name, value in section if name in unset})
