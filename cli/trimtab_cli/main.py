"""The command line. Each command imports what it needs late, so that `--help` is quick."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from trimtab_cli.commands import (
    apply,
    audit,
    cleanup,
    crds,
    cron,
    demo,
    doctor,
    drain,
    explain,
    import_settings,
    move,
    pause,
    plan,
    record,
    run,
    simulate,
    snapshot,
)
from trimtab_cli.completion import keep_candidates_on_one_line, kubectl_request_as_variables
from trimtab_cli.invocation import PLUGIN, program_name

_COMMANDS = (  # in the order that `--help` lists them
    plan.plan,
    apply.apply,
    snapshot.snapshot,
    record.record,
    simulate.simulate,
    move.move,
    drain.drain,
    run.run,
    pause.pause,
    pause.resume,
    explain.explain,
    doctor.doctor,
    cleanup.cleanup,
    audit.audit,
    demo.demo,
    crds.crds,
)


def _print_version(context: typer.Context, wanted: bool) -> None:
    if wanted and not context.resilient_parsing:  # which it is while a shell completes
        from importlib.metadata import version

        print(f"trimtab {version('trimtab')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def _new_app(*, add_completion: bool) -> typer.Typer:
    new = typer.Typer(
        help="Moves pods off hot Kubernetes nodes, by real usage and with no downtime.",
        callback=_root,
        no_args_is_help=True,
        add_completion=add_completion,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for command in _COMMANDS:
        new.command()(command)
    new.add_typer(cron.subcommands, name="cron")
    new.add_typer(import_settings.subcommands, name="import")
    return new


app = _new_app(add_completion=True)
# As a plugin it has no `--install-completion`, which would replace kubectl's own completion.
_plugin_app = _new_app(add_completion=False)


def collect_garbage_seldom() -> None:
    """Raise the garbage collector's threshold.

    At the default of 700 allocations, collecting takes half of a large cluster's cycle.
    """
    gc.set_threshold(200_000, 5, 10)
    atexit.register(gc.freeze)  # a last collection would only delay the exit


def main() -> None:
    # Our matrices are small: more threads would only spin, against a container's CPU limit.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # an ASCII terminal cannot show every name
        sys.stdout.reconfigure(errors="backslashreplace")
    collect_garbage_seldom()
    keep_candidates_on_one_line()
    name = program_name()
    (_plugin_app if name == PLUGIN else app)(prog_name=name)


def complete_for_kubectl() -> None:
    """kubectl runs this as `kubectl_complete-trimtab`, to complete `kubectl trimtab ...`."""
    os.environ.update(kubectl_request_as_variables(sys.argv[1:]))
    keep_candidates_on_one_line()
    typer.main.get_command(app)  # Typer loads its completers only for an app that offers them
    _plugin_app([], prog_name="trimtab")
