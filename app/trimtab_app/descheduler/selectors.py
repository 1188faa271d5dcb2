"""A policy's label selectors and lists of namespaces, as the conditions of a scope."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from trimtab.objects import namespaces
from trimtab.objects.meta import Requirement
from trimtab.objects.selector_syntax import parse_selector
from trimtab_app.descheduler.fields import Fields, quoted


class Expression(Fields):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[str] = Field(default_factory=list)


class LabelSelector(Fields):
    match_labels: dict[str, str] = Field(default_factory=dict)
    match_expressions: list[Expression] = Field(default_factory=list)

    @property
    def terms(self) -> list[str]:
        """As kubectl's -l spells them."""
        equal = [Requirement(key, "In", (value,)) for key, value in self.match_labels.items()]
        others = [Requirement(e.key, e.operator, tuple(e.values)) for e in self.match_expressions]
        return [_term(requirement) for requirement in equal + others]

    @model_validator(mode="after")
    def _can_be_spelt(self) -> Self:
        parse_selector(",".join(self.terms))
        return self


def _term(requirement: Requirement) -> str:
    key, values = requirement.key, requirement.values
    listed, is_single = ",".join(values), len(values) == 1
    term = {
        "In": f"{key}={listed}" if is_single else f"{key} in ({listed})",
        "NotIn": f"{key}!={listed}" if is_single else f"{key} notin ({listed})",
        "Exists": key,
        "DoesNotExist": f"!{key}",
    }[requirement.operator]
    if parse_selector(term) != (requirement,):  # as when a value holds a comma
        raise ValueError(
            f"{quoted(key)} {requirement.operator} {quoted(list(values))} is not a valid "
            "requirement. Check its key, and its values: only In and NotIn have them"
        )
    return term


def _plain_name(name: str) -> str:
    if namespaces.is_glob(name):
        raise ValueError(
            f"descheduler has no globs, so {quoted(name)} matches nothing there. Name each "
            "namespace, or remove it and add the glob to the imported settings"
        )
    return namespaces.check_name(name)


class Namespaces(Fields):
    include: list[Annotated[str, AfterValidator(_plain_name)]] = Field(default_factory=list)
    exclude: list[Annotated[str, AfterValidator(_plain_name)]] = Field(default_factory=list)

    @property
    def conditions(self) -> dict[str, Any]:
        return {"include_namespaces": self.include, "exclude_namespaces": self.exclude}
