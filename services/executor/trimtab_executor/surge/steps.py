"""The steps that the protocol chooses among, and the driver performs."""

from datetime import datetime
from enum import Enum
from typing import NamedTuple

from trimtab.objects.pods import Pod
from trimtab_executor.outcomes import Cause


class Action(Enum):
    """Each value completes "the API server refused to". A cost is a pod's deletion cost."""

    WAIT = "wait"
    NOMINATE = "nominate the target"
    UNGATE = "lift the stand-in's gate"
    LOWER_OLD_POD_COST = "mark the old pod"
    WITHDRAW_OLD_POD = "take the old pod out of its Services"
    HAND_OVER = "hand over"
    # The old pod has gone or failed, so hand over without lowering its cost or withdrawing it.
    HAND_OVER_EARLY = "adopt the stand-in"
    RESTORE_OLD_POD = "put the old pod back in its Services"
    REFUND_PDB_FOR_OLD_POD = "have the PDB count the old pod again"
    RESET_OLD_POD_COST = "unmark the old pod"
    TIDY = "tidy the new pod"
    WITHDRAW_STAND_IN = "take the stand-in out of its Services"
    RESTORE_STAND_IN = "put the stand-in back in its Services"
    REFUND_PDB_FOR_STAND_IN = "have the PDB count the stand-in again"
    DELETE_STAND_IN = "delete the stand-in"
    EVICT_STAND_IN = "evict the stand-in"

    @property
    def is_on_old_pod(self) -> bool:
        """Whether its write is to the old pod, or about it. Any other is for the stand-in."""
        return self in (
            Action.LOWER_OLD_POD_COST,
            Action.RESET_OLD_POD_COST,
            Action.WITHDRAW_OLD_POD,
            Action.RESTORE_OLD_POD,
            Action.REFUND_PDB_FOR_OLD_POD,
        )


class SurgeStep(NamedTuple):
    action: Action
    cause: Cause | None = None  # set if the step is part of an undo
    until: datetime | None = None  # the latest time at which a wait should end
    ask_pdb_about: Pod | None = None  # act only if a dry-run eviction of this pod is allowed
    debit_pdb_for: Pod | None = None  # and only once its PDB has been debited for this one
    force: bool = False  # delete with no grace period, as the pod's node and kubelet have gone
