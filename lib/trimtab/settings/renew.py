"""`renew`: which pods the strategy of that name replaces or clears."""

from typing import Annotated

from pydantic import BeforeValidator, Field
from pydantic_settings import NoDecode

from trimtab.settings.scopes import Scope, inheriting
from trimtab.settings.section import Section
from trimtab.settings.values import Duration, Names, PositiveDuration, as_list


class RenewTerms(Section):
    max_age: PositiveDuration | None = None
    max_restarts: int | None = Field(default=None, ge=1)  # a pod with this many is replaced
    failed_after: Duration | None = None
    succeeded_after: Duration | None = None
    # Where these are given, a pod must match one entry of each.
    states: Names = ()  # its phase or reason, or why a container waits or has ended
    exit_codes: Annotated[tuple[int, ...], NoDecode, BeforeValidator(as_list)] = ()
    init_containers: bool = True  # whether their restarts, states and exit codes count
    bare_pods: bool = False  # whether a finished pod that has no controller is cleared

    @property
    def has_trigger(self) -> bool:
        triggers = (self.max_age, self.max_restarts, self.failed_after, self.succeeded_after)
        return any(trigger is not None for trigger in triggers)


class RenewScope(Scope, RenewTerms):
    pass


class Renew(RenewTerms):
    scopes: tuple[RenewScope, ...] = ()

    @property
    def scopes_in_force(self) -> tuple[RenewScope, ...]:
        return tuple(inheriting(scope, self) for scope in self.scopes or [RenewScope()])
