"""`trimtab import descheduler`."""

from typing import Annotated

import typer

subcommands = typer.Typer(
    help="Turn another tool's policy into settings.", no_args_is_help=True, rich_markup_mode=None
)


@subcommands.command()
def descheduler(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="A v1alpha2 policy, its ConfigMap, or its chart's values. - for stdin.",
        ),
    ],
) -> None:
    """Print the settings for a descheduler policy. What differs goes to stderr."""
    from trimtab.files.documents import MIB, display_name, parse_yaml, read_text
    from trimtab_app.descheduler.translate import translate
    from trimtab_cli.render.settings_yaml import settings_yaml
    from trimtab_cli.render.terminal.lines import print_lines
    from trimtab_cli.session import session

    with session(None):
        name = display_name(file)
        imported = translate(parse_yaml(read_text(file, 4 * MIB), name), name)
        print(settings_yaml(imported.settings), end="", flush=True)
        print_lines(*(f"note: {note}" for note in imported.notes), stderr=True)
