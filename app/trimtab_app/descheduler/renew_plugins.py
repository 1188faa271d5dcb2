"""The three plugins that become triggers of `renew`."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field, StrictInt

from trimtab_app.descheduler.fields import Count, Fields
from trimtab_app.descheduler.owner_kinds import excluded_kinds, included_kinds
from trimtab_app.descheduler.plugin import (
    LostRestrictionError,
    Note,
    SelectingPlugin,
    Values,
    Work,
    duration_text,
)

# In each of these states a pod has finished. The first are reasons that a kubelet gives.
_FAILED_POD = {
    *("NodeAffinity", "Shutdown", "UnexpectedAdmissionError", "Evicted", "DeadlineExceeded"),
    "Failed",
}
_SUCCEEDED_POD = {"Succeeded"}
# A container ends for these reasons, which may or may not finish its pod.
_FAILED_CONTAINER = {"OOMKilled", "Error", "ContainerCannotRun", "StartError"}
_SUCCEEDED_CONTAINER = {"Completed"}
# By type, the status of each condition whose reason is PodCompleted once a pod has succeeded.
_WHEN_COMPLETED = {"Initialized": "True", "Ready": "False", "ContainersReady": "False"}
# Every node has this label, so as a selector it leaves out just the pods that have no node.
_ANY_NODE = "kubernetes.io/hostname"

State = Annotated[str, Field(min_length=1)]


def _narrowing(states: list[str], exit_codes: list[int], *, init_containers: bool) -> Values:
    if not (states or exit_codes):
        return {}
    terms: Values = {"states": states, "exit_codes": exit_codes}
    return terms if init_containers else terms | {"init_containers": False}


def with_bare_pods(work: Work) -> list[Work]:
    """descheduler frees only the bare pods that failed, and `bare_pods` any that finished."""
    terms = work.terms
    if "failed_after" not in terms:
        return [work]
    of_failed = {key: terms[key] for key in terms if key != "succeeded_after"}
    works = [replace(work, terms=of_failed | {"bare_pods": True})]
    if "succeeded_after" in terms:
        of_succeeded = {key: terms[key] for key in terms if key not in ("max_age", "failed_after")}
        works.append(replace(work, terms=of_succeeded))
    return works


class OwnerKinds(Fields):
    include: list[str] = Field(default_factory=list)
    exclude: list[str] = Field(default_factory=list)


class PodCondition(Fields):
    type: str = ""
    status: str = ""
    reason: str = ""
    min_time_since_last_transition_seconds: Count = 0

    @property
    def means_succeeded(self) -> bool:
        return self.reason == "PodCompleted" and any(
            self.type in ("", kind) and self.status in ("", status)
            for kind, status in _WHEN_COMPLETED.items()
        )


class PodLifeTime(SelectingPlugin):
    max_pod_life_time_seconds: Count | None = None
    owner_kinds: OwnerKinds = OwnerKinds()
    states: list[State] = Field(default_factory=list)
    conditions: list[PodCondition] = Field(default_factory=list)
    exit_codes: list[StrictInt] = Field(default_factory=list)
    including_init_containers: bool = False
    including_ephemeral_containers: bool = False

    def work(self, note: Note) -> Work | None:
        included = included_kinds(self.owner_kinds.include, note)
        if self.owner_kinds.include and not included:
            note("it is left out, since no owner kind remains")
            return None
        owners = {
            "include_owner_kinds": included,
            "exclude_owner_kinds": excluded_kinds(self.owner_kinds.exclude, note),
        }
        if self.including_ephemeral_containers:
            note("includingEphemeralContainers has no equal, so their states do not count")
        triggers = self._after_completion(note) if self.conditions else self._triggers(note)
        if triggers.keys() - {"max_age"}:
            note("the wait for a finished pod now counts from when it finished")
        is_implied = self.states == ["Succeeded"] or (
            self.states == ["Failed"] and not self.conditions
        )
        narrowing = _narrowing(
            [] if is_implied else self.states,
            self.exit_codes,
            init_containers=self.including_init_containers,
        )
        conditions = self.conditions_on_pods | owners
        if "max_age" in triggers and self._matches_unscheduled_pods:
            conditions["node_selector"] = _ANY_NODE
            note(f"pods with no node stay, as before. To renew them too, drop {_ANY_NODE}")
        return Work("renew", conditions, triggers | narrowing)

    @property
    def _matches_unscheduled_pods(self) -> bool:
        """descheduler never sees them, since it lists pods node by node."""
        return not self.exit_codes and (not self.states or "Pending" in self.states)

    def _triggers(self, note: Note) -> Values:
        """descheduler has one age for pods in any phase, and `renew` a trigger for each."""
        age, states = self.max_pod_life_time_seconds, set(self.states)
        if age is None and not (states or self.exit_codes):
            raise LostRestrictionError(
                "it would match every pod. Give it maxPodLifeTimeSeconds, states or exitCodes"
            )
        wait, triggers = duration_text(age or 0), {}
        if not states or states - _FAILED_POD - _SUCCEEDED_POD:
            triggers["max_age"] = duration_text(age or 1)  # it must be above 0s
        if not (states or self.exit_codes):
            note("finished pods stay. To clear them, add failed_after or succeeded_after")
        if states & (_FAILED_POD | _FAILED_CONTAINER) or (not states and any(self.exit_codes)):
            triggers["failed_after"] = wait
        if states & (_SUCCEEDED_POD | _SUCCEEDED_CONTAINER) or (
            not states and 0 in self.exit_codes
        ):
            triggers["succeeded_after"] = wait
        return triggers

    def _after_completion(self, note: Note) -> Values:
        """A pod must match any one of the conditions, so to drop some of them narrows it."""
        known = [condition for condition in self.conditions if condition.means_succeeded]
        if not known:
            raise LostRestrictionError(
                "conditions has no equal, but for the reason PodCompleted. Pick the pods by states "
                "or labelSelector instead, or remove the plugin"
            )
        if len(known) < len(self.conditions):
            note("of its conditions, only the reason PodCompleted carries over")
        wait = min(condition.min_time_since_last_transition_seconds for condition in known)
        return {"succeeded_after": duration_text(max(wait, self.max_pod_life_time_seconds or 0))}


class RemovePodsHavingTooManyRestarts(SelectingPlugin):
    pod_restart_threshold: Annotated[Count, Field(ge=1)]
    including_init_containers: bool = False
    states: list[Literal["Running", "CrashLoopBackOff"]] = Field(default_factory=list)

    def work(self, note: Note) -> Work:
        terms: Values = {"max_restarts": self.pod_restart_threshold, "states": self.states}
        if not self.including_init_containers:
            terms["init_containers"] = False
        return Work("renew", self.conditions_on_pods, terms)


class RemoveFailedPods(SelectingPlugin):
    exclude_owner_kinds: list[str] = Field(default_factory=list)
    min_pod_lifetime_seconds: Count = 3600
    reasons: list[State] = Field(default_factory=list)
    exit_codes: list[StrictInt] = Field(default_factory=list)
    including_init_containers: bool = False

    def work(self, note: Note) -> Work | None:
        # Among `states` it would match every failed pod.
        reasons = [reason for reason in self.reasons if reason != "Failed"]
        if reasons != self.reasons:
            note("Failed is a phase, and matches no pod as one of its reasons, so it is dropped")
            if not reasons:
                note("it is left out, since no reason remains")
                return None
        note("the wait for a finished pod now counts from when it finished")
        owners = {"exclude_owner_kinds": excluded_kinds(self.exclude_owner_kinds, note)}
        terms = {"failed_after": duration_text(self.min_pod_lifetime_seconds)} | _narrowing(
            reasons, self.exit_codes, init_containers=self.including_init_containers
        )
        return Work("renew", self.conditions_on_pods | owners, terms)
