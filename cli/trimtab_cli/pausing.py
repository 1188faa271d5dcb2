"""`trimtab pause` and `trimtab resume`."""

import logging

from trimtab import clock
from trimtab.errors import BadInputError, TrimtabError
from trimtab.messages import AuditRecord
from trimtab.pacing import Halt, Pacing
from trimtab.settings import Settings
from trimtab.words import printable
from trimtab_cli import live
from trimtab_cli.orders import put_on_record
from trimtab_cli.shell import print_json
from trimtab_executor.state import PacingState

log = logging.getLogger(__name__)


def halt_for(duration: str | None, reason: str) -> Halt:
    now = clock.now()
    try:
        until = None if duration is None else now + clock.parse_duration(duration)
    except ValueError as error:
        raise BadInputError(f"--for: {error}.") from error
    if until == now:
        raise BadInputError("--for must be longer than 0s. To end a pause, run `trimtab resume`.")
    return Halt(at=now, until=until, reason=reason[:300])


async def set_halt(
    kubeconfig: str | None,
    context: str | None,
    settings: Settings,
    halt: Halt | None,
    *,
    as_json: bool,
) -> None:
    """With no `halt`, lift both an operator's pause and the breaker's."""

    def change(pacing: Pacing) -> Pacing:
        return pacing.model_copy(update={"halt": halt}) if halt else pacing.resumed()

    async with live.connect(kubeconfig, context) as api:
        found = await live.executor_namespaces(api, settings.namespace)
        if not found and not settings.namespace:
            raise TrimtabError(
                "Found no executor's Lease, so this would reach no running Trimtab. To go on, name "
                "the namespace that it keeps its state in: --namespace NS."
            )
        homes = found or [live.own_namespace(api, settings)]
        missed = [] if found else await live.executor_namespaces(api, None)
        changes = [await PacingState(api, home).update(change) for home in homes]
    if halt:
        news = f"Paused: {halt}. Moves under way will finish."
        for earlier in {before.halt for before, _ in changes if before.halted(halt.at)}:
            news += f" This replaces an earlier pause: {earlier}."
    else:
        news = (
            "Resumed."
            if any(before.paused(clock.now()) for before, _ in changes)
            else "It was not paused."
        )
    if any(before != after for before, after in changes):
        await put_on_record([AuditRecord(at=clock.now(), kind="pause", reason=news)], settings)
    if as_json:
        print_json({"paused": halt is not None, "namespaces": homes})
    else:
        print(printable(f"{news} (Namespace: {', '.join(homes)})"))
    if missed:
        raise TrimtabError(
            f"That reached no executor. Trimtab's is in {', '.join(missed)}: "
            f"run this again with --namespace {missed[0]}."
        )
    if not found:
        log.warning(
            "%s has no executor's Lease, or you may not list Leases. Is it Trimtab's namespace?",
            homes[0],
        )
