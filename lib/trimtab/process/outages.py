"""Waiting out an outage of Kafka or Redis."""

import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from trimtab.base.errors import OutageError
from trimtab.base.retry import Retry
from trimtab.process.health import HEALTH
from trimtab.process.logs import DeduplicatingLog

log = logging.getLogger(__name__)

T = TypeVar("T")


async def retry_during_outage(attempt: Callable[[], Awaitable[T]]) -> T:
    """Keep trying through an outage of Kafka or Redis, and be unready while it lasts."""
    try:  # with no preparations, since every message that is read comes through here
        return await attempt()
    except OutageError as error:
        cause = str(error)
    retry, problem = Retry(first=0.2, longest=5), DeduplicatingLog(log)
    with HEALTH.outage() as report_unready:
        while True:
            problem.report("outage", f"{cause} Retrying.")
            report_unready(cause)
            await retry.wait()
            try:
                result = await attempt()
            except OutageError as error:
                cause = str(error)
            else:
                log.info("Recovered.")
                return result
