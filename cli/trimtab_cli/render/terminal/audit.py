"""`trimtab audit`."""

from trimtab.base import clock
from trimtab.messages.audit import AuditRecord
from trimtab.messages.move import RENEW
from trimtab_cli.render.terminal.lines import print_lines

_NO_TARGET = "any node with room"


def print_records(records: list[AuditRecord], *, following: bool) -> None:
    if not records and not following:
        print_lines("No record matches.", stderr=True)
    for record in records:
        related_id = record.move or record.cycle or record.command or ""
        print_lines(f"{clock.format_time(record.at)}  {related_id:16}  {_described(record)}")


def _described(record: AuditRecord) -> str:
    """A refusal with no move's id is of a pod that stays. It has no route, nor has a removal."""
    if record.move and record.pod and not record.target and record.strategy != RENEW:
        record = record.model_copy(update={"target": _NO_TARGET})
    return f"{record} (strategy: {record.strategy})" if record.strategy else str(record)
