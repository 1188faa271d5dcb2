"""What the move protocol does next: a row for each of its branches."""

import pytest

from tests.services.executor.surge.situations import EARLIER, OPT_OUT, MidMove, seconds
from tests.support.world import NOW
from trimtab_executor.outcomes import BackoffScope, Outcome

PAUSED = {"spec": {"paused": True}}
SLOW = {"spec": {"minReadySeconds": 60}}
FAILED = {"status": {"phase": "Failed"}}
ELSEWHERE = {"spec": {"nodeName": "n3"}}
A_MINUTE_AGO = NOW - seconds(61)


def unprobed(age=29):
    """It settles for 30 seconds."""
    return MidMove(probe=False, age=age)


def short(age=40):
    """Its sibling is unready. Patience runs out when the stand-in is 61 seconds old."""
    return MidMove(sibling_on="n1", age=age).unready("sibling")


STEER = {
    "gated": (MidMove().gated(), "NOMINATE"),
    "nominated": (MidMove().gated(nominatedNodeName="n2"), "UNGATE"),
    "nominated to another node": (MidMove().gated(nominatedNodeName="n3"), "NOMINATE"),
}
WAIT_FOR_THE_STAND_IN = {
    "not yet scheduled": (MidMove().unscheduled(), "WAIT"),
    "not yet Ready": (MidMove().unready("stand-in"), "WAIT"),
    "unready after the cost is lowered": (
        MidMove().cost_lowered().unready("stand-in"),
        "RESET_OLD_POD_COST",
    ),
    "unready at the last moment": (
        MidMove().about_to_hand_over().unready("stand-in"),
        "RESTORE_OLD_POD",
    ),
    "settling": (unprobed(), "WITHDRAW_STAND_IN"),
    "settling, and withdrawn": (unprobed().withdrawn("stand-in"), "WAIT"),
    "settling after the cost is lowered": (unprobed().cost_lowered(), "RESET_OLD_POD_COST"),
    "settling, in no Service": (unprobed().where(endpoint_histories={}), "WAIT"),
    "settling, and may not be withdrawn": (
        unprobed().with_history("stand-in", withdrawal_refused=True),
        "WAIT",
    ),
    "settling, and needed": (unprobed().unready("old"), "WAIT"),
    "withdrawn, and needed": (unprobed().withdrawn("stand-in").unready("old"), "RESTORE_STAND_IN"),
    "withdrawn, and settled": (unprobed(31).withdrawn("stand-in"), "RESTORE_STAND_IN"),
    "withdrawn, and its kubelet is overdue": (
        unprobed(10).withdrawn("stand-in").where(now=NOW + seconds(30)),
        "WAIT",
    ),
    "settled": (unprobed(31), "LOWER_OLD_POD_COST"),
    "with a probe it need not settle": (MidMove(age=2), "LOWER_OLD_POD_COST"),
    "Ready within this second": (MidMove(age=0), "WAIT"),
    "within minReadySeconds": (MidMove().patched("deployment", SLOW), "WAIT"),
    "likewise, after the cost is lowered": (
        MidMove().cost_lowered().patched("deployment", SLOW),
        "RESET_OLD_POD_COST",
    ),
}
WAIT_FOR_THE_WORKLOAD = {
    "short": (short(), "WAIT"),
    "short after the cost is lowered": (short().cost_lowered(), "RESET_OLD_POD_COST"),
    "short at the last moment": (short().about_to_hand_over(), "RESTORE_OLD_POD"),
    "short for too long": (short(90), "WITHDRAW_STAND_IN replicas-not-ready"),
    "paused": (MidMove().patched("deployment", PAUSED), "WAIT"),
    "paused for too long": (
        MidMove(age=90).patched("deployment", PAUSED),
        "WITHDRAW_STAND_IN workload-paused",
    ),
    "the old pod has gone": (MidMove().deleted("old"), "HAND_OVER_EARLY"),
    "it has failed": (MidMove().patched("old", FAILED), "HAND_OVER_EARLY"),
    "it is unready": (MidMove().unready("old"), "HAND_OVER_EARLY"),
    "it is withdrawn, on a lost node": (
        MidMove().cost_lowered().withdrawn("old").unready("n1"),
        "HAND_OVER_EARLY",
    ),
    "it is unready, and so is a sibling": (short().unready("old"), "WAIT"),
    "it is unready during a scaling": (
        MidMove().unready("old").patched("replica-set", {"spec": {"replicas": 2}}),
        "WAIT",
    ),
}
MARK_WITHDRAW_AND_HAND_OVER = {
    "at rest": (MidMove(), "LOWER_OLD_POD_COST"),
    "cost lowered": (MidMove().cost_lowered(), "WITHDRAW_OLD_POD"),
    "in no Service": (MidMove().cost_lowered().where(endpoint_histories={}), "HAND_OVER"),
    "with a preStop sleep": (
        MidMove().cost_lowered().with_history("old", lacks_pre_stop_sleep=False),
        "HAND_OVER",
    ),
    "still in an EndpointSlice": (MidMove().cost_lowered().withdrawn("old", out_for=None), "WAIT"),
    "out for 6 s": (MidMove().cost_lowered().withdrawn("old", 6, put_back=6.2), "WAIT"),
    "out for 7 s since a sync": (
        MidMove().cost_lowered().withdrawn("old", 7, put_back=7.2),
        "HAND_OVER",
    ),
    "a sync may come at any moment": (MidMove().cost_lowered().withdrawn("old", 7), "WAIT"),
    "the next sync is due": (MidMove().cost_lowered().withdrawn("old", 9.6, put_back=9.8), "WAIT"),
    "no sync is coming": (MidMove().cost_lowered().withdrawn("old", 11), "HAND_OVER"),
    "it will not stay out": (
        MidMove().cost_lowered().with_history("old", first_withdrawal_at=A_MINUTE_AGO),
        "RESET_OLD_POD_COST withdrawal-failed",
    ),
}
TIDY = {
    "a pod too many": (MidMove().cost_lowered().handed_over(), "WAIT"),
    "so for a minute": (MidMove().cost_lowered().handed_over(60), "WAIT"),
    "so for longer": (MidMove().cost_lowered().handed_over(61), "held old-pod-not-deleted"),
    "the old pod has gone": (MidMove().handed_over().deleted("old"), "TIDY"),
    "too late to undo": (MidMove().handed_over().deleted("old").undoing(), "TIDY"),
    "the ReplicaSet has gone": (MidMove().handed_over().deleted("replica-set"), "TIDY"),
    "tidied": (MidMove().handed_over().deleted("old").tidied(), "moved"),
    "a sibling went": (
        MidMove("n1").cost_lowered().handed_over().deleted("sibling"),
        "RESET_OLD_POD_COST",
    ),
    "so, and tidied": (
        MidMove("n1").handed_over().deleted("sibling").tidied(),
        "missed other-pod-deleted",
    ),
    "adopted while gated": (MidMove().gated().handed_over(), "DELETE_STAND_IN marks-stripped"),
}
UNDO = {
    "a new cause": (
        MidMove().cost_lowered().patched("old", OPT_OUT),
        "RESET_OLD_POD_COST pod-opted-out",
    ),
    "the old pod is withdrawn": (
        MidMove().about_to_hand_over().undoing(),
        f"RESTORE_OLD_POD {EARLIER}",
    ),
    "so, on a lost node": (
        MidMove().cost_lowered().withdrawn("old").unready("n1").undoing(),
        f"RESET_OLD_POD_COST {EARLIER}",
    ),
    "an unready stand-in": (MidMove().unready("stand-in").undoing(), f"DELETE_STAND_IN {EARLIER}"),
    "a serving one": (MidMove().undoing(), f"WITHDRAW_STAND_IN {EARLIER}"),
    "still listed": (MidMove().withdrawn("stand-in", out_for=None).undoing(), f"WAIT {EARLIER}"),
    "out for 3 s": (MidMove().withdrawn("stand-in", 3, put_back=3).undoing(), f"WAIT {EARLIER}"),
    "out for 7 s": (
        MidMove().withdrawn("stand-in", 7, put_back=7).undoing(),
        f"DELETE_STAND_IN {EARLIER}",
    ),
    "in no Service": (
        MidMove().where(endpoint_histories={}).undoing(),
        f"DELETE_STAND_IN {EARLIER}",
    ),
    "with a preStop sleep": (
        MidMove().with_history("stand-in", lacks_pre_stop_sleep=False).undoing(),
        f"DELETE_STAND_IN {EARLIER}",
    ),
    "it will not stay out": (
        MidMove().with_history("stand-in", first_withdrawal_at=A_MINUTE_AGO).undoing(),
        f"DELETE_STAND_IN {EARLIER}",
    ),
    "the workload needs it": (short().undoing(), "WAIT"),
    "the old pod shows as Ready, on a lost node": (MidMove().unready("n1").undoing(), "WAIT"),
    "so, with a sibling elsewhere, for too long": (
        MidMove(sibling_on="n3", age=90).unready("n1").undoing(),
        f"held {EARLIER}",
    ),
    "a PDB needs it": (MidMove().where(pdb_needs_stand_in=True).undoing(), "WAIT"),
    "needed once it is out": (
        MidMove().withdrawn("stand-in", 7, put_back=7).unready("old").undoing(),
        "RESTORE_STAND_IN",
    ),
    "needed for too long": (short(90).undoing(), f"WITHDRAW_STAND_IN {EARLIER}"),
    "so, and out": (
        short(90).withdrawn("stand-in", 7, put_back=7).undoing(),
        f"EVICT_STAND_IN {EARLIER}",
    ),
    "the last ready pod": (MidMove(age=90).unready("old").undoing(), f"held {EARLIER}"),
}
SOMETHING_WAS_DELETED = {
    "the namespace": (MidMove().cost_lowered().where(namespace=None), "undone namespace-deleted"),
    "the target": (MidMove().deleted("n2"), "DELETE_STAND_IN target-deleted"),
    "the target, after the cost is lowered": (
        MidMove().cost_lowered().deleted("n2"),
        "RESET_OLD_POD_COST",
    ),
    "the target of a needed one": (
        MidMove().unready("old").deleted("n2"),
        "DELETE_STAND_IN target-deleted",
    ),
    "the target of one that landed elsewhere": (
        MidMove().patched("stand-in", ELSEWHERE).deleted("n2"),
        "WITHDRAW_STAND_IN stand-in-misplaced",
    ),
    "the stand-in": (MidMove().deleted("stand-in"), "undone stand-in-deleted"),
    "it, after the cost is lowered": (
        MidMove().cost_lowered().deleted("stand-in"),
        "RESET_OLD_POD_COST",
    ),
    "it, at the last moment": (
        MidMove().about_to_hand_over().deleted("stand-in"),
        "RESTORE_OLD_POD",
    ),
    "it, during an undo": (MidMove().undoing().deleted("stand-in"), f"undone {EARLIER}"),
    "it, with the target": (MidMove().deleted("n2").deleted("stand-in"), "undone target-deleted"),
    "it, after the hand-over": (
        MidMove().handed_over(1).deleted("stand-in"),
        "missed deleted-after-hand-over",
    ),
    "both pods": (MidMove().deleted("old").deleted("stand-in"), "missed both-pods-gone"),
}
TABLES = {
    "steer": STEER,
    "stand-in": WAIT_FOR_THE_STAND_IN,
    "workload": WAIT_FOR_THE_WORKLOAD,
    "old pod": MARK_WITHDRAW_AND_HAND_OVER,
    "tidy": TIDY,
    "undo": UNDO,
    "deleted": SOMETHING_WAS_DELETED,
}


def rows():
    for title, table in TABLES.items():
        for name, row in table.items():
            yield pytest.param(*row, id=f"{title}: {name}")


def summary(step):
    """Its action or result, and the code of its cause."""
    if isinstance(step, Outcome):
        return f"{step.result} {step.code}" if step.code else step.result
    return f"{step.action.name} {step.cause.code}" if step.cause else step.action.name


@pytest.mark.parametrize(("move", "expected"), list(rows()))
def test_the_next_step(move, expected):
    assert summary(move.step()) == expected


def test_the_pdb_is_asked_before_a_pod_that_it_may_need_is_taken_away():
    def asked_about(move):
        pod = move.step().ask_pdb_about
        return pod and ("old" if pod.uid == move.move.pod_uid else "stand-in")

    assert asked_about(MidMove().cost_lowered()) == "old"
    assert asked_about(MidMove().about_to_hand_over()) == "old"
    assert asked_about(MidMove().unready("old")) == "old"
    assert asked_about(MidMove().deleted("old")) is None
    assert asked_about(short(90).undoing()) == "stand-in"
    assert asked_about(MidMove().undoing()) is None


def test_a_wait_ends_when_the_next_step_is_due():
    assert MidMove().patched("deployment", SLOW).step().until == NOW + seconds(21)
    assert MidMove().cost_lowered().withdrawn("old", 6, put_back=6).step().until == NOW + seconds(1)
    assert MidMove().cost_lowered().withdrawn("old", out_for=None).step().until == NOW + seconds(
        0.25
    )


def test_only_a_stand_in_on_a_deleted_node_is_deleted_by_force():
    step = MidMove().deleted("n2").step()
    assert (step.force, step.cause.reason) == (True, "node n2 was deleted")
    assert not MidMove().gated().deleted("n2").step().force
    assert not MidMove().unready("stand-in").undoing().step().force


def test_a_move_that_ends_with_both_pods_gone_backs_nothing_off():
    lost_stand_in = MidMove().handed_over(1).deleted("stand-in")
    assert lost_stand_in.step().backoff is BackoffScope.WORKLOAD
    assert lost_stand_in.deleted("old").step().backoff is BackoffScope.NONE


def test_an_outcome_names_the_replacement_and_its_node():
    move = MidMove().handed_over().deleted("old").tidied()
    assert (move.step().replacement, move.step().landed_on) == (move.move.stand_in, "n2")
