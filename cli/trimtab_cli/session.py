"""What surrounds every command: its settings, its logging, and any error as one message."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from trimtab.base.errors import BadInputError, TrimtabError
from trimtab.base.strategy_names import STRATEGY_NAMES
from trimtab.base.words import printable
from trimtab.files.settings_file import load_settings
from trimtab.process import logs
from trimtab.process.tracebacks import secrets_in, type_and_message
from trimtab.settings import Settings
from trimtab.settings.log import Log
from trimtab_cli.event_loop import StoppedError
from trimtab_scorer.ahp import consistent_weights

log = logging.getLogger(__name__)


@contextmanager
def session(
    config: str | None,
    log_level: str | None = None,
    log_format: str | None = None,
    *,
    own_namespace: str | None = None,
    strategies: Sequence[str] | None = None,
) -> Iterator[Settings]:
    """Load the settings, and turn any failure inside into a message and an exit code."""
    given = {"level": log_level, "format": log_format}
    log_flags = {name: str(value) for name, value in given.items() if value}
    log_settings = Log.model_validate(log_flags)  # until the settings are loaded
    logs.configure(log_settings)
    secrets: list[str] = []
    try:
        settings = load_settings(config)
        log_settings = settings.log.model_copy(update=log_flags)
        secrets = list(secrets_in(settings))
        logs.configure(log_settings, secrets)
        consistent_weights(settings.scoring.judgments)  # raises if they contradict each other
        if own_namespace:
            settings = settings.model_copy(update={"namespace": own_namespace})
        if strategies:
            settings = _with_strategies(settings, strategies)
        yield settings
    except BrokenPipeError:  # as after `| head`; the command-line library ends quietly on it
        raise
    except KeyboardInterrupt:
        sys.exit(StoppedError.exit_code)
    except Exception as raised:
        _report_and_exit(raised, log_settings, secrets)


def _with_strategies(settings: Settings, names: Sequence[str]) -> Settings:
    if unknown := [name for name in names if name not in STRATEGY_NAMES]:
        raise BadInputError(f"--strategy {unknown[0]!r} is not one of {', '.join(STRATEGY_NAMES)}.")
    return settings.with_strategies(name for name in STRATEGY_NAMES if name in names)


def _report_and_exit(raised: Exception, log_settings: Log, secrets: list[str]) -> NoReturn:
    errors = list(_flattened(raised))
    if bugs := [error for error in errors if not isinstance(error, TrimtabError)]:
        reported, summary = bugs[0], type_and_message(bugs[0], secrets)
        log.error("%s. This is a bug; please report it with this log.", summary, exc_info=raised)
    else:
        reported = errors[0]
        if log_settings.format == "json":
            log.error("%s", reported)
        else:
            print(f"trimtab: {printable(str(reported))}", file=sys.stderr)
    sys.exit(getattr(reported, "exit_code", 1))


def _flattened(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield from _flattened(member)
    else:
        yield error
