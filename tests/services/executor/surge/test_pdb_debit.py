"""When a surge debits a PDB, and when it gives the disruption back."""

import pytest

from tests.services.executor.surge.situations import MidMove
from tests.support.world import NOW
from trimtab_executor.surge.pdb_debit import debit_patch


def in_no_service():
    return MidMove().where(endpoint_histories={})


def settling():
    return MidMove(probe=False, age=5)


def needed_for_too_long():
    return MidMove(sibling_on="n1", age=90).unready("sibling").undoing()


def summary(move):
    def whose(pod):
        return "old" if pod.uid == move.move.pod_uid else "stand-in"

    step = move.step()
    before = {"ask": step.ask_pdb_about, "debit": step.debit_pdb_for}
    return ", ".join([*(f"{k} {whose(pod)}" for k, pod in before.items() if pod), step.action.name])


DEBITS = {
    "a withdrawal": (MidMove().cost_lowered().with_pdb(), "ask old, debit old, WITHDRAW_OLD_POD"),
    "with no PDB": (MidMove().cost_lowered(), "ask old, WITHDRAW_OLD_POD"),
    "again, after the kubelet's sync": (
        MidMove().cost_lowered().with_pdb(debited="old"),
        "WITHDRAW_OLD_POD",
    ),
    "so, with the PDB short": (
        MidMove().cost_lowered().with_pdb(debited="old", healthy=0),
        "ask old, WITHDRAW_OLD_POD",
    ),
    "a hand-over after it": (
        MidMove().about_to_hand_over().with_pdb(debited="old"),
        "ask old, HAND_OVER",
    ),
    "a hand-over with no withdrawal": (
        in_no_service().cost_lowered().with_pdb(),
        "ask old, debit old, HAND_OVER",
    ),
    "an old pod that has failed": (MidMove().unready("old").with_pdb(), "ask old, HAND_OVER_EARLY"),
    "a settling stand-in": (settling().with_pdb(), "debit stand-in, WITHDRAW_STAND_IN"),
    "an undo": (MidMove().undoing().with_pdb(), "debit stand-in, WITHDRAW_STAND_IN"),
    "with no withdrawal": (in_no_service().undoing().with_pdb(), "debit stand-in, DELETE_STAND_IN"),
    "of an unready stand-in": (
        MidMove().unready("stand-in").undoing().with_pdb(),
        "DELETE_STAND_IN",
    ),
}
REFUNDS = {
    "the old pod serves first": (
        MidMove().about_to_hand_over().with_pdb(debited="old").undoing(),
        "RESTORE_OLD_POD",
    ),
    "then counts again": (
        MidMove().cost_lowered().with_pdb(debited="old").undoing(),
        "REFUND_PDB_FOR_OLD_POD",
    ),
    "not before the ReplicaSet has deleted a pod": (
        MidMove().cost_lowered().handed_over(1).with_pdb(debited="old"),
        "WAIT",
    ),
    "a stand-in that has settled": (
        MidMove().with_pdb(debited="stand-in"),
        "REFUND_PDB_FOR_STAND_IN",
    ),
    "one that is needed while it settles": (
        settling().unready("old").with_pdb(debited="stand-in"),
        "REFUND_PDB_FOR_STAND_IN",
    ),
    "or in an undo": (
        MidMove().unready("old").undoing().with_pdb(debited="stand-in"),
        "REFUND_PDB_FOR_STAND_IN",
    ),
    "one that another driver has handed over": (
        MidMove().handed_over().deleted("old").with_pdb(debited="stand-in"),
        "REFUND_PDB_FOR_STAND_IN",
    ),
    "one whose eviction would be a second debit": (
        needed_for_too_long().where(endpoint_histories={}).with_pdb(debited="stand-in"),
        "REFUND_PDB_FOR_STAND_IN",
    ),
}


@pytest.mark.parametrize(("move", "expected"), DEBITS.values(), ids=DEBITS)
def test_a_pdb_is_debited_once_before_a_ready_pod_is_taken_away(move, expected):
    assert summary(move) == expected


@pytest.mark.parametrize(("move", "expected"), REFUNDS.values(), ids=REFUNDS)
def test_it_is_refunded_for_a_pod_that_stays(move, expected):
    assert summary(move) == expected


def test_an_evictions_debit_for_the_old_pod_is_left_alone():
    assert MidMove().with_pdb(debited="old").deleted("stand-in").step().result == "undone"


@pytest.mark.parametrize(("healthy", "left"), [(3, 1), (2, 0), (1, 0)])
def test_a_debit_takes_one_disruption_if_there_is_any(healthy, left):
    situation = MidMove().with_pdb(healthy=healthy).situation()
    status = debit_patch(situation.pdbs[0], situation.stand_in, NOW)["status"]
    assert status["disruptionsAllowed"] == left
    assert list(status["disruptedPods"]) == [situation.stand_in.name]
