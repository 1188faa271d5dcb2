"""Putting the plugins' work into settings, as briefly as it can be said."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from trimtab.base.strategy_names import STRATEGY_NAMES
from trimtab.objects import namespaces
from trimtab.settings.repair import Rule
from trimtab.settings.scopes import Scope
from trimtab.settings.scoring import Scoring
from trimtab_app.descheduler.plugin import Note, Values, Work

# The conditions that the shared scope has too: at the top level, and under `planning`.
_SHARED_NAMESPACES = ("include_namespaces", "exclude_namespaces")
_SHARED_IN_PLANNING = ("pod_selector", "max_priority")


def settings_for(works: Sequence[Work], planning: Values, note: Note) -> Values:
    """`planning` has what the policy says as a whole."""
    works = [
        replace(work, conditions=without_empty(work.conditions), terms=without_empty(work.terms))
        for work in works
    ]
    strategies = [name for name in STRATEGY_NAMES if any(w.strategy == name for w in works)]
    shared = _shared_conditions(works)
    settings = _namespaces(works, shared) | {
        "metrics": {"source": _metric_source(works, note)},
        "scoring": _scoring(works, note),
        "planning": {
            "strategies": strategies,
            **{key: shared.get(key) for key in _SHARED_IN_PLANNING},
            "allow": _waivers(works, note),
            **planning,
        },
    }
    for strategy in strategies:
        settings[strategy] = _section([w for w in works if w.strategy == strategy], shared)
    settings = without_empty(settings)
    settings["planning"] = {"strategies": strategies} | settings.get("planning", {})  # even if none
    return settings


def without_empty(values: Values) -> Values:
    pruned = {k: without_empty(v) if isinstance(v, dict) else v for k, v in values.items()}
    return {key: value for key, value in pruned.items() if value not in (None, "", [], {})}


def _shared_conditions(works: Sequence[Work]) -> Values:
    """Those that every scope has. Said once, they also hold for a strategy that is added later."""
    first = works[0].conditions if works else {}
    return {
        key: first[key]
        for key in (*_SHARED_NAMESPACES, *_SHARED_IN_PLANNING)
        if key in first and all(work.conditions.get(key) == first[key] for work in works)
    }


def _namespaces(works: Sequence[Work], shared: Values) -> Values:
    """A system namespace is in no scope until the shared one names it."""
    named = {name for work in works for name in work.conditions.get("include_namespaces", ())}
    system = sorted(filter(namespaces.is_system, named))
    return {
        "include_namespaces": shared.get("include_namespaces") or (system and [*system, "*"]),
        "exclude_namespaces": shared.get("exclude_namespaces"),
    }


def _metric_source(works: Sequence[Work], note: Note) -> str:
    by_metrics = {work.uses_metrics for work in works if work.strategy == "balance"}
    if len(by_metrics) > 1:
        note("Trimtab has one metrics.source, so every profile now balances by metrics-server")
    return "metrics-server" if True in by_metrics else "requests"


def _scoring(works: Sequence[Work], note: Note) -> Values:
    asked = [work.scoring for work in works if work.strategy == "balance"]
    fills_nodes = any(work.strategy in ("repair", "pack") for work in works)
    if not asked:
        return _no_node_is_hot(note) if fills_nodes else {}
    if fills_nodes:
        note("No pod goes to a node that would then be hot, even to mend a rule or to pack")
    if any(each != asked[0] for each in asked):
        note("Trimtab has one set of thresholds, so the highest now hold for every profile")
    if any(work.strategy == "pack" for work in works):
        note("With pack on, balance relieves only the nodes above scoring.ceiling")
    floor = max(each["floor"] for each in asked)
    scoring = {"high": max(each.get("high", 0) for each in asked), "floor": floor, "ceiling": floor}
    defaults = Scoring()
    return {
        key: value
        for key, value in scoring.items()
        if value > getattr(defaults, key) or (key == "floor" and value != defaults.floor)
    }


def _no_node_is_hot(note: Note) -> Values:
    """The defaults would keep pods off nodes that the policy has nothing against."""
    note(
        "scoring lets a node be booked in full, as before. Remove it if you add balance, or "
        "change metrics.source"
    )
    return {"floor": 1, "ceiling": 1}


def _waivers(works: Sequence[Work], note: Note) -> list[str]:
    """A waiver holds for the whole cluster, so every profile must agree to it."""
    protects = {"with-local-storage" in work.conditions.get("protect", ()) for work in works}
    if protects == {False}:
        note(
            "Pods with local storage may move, as before. planning.allow says so for the whole "
            "cluster, and thus for a drain too"
        )
        return ["empty-dir", "host-path"]
    if False in protects:
        note(
            "Only some profiles evict pods with local storage, and there Trimtab moves just those "
            "whose volumes are scratch. For the rest, add empty-dir and host-path to planning.allow"
        )
    return []


def _section(works: Sequence[Work], shared: Values) -> Values:
    scopes = [
        (
            {
                key: conditions[key]
                for key in Scope.model_fields
                if key in conditions.keys() - shared
            },
            terms,
        )
        for conditions, terms in _merged(works)
    ]
    limits = [work.max_requested for work in works]
    section: Values = {
        "max_requested": {
            name: min(each.get(name, 1) for each in limits) for limit in limits for name in limit
        }
    }
    if len(scopes) == 1:
        ((conditions, terms),) = scopes
        return section | terms | {"scopes": [conditions] if conditions else []}
    return section | {"scopes": [terms | conditions for conditions, terms in scopes]}


def _merged(works: Sequence[Work]) -> list[tuple[Values, Values]]:
    """The conditions and terms of each scope. Work on the same pods shares one where it can."""
    scopes: list[tuple[Values, Values]] = []
    for work in works:
        same_pods = (terms for conditions, terms in scopes if conditions == work.conditions)
        terms = next((each for each in same_pods if _can_join(each, work.terms)), None)
        if terms is None:
            scopes.append((work.conditions, terms := {}))
        rules = [*terms.get("rules", ()), *work.terms.get("rules", ())]
        terms.update(work.terms)
        if rules:
            terms["rules"] = [rule for rule in get_args(Rule) if rule in rules]
    return scopes


def _can_join(one: Values, other: Values) -> bool:
    """Rules add up, unless both have lists of taints. A trigger of `renew` keeps its own scope."""
    if one == other:
        return True
    return "rules" in one and not ("taints" in one["rules"] and "taints" in other["rules"])
