"""`repair`: which broken rules the strategy of that name mends."""

from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator
from pydantic_settings import NoDecode

from trimtab.settings.scopes import Scope, inheriting
from trimtab.settings.section import Section
from trimtab.settings.values import Names, as_list

Rule = Literal[
    "node-affinity",
    "taints",
    "anti-affinity",
    "spread",
    "preferred-node-affinity",
    "soft-taints",
    "preferred-anti-affinity",
    "soft-spread",
    "replicas",
]
# People add a PreferNoSchedule taint to keep new pods away, and seldom mean the old ones to go.
_DEFAULT_RULES = tuple(rule for rule in get_args(Rule) if rule != "soft-taints")


class RepairTerms(Section):
    rules: Annotated[tuple[Rule, ...], NoDecode, BeforeValidator(as_list)] = _DEFAULT_RULES
    include_taints: Names = ()  # each is `key` or `key=value`. Empty means all
    exclude_taints: Names = ()


class RepairScope(Scope, RepairTerms):
    pass


class Repair(RepairTerms):
    scopes: tuple[RepairScope, ...] = ()

    @property
    def scopes_in_force(self) -> tuple[RepairScope, ...]:
        return tuple(inheriting(scope, self) for scope in self.scopes or [RepairScope()])
