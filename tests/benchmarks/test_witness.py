"""The fault suite's checks: each passes a sound history, and fails an unsound one."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from benchmarks.faults.audit_check import (
    Drained,
    discrepancies,
    idle_strategies,
    missing_holds,
    moves_by_strategy,
    renewed_too_soon,
)
from benchmarks.faults.witness import AGED, BY_KUBECTL, MOST_RESTARTS, Change, Route, Witness
from benchmarks.soak import keeps_growing
from tests.support.world import merge
from trimtab.base.strategy_names import STRATEGY_NAMES
from trimtab.guards.placeholders import PLACEHOLDER
from trimtab.messages.audit import AuditRecord
from trimtab.messages.move import stand_in_name
from trimtab.objects import marks
from trimtab.objects.node_hold import HOLD
from trimtab_lab import manifests

START = datetime(2026, 1, 1, tzinfo=UTC)
STAND_IN = stand_in_name("web-1", "old-uid")
OLD = "shop/old"


def at(seconds):
    return START + timedelta(seconds=seconds)


def pod(name, owner="ReplicaSet", ready=True, **more):
    plain = {
        "kind": "Pod",
        "metadata": {
            "namespace": "shop",
            "name": name,
            "uid": f"{name}-uid",
            "labels": {"app": "web"},
            "ownerReferences": [{"kind": owner, "name": "web-1", "controller": True}],
        },
        "spec": {"nodeName": "n1"},
        "status": {"conditions": [{"type": "Ready", "status": str(ready)}]},
    }
    return merge(plain, more)


MARKED = pod("old", metadata={"annotations": {marks.DELETION_COST: marks.LOWEST_COST}})
HELD = pod(STAND_IN, "Deployment")


def watching(*changes, replicas=1):
    """A witness that has seen a Deployment at full strength, and then these changes."""
    witness = Witness("batch", most_in_flight=2)
    names = ["old", *(f"sibling-{number}" for number in range(1, replicas))]
    stage = [manifests.node("n1"), manifests.deployment("shop", "web", replicas), *map(pod, names)]
    for before, after in [*((None, item) for item in stage), *changes]:
        witness.see(before, after, START)
    return witness


def test_a_sound_move_is_seen_step_by_step_and_breaks_no_rule():
    gated = pod(STAND_IN, "Deployment", False, spec={"schedulingGates": [{"name": "gate"}]})
    witness = watching(
        (None, gated), (gated, HELD), (pod("old"), MARKED), (HELD, pod(STAND_IN)), (MARKED, None)
    )
    steps = ["create", "ungate", "mark", "hand over"]
    assert witness.changes == [Change(START, step, OLD) for step in steps]
    assert (witness.violations, witness.marked_since) == ([], {})


def test_the_old_pod_going_before_its_stand_in_is_ready_is_a_violation():
    witness = watching((None, pod(STAND_IN, "Deployment", ready=False)), (pod("old"), None))
    (violation,) = witness.violations
    assert "below its ready count of 1" in violation


def test_a_stateful_pod_may_go_until_its_pdb_is_spent():
    budget = manifests.budget("shop", "db", minAvailable=1)
    pods = [pod(name, "StatefulSet", metadata={"labels": {"app": "db"}}) for name in "ab"]
    stage = [(None, item) for item in (budget, *pods)]
    assert watching(*stage, (pods[0], None)).violations == []
    (violation,) = watching(*stage, (pods[0], None), (pods[1], None)).violations
    assert "below its PDB of 1" in violation


def test_a_pod_that_goes_with_its_node_is_no_violation():
    assert watching((manifests.node("n1"), None), (pod("old"), None)).violations == []


def replica_set(observed):
    meta = {"name": "web-1", "labels": {"app": "web"}, "generation": 3}
    status = {"observedGeneration": observed}
    return {"kind": "ReplicaSet", "metadata": meta, "spec": {"replicas": 2}, "status": status}


def test_a_new_ready_count_holds_once_no_earlier_scale_down_can_still_land():
    one, two = (manifests.deployment("shop", "web", replicas) for replicas in (1, 2))
    grown, loss = [(one, two), (None, replica_set(1)), (None, pod("new"))], (pod("new"), None)
    assert watching(*grown, loss).violations == []
    (violation,) = watching(*grown, loss, (pod("old"), None)).violations
    assert "below its ready count of 1" in violation
    for end_of_the_excuse in ((replica_set(1), replica_set(3)), (pod("old"), MARKED)):
        (violation,) = watching(*grown, end_of_the_excuse, loss).violations
        assert "below its ready count of 2" in violation


def stranded(name, owner):
    """The changes by which a pod turns Ready, and is then lost with its node."""
    owners = [{"kind": "ReplicaSet", "name": owner, "controller": True}]
    more = {"metadata": {"ownerReferences": owners}, "spec": {"nodeName": "n2"}}
    node, serving = manifests.node("n2"), pod(name, **more)
    return [(None, node), (None, serving), (node, None), (serving, pod(name, ready=False, **more))]


@pytest.mark.parametrize("owner", ["web-2", "web-1"], ids=["rollout", "scale-down"])
def test_a_surplus_pod_may_go_for_one_whose_node_was_just_lost_but_no_other_may(owner):
    history = [*stranded("new", owner), (pod("old"), None)]
    assert watching(*history, replicas=2).violations == []
    (violation,) = watching(*history, (pod("sibling-1"), None), replicas=2).violations
    assert "sibling-1 went, and left 0 ready" in violation


@pytest.mark.parametrize(
    "history",
    [
        [*stranded("new", "web-2"), (pod("old"), MARKED), (MARKED, None)],
        [*stranded("new", "web-2"), (pod("old"), MARKED), (pod("sibling-1"), None)],
        [*stranded("new", "web-2"), (None, HELD), (pod("old"), None), (HELD, None)],
    ],
    ids=["the marked pod", "a marked pod's sibling", "a stand-in"],
)
def test_a_lost_node_excuses_no_dip_that_a_move_may_have_caused(history):
    (violation,) = watching(*history, replicas=2).violations
    assert "left 1 ready: below its ready count of 2" in violation


def test_the_history_has_what_changes_a_ready_count_and_nothing_else():
    two, one = (manifests.deployment("shop", "web", replicas) for replicas in (2, 1))
    witness = watching((pod("old"), MARKED), (two, one), (MARKED, None), replicas=2)
    assert [line.partition(" ")[2] for line in witness.history[-3:]] == [
        "Pod sibling-1: ready n1 ReplicaSet web-1",
        "Deployment web: wants 1",
        "Pod old: gone",
    ]


@pytest.mark.parametrize(
    "left",
    [
        pod("left", "Deployment"),
        pod("left", metadata={"labels": {marks.STAND_IN: "move"}}),
        pod("left", metadata={"annotations": {marks.DELETION_COST: "-5"}}),
        pod("left", metadata={"annotations": {marks.SAVED_COST: ""}}),
        pod("left", spec={"schedulingGates": [{"name": "gate"}]}),
    ],
)
def test_whatever_a_move_leaves_on_a_pod_is_a_trace(left):
    assert watching((None, left)).marked_since == {"shop/left": START}


def evicted(name, **more):
    """The change by which the Eviction API takes a pod."""
    going = pod(name, **more)
    going["metadata"]["deletionTimestamp"] = START.isoformat()
    target = {"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}
    going["status"]["conditions"].append(target)
    return pod(name, **more), going


def test_an_eviction_by_kubectl_excuses_its_own_dip_and_no_further_one():
    witness = watching(evicted("old"), replicas=3)
    assert (witness.violations, witness.changes) == ([], [Change(START, "evict", OLD, BY_KUBECTL)])
    assert discrepancies(witness.changes, []) == []
    witness.see(pod("sibling-1"), None, START)
    (violation,) = witness.violations
    assert "left 1 ready: below its ready count of 2" in violation


def test_the_excuse_of_an_eviction_by_kubectl_ends_once_the_pod_is_replaced():
    history = [evicted("old"), (None, pod("new")), (pod("new"), None)]
    (violation,) = watching(*history, replicas=2).violations
    assert "below its ready count of 2" in violation


def test_not_even_kubectl_may_break_a_pdb():
    budget = manifests.budget("shop", "web", minAvailable=1)
    (violation,) = watching((None, budget), evicted("old")).violations
    assert "below its PDB of 1" in violation


def test_trimtab_may_not_evict_what_can_surge():
    witness = watching()
    witness.hear_trimtab_evict(OLD)
    witness.see(*evicted("old"), START)
    (violation,) = witness.violations
    assert "below its ready count of 1" in violation
    assert witness.changes == [Change(START, "evict", OLD)]


@pytest.mark.parametrize(("apps", "cap"), [("aa", 1), ("abc", 2)], ids=["a workload's", "in all"])
def test_a_stand_in_beyond_a_cap_is_a_violation(apps, cap):
    stand_ins = [
        (None, pod(f"new-{number}", "Deployment", metadata={"labels": {"app": app}}))
        for number, app in enumerate(apps)
    ]
    *within, (_, last) = stand_ins
    gated = last | {"spec": {"schedulingGates": [{"name": "gate"}]}, "status": {}}
    assert watching(*within, (None, gated), (gated, None)).violations == []
    for history in ([(None, last)], [(None, gated), (gated, last)]):
        (violation,) = watching(*within, *history).violations
        assert f"more stand-ins than the cap of {cap}" in violation


@pytest.mark.parametrize(
    "change",
    [(None, pod("extra")), (None, HELD), (pod("old"), None), (pod("old"), pod("old", ready=False))],
)
def test_a_workload_is_settled_only_with_just_its_own_pods_and_all_ready(change):
    assert watching(change).unsettled_since == {"web": START}
    assert watching(change, change[::-1]).unsettled_since == {}


@pytest.mark.parametrize(
    ("strategy", "route"), [("evacuate", Route("n1", "n2")), ("balance", None)]
)
def test_the_steps_of_an_evacuation_are_told_from_those_of_other_moves(strategy, route):
    move = json.dumps({"source": "n1", "target": "n2", "strategy": strategy})
    stand_in = pod(STAND_IN, "Deployment", metadata={"annotations": {marks.MOVE_RECORD: move}})
    assert watching((None, stand_in)).changes == [Change(START, "create", OLD, "", route, strategy)]


@pytest.mark.parametrize(
    ("old", "violations"),
    [
        (pod("old", metadata={"labels": {AGED: "true"}}), 0),
        (pod("old", status={"phase": "Failed"}), 0),
        (pod("old", status={"containerStatuses": [{"restartCount": MOST_RESTARTS}]}), 0),
        (pod("old", status={"containerStatuses": [{"restartCount": MOST_RESTARTS - 1}]}), 1),
    ],
)
def test_only_a_pod_that_is_due_may_be_renewed(old, violations):
    in_time, early = (record(at, "command", pod=OLD, strategy="renew") for at in (1, -5))
    due_since = watching((pod("old"), old)).due_since
    assert len(renewed_too_soon([in_time], due_since)) == violations
    assert renewed_too_soon([early], due_since)


def test_a_run_in_which_nothing_was_held_fails():
    assert missing_holds([Change(START, "hold room", "n1")]) == ["pack never came to hold node"]


def test_a_failed_pod_that_goes_was_cleared_unless_its_node_was_lost():
    failed = pod("failed", ready=False, status={"phase": "Failed"})
    assert watching((None, failed), (failed, None)).changes == [
        Change(START, "clear", "shop/failed")
    ]
    assert watching((None, failed), (manifests.node("n1"), None), (failed, None)).changes == []


def placeholder(**more):
    meta = {"namespace": "shop", "name": "room", "labels": {PLACEHOLDER: "big-uid"}}
    spec = {"schedulingGates": [{"name": PLACEHOLDER}]}
    return {"kind": "Pod", "metadata": meta, "spec": spec} | more


def test_a_placeholder_is_a_trace_until_it_goes_and_may_never_run():
    nominated = placeholder(status={"nominatedNodeName": "n1"})
    witness = watching((None, placeholder()), (placeholder(), nominated))
    assert (witness.changes, witness.violations) == ([Change(START, "hold room", "n1")], [])
    assert witness.marked_since == {"shop/room": START}
    witness.see(nominated, None, START)
    assert witness.marked_since == {}
    (violation,) = watching((None, placeholder(spec={}))).violations
    assert "may run" in violation


def held_node(until, effect="PreferNoSchedule"):
    taint = {"key": HOLD, "effect": effect, "value": f"{at(until).timestamp():.0f}"}
    return manifests.node("n1") | {"spec": {"taints": [taint]}}


def test_a_nodes_hold_is_a_trace_from_its_expiry_and_may_only_be_a_preference():
    free = manifests.node("n1")
    witness = watching((free, held_node(5)), (held_node(5), held_node(9)))
    assert (witness.changes, witness.violations) == (2 * [Change(START, "hold node", "n1")], [])
    assert witness.marked_since == {"n1": at(9)}
    witness.see(held_node(9), free, START)
    assert witness.marked_since == {}
    (violation,) = watching((free, held_node(5, "NoSchedule"))).violations
    assert "can keep pods Pending" in violation


def test_a_scale_up_just_after_a_drains_hand_over_does_not_make_two_replicas_of_one():
    move = json.dumps({"source": "n1", "target": "n2", "strategy": "evacuate"})
    handed_over = pod(STAND_IN, metadata={"annotations": {marks.MOVE_RECORD: move}})
    one, two = (manifests.deployment("shop", "web", replicas) for replicas in (1, 2))
    grown, loss = [(HELD, handed_over), (one, two)], (pod("old"), None)
    assert watching(*grown, loss).violations == []
    (violation,) = watching(*grown, loss, (handed_over, None)).violations
    assert "below its ready count of 1" in violation
    (violation,) = watching(*grown, (handed_over, pod(STAND_IN)), loss).violations
    assert "below its ready count of 2" in violation


def record(seconds, kind, **fields):
    return AuditRecord(id=f"{kind}-{seconds}", at=at(seconds), kind=kind, reason="", **fields)


ORDER = record(0, "command", move="m", pod=OLD)
OUTCOME = record(10, "outcome", move="m", pod=OLD, result="moved")
CHANGES = [Change(at(1), "create", OLD), Change(at(9), "hand over", OLD)]
FIRING = [
    record(seconds, "cron", step=step, command="c", policy="shop/batch")
    for seconds, step in ((0, "ordered"), (2, "applied"))
]
SCALING = Change(at(1), "scale", "shop/batch")
BINDING = Change(at(1), "bind", OLD, "n1")


def test_deeds_that_the_trail_tells_of_agree_with_it_however_often_it_does():
    audit_records = [ORDER, OUTCOME, *FIRING, record(1, "placement", pod=OLD, target="n1")]
    assert discrepancies([*CHANGES, SCALING, BINDING], 2 * audit_records) == []


def test_a_late_refusal_answers_its_own_command_and_not_the_same_move_ordered_afresh():
    stale, fresh = (record(s, "command", move="m", pod=OLD, cycle=str(s)) for s in (-40, 0))
    refusal = record(0.1, "refusal", move="m", pod=OLD, result="refused", cycle=stale.cycle)
    assert discrepancies(CHANGES, [stale, fresh, refusal, OUTCOME]) == []
    assert len(discrepancies(CHANGES, [stale, refusal, OUTCOME])) == len(CHANGES)


@pytest.mark.parametrize("result", ["undone", "refused"])
@pytest.mark.parametrize("cycle", ["answered", "later"])
def test_no_deed_hides_behind_an_order_that_the_executor_dropped_as_a_repeat(result, cycle):
    audit_records = [
        record(-9, "command", move="m", pod=OLD, cycle="answered"),
        record(-8, "command", move="m", pod=OLD, cycle="dropped"),
        record(-7, "outcome", move="m", pod=OLD, cycle="answered", result=result),
        record(9.5, "command", move="m", pod=OLD, cycle="later"),
        OUTCOME.model_copy(update={"cycle": cycle}),
    ]
    assert len(discrepancies(CHANGES, audit_records)) == len(CHANGES)


@pytest.mark.parametrize(
    ("changes", "audit_records", "complaint"),
    [
        ([*CHANGES, Change(at(5), "create", OLD)], [ORDER, OUTCOME], "create shop/old"),
        ([*CHANGES, Change(at(60), "evict", OLD)], [ORDER, OUTCOME], "evict shop/old"),
        (CHANGES, [ORDER], "hand over shop/old"),
        (CHANGES, [OUTCOME], "hand over shop/old"),
        (CHANGES, [ORDER, OUTCOME.model_copy(update={"result": "undone"})], "hand over shop/old"),
        (CHANGES[:1], [ORDER, OUTCOME], "moved, and it did not"),
        ([SCALING, SCALING], FIRING, "scale shop/batch"),
        ([Change(at(1), "resize", "tenant/compute", "70")], FIRING, "resize tenant/compute"),
        ([BINDING], [record(1, "placement", pod=OLD, target="n2")], "bind shop/old"),
    ],
)
def test_a_change_made_twice_or_reported_wrongly_is_a_discrepancy(
    changes, audit_records, complaint
):
    assert any(complaint in found for found in discrepancies(changes, audit_records))


def test_a_drain_needs_no_commands_but_an_outcome_for_each_move_off_its_own_nodes():
    outcome = OUTCOME.model_copy(update={"source": "n1", "strategy": "evacuate"})
    drained = Drained(["n1"], at(0), at(10))
    assert discrepancies(CHANGES, [outcome], [drained]) == []
    for records, order in (
        ([], drained),
        ([outcome.model_copy(update={"strategy": "balance"})], drained),
        ([outcome], drained._replace(nodes=["n2"])),
        ([outcome], drained._replace(until=at(0.5))),
    ):
        assert len(discrepancies(CHANGES, records, [order])) == len(CHANGES)


@pytest.mark.parametrize(("strategy", "hold"), [("pack", "hold node"), ("make-room", "hold room")])
def test_a_hold_needs_an_open_command_of_its_strategy_off_that_node(strategy, hold):
    order = ORDER.model_copy(update={"strategy": strategy, "source": "n1"})
    refusal = OUTCOME.model_copy(update={"result": "refused"})
    assert discrepancies(2 * [Change(at(1), hold, "n1")], [order, refusal]) == []
    for change, records in (
        (Change(at(1), hold, "n2"), [order, refusal]),
        (Change(at(60), hold, "n1"), [order, refusal]),
        (Change(at(1), hold, "n1"), [order.model_copy(update={"strategy": "balance"}), refusal]),
    ):
        assert len(discrepancies([change], records)) == 1


@pytest.mark.parametrize(("renewed", "found"), [(0, 0), (30, 1)])
def test_a_change_that_is_read_late_is_dated_by_the_lease_renewed_before_it(renewed, found):
    witness = watching()
    witness.see_lease({"spec": {"renewTime": at(renewed).isoformat()}})
    witness.see(None, HELD, at(60))
    undone = OUTCOME.model_copy(update={"result": "undone"})
    assert len(discrepancies(witness.changes, [ORDER, undone])) == found


def test_a_strategy_that_made_no_move_is_named_and_a_repeated_outcome_counts_once():
    moved = [
        record(seconds, "outcome", move=name, strategy=name, result="moved")
        for name in STRATEGY_NAMES
        for seconds in (1, 2)
    ]
    assert moves_by_strategy(moved) == dict.fromkeys(STRATEGY_NAMES, 1)
    assert idle_strategies(moves_by_strategy(moved)) == []
    undone = record(3, "outcome", move="m", strategy="pack", result="undone")
    assert idle_strategies(moves_by_strategy([*moved[:-2], undone])) == ["pack made no move"]


def test_the_soak_tells_a_leak_from_warming_up():
    assert keeps_growing([100 + sample / 30 for sample in range(180)])
    assert not keeps_growing([100 + min(sample, 60) for sample in range(180)])


@pytest.mark.parametrize("one_off", [0, 1])
def test_the_soak_finds_a_leak_of_one_percent_in_its_second_half(one_off):
    assert keeps_growing([100 + 1.1 * sample / 90 for sample in range(180)], one_off)
    assert not keeps_growing([100 + 0.9 * sample / 90 for sample in range(180)], one_off)


def test_the_soak_allows_one_step_of_the_given_size_and_no_more():
    one_step = [80 + 0.9 * (sample > 100) for sample in range(180)]
    assert not keeps_growing(one_step, one_off=1)
    assert keeps_growing(one_step)
    two_steps = [level + 0.9 * (sample > 160) for sample, level in enumerate(one_step)]
    assert keeps_growing(two_steps, one_off=1)


def test_the_soak_finds_a_leak_that_begins_in_its_last_part():
    assert keeps_growing([80 + max(0, sample - 150) / 5 for sample in range(180)], one_off=1)
