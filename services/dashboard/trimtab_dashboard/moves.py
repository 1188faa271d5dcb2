"""The recent moves that the page lists, put together from their audit records."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from trimtab.messages.audit import AuditRecord, newer_record
from trimtab.messages.move import RENEW

# Reviewed moves have a limit of their own. A review comes long after its move, so under one limit
# the newer moves would crowd the reviewed ones out.
_MOST_UNREVIEWED, _MOST_REVIEWED = 200, 100
_OUTCOME_OVERDUE = timedelta(minutes=30)  # after this, a command's outcome is presumed lost
_STAGE_BY_KIND = {"proposal": "proposed", "command": "ordered", "review": "moved"}


def is_about_a_move(record: AuditRecord) -> bool:
    return bool(record.move and (record.kind in _STAGE_BY_KIND or record.result))


@dataclass
class _MoveRecords:
    order: AuditRecord | None = None  # a command or, in a dry run, a proposal
    outcome: AuditRecord | None = None
    review: AuditRecord | None = None

    def add(self, record: AuditRecord) -> None:
        if record.kind == "review":
            self.review = record
        elif not record.result:
            self.order = newer_record(self.order, record)
        # A repeated command is refused, as its pod has gone. That does not undo the move.
        elif not (self.outcome and self.outcome.result == "moved"):
            self.outcome = newer_record(self.outcome, record)

    @property
    def latest(self) -> AuditRecord:
        """The newest record. That may be the order, since a refused move can be ordered again."""
        if self.order and self.outcome:
            return newer_record(self.order, self.outcome)
        only = self.order or self.outcome or self.review
        assert only is not None
        return only


class RecentMoves:
    def __init__(self, review_after: timedelta) -> None:
        self._review_after = review_after
        self._by_id: dict[str, _MoveRecords] = {}

    def add(self, record: AuditRecord) -> None:
        assert record.move is not None
        move = self._by_id.setdefault(record.move, _MoveRecords())
        move.add(record)
        self._drop_the_oldest_if_full(reviewed=move.review is not None)

    def as_json(self, now: datetime) -> list[dict[str, Any]]:
        newest_first = sorted(self._by_id.values(), key=lambda move: move.latest.at, reverse=True)
        return [self._move_as_json(move, now) for move in newest_first]

    def _drop_the_oldest_if_full(self, *, reviewed: bool) -> None:
        ids = [id_ for id_, move in self._by_id.items() if bool(move.review) == reviewed]
        if len(ids) > (_MOST_REVIEWED if reviewed else _MOST_UNREVIEWED):
            del self._by_id[min(ids, key=lambda id_: self._by_id[id_].latest.at)]

    def _move_as_json(self, move: _MoveRecords, now: datetime) -> dict[str, Any]:
        latest = move.latest
        age, stage = now - latest.at, latest.result or _STAGE_BY_KIND[latest.kind]
        gain = move.review and move.review.reason
        strategy = latest.strategy or (move.order.strategy if move.order else None)
        # The planner reviews only its own moves, and only `balance` makes them for a gain.
        if not gain and stage == "moved" and move.order and strategy in (None, "balance"):
            gain = "being measured" if age < 2 * self._review_after else "not measured"
        return {
            "at": latest.at.timestamp(),
            "pod": latest.pod,
            "from": latest.source,
            "to": latest.target,
            "route": _route(move.order or latest, latest.target, strategy),
            "strategy": strategy,
            "stage": "no outcome" if stage == "ordered" and age > _OUTCOME_OVERDUE else stage,
            "why": move.order and move.order.reason,
            "outcome": latest.reason if latest.result else None,
            "gain": gain,
        }


def _route(order: AuditRecord, target: str | None, strategy: str | None) -> str:
    """`target` is where the pod landed, once that is known."""
    if strategy == RENEW and not order.target:
        return f"removed from {order.source}" if order.source else "removed"
    if strategy == RENEW and target == order.source:
        return f"replaced on {target}"
    return f"{order.source} → {target or 'any node with room'}"
