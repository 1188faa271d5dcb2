"""`trimtab record`: a cluster, and its pods' usage history from Prometheus."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.base import clock
from trimtab.base.arrays import Mask
from trimtab.base.errors import BadInputError, TrimtabError
from trimtab.base.words import pluralize
from trimtab.cluster.state import Cluster
from trimtab.criteria.arrays import COLUMNS
from trimtab.criteria.table import CHANNELS, CPU, NETWORK
from trimtab.files.documents import MIB
from trimtab.files.recorded_stalls import BYTES_PER_STALL, RecordedStalls
from trimtab.files.recording import MAX_BYTES, Recording, check_destination, write_recording
from trimtab.kube.rights import require_rights
from trimtab.kube.view import ClusterView
from trimtab.objects.pods import Pod
from trimtab.settings import Settings
from trimtab.settings.metrics import Metrics
from trimtab_app.connect import open_api, rights_to
from trimtab_app.own_namespace import configured_namespace
from trimtab_app.progress import ProgressBar, no_progress_bar
from trimtab_collector.sources.deleted_pods import UsageHistoryPage
from trimtab_collector.sources.prometheus import Prometheus

SAMPLES_PER_PAGE = 500_000
_STEPS_PER_PAGE = 288  # Prometheus refuses more than 11,000, and is slow long before
_LONGEST_STEP = timedelta(hours=24)
_BYTES_PER_SAMPLE = len(CHANNELS) * np.dtype(np.float32).itemsize
_BYTES_PER_CHARACTER = 4  # numpy stores names as UTF-32, each as long as the longest
_LEAST_FRACTION_WORTH_A_WARNING = 0.0005  # any less would print as 0.0%


class _History(NamedTuple):
    usage: NDArray[np.float32]  # step x pod x channel
    has_data: Mask  # by step
    cores_left_out: float  # of workloads that have no pod now, summed over the steps


async def record_cluster(
    kubeconfig: str | None,
    context: str | None,
    settings: Settings,
    folder: str,
    *,
    last: str,
    step: str,
    progress_bar: ProgressBar = no_progress_bar,
) -> tuple[Recording, list[str]]:
    """Returns the recording that it wrote to the folder, and warnings about it."""
    step_seconds = round(_parse_duration("--step", step).total_seconds())
    if not 1 <= step_seconds <= _LONGEST_STEP.total_seconds():
        raise BadInputError("--step must be from 1s to 24h.")
    steps = int(_parse_duration("--last", last).total_seconds() // step_seconds)
    if not steps:
        raise BadInputError("--last must be one --step at least.")
    if not settings.metrics.prometheus.url:
        raise BadInputError(
            "History comes from Prometheus. Set metrics.prometheus.url, "
            "or TRIMTAB_METRICS__PROMETHEUS__URL."
        )
    check_destination(folder)
    async with open_api(kubeconfig, context) as api:
        await require_rights(api, rights_to("list"))
        view = ClusterView(api, configured_namespace(api, settings))
        await view.load()
    recording, warnings = await read_history(
        view.cluster, settings.metrics, steps, step_seconds, clock.now(), progress_bar
    )
    write_recording(recording, folder)
    return recording, warnings


async def read_history(
    cluster: Cluster,
    metrics: Metrics,
    steps: int,
    step_seconds: int,
    now: datetime,
    progress_bar: ProgressBar = no_progress_bar,
) -> tuple[Recording, list[str]]:
    """The recording, and warnings about it."""
    pods, step = _running_pods(cluster), timedelta(seconds=step_seconds)
    _check_size(pods, steps)
    # Query frontends, such as Thanos's, round a range to whole steps whatever was asked for.
    start = (int(now.timestamp()) // step_seconds - steps) * step_seconds
    async with Prometheus(cluster, _with_rates_over(step, metrics)) as prometheus:
        usage, has_data, cores_left_out = await _read_pages(
            prometheus, pods, start, steps, step_seconds, progress_bar
        )
        keys = [*sorted(cluster.keys("Node")), *(pod.key for pod in pods)]
        stalls = await _read_stalls(prometheus, keys, start, steps, step_seconds)
    cores = float(usage[:, :, COLUMNS[CPU]].sum(dtype=float))
    if not cores:
        raise TrimtabError(
            "Prometheus has no usage for these pods in that time. Check that it scrapes this "
            "cluster's cAdvisor, and metrics.prometheus.matcher."
        )
    # A pod on the host's network reports the whole node's traffic as its own.
    usage[:, [pod.spec.host_network for pod in pods], COLUMNS[NETWORK]] = 0

    first_step = int(has_data.argmax())
    began = datetime.fromtimestamp(start, UTC) + first_step * step
    latest_step_with_data = np.maximum.accumulate(np.where(has_data, np.arange(steps), 0))
    without_gaps = usage[latest_step_with_data[first_step:]]

    warnings = []
    if first_step:
        warnings.append(
            f"Prometheus has nothing before {clock.format_time(began)}, so it starts there."
        )
    if gaps := int((~has_data[first_step:]).sum()):
        warnings.append(
            f"Prometheus has nothing for {pluralize(gaps, 'step')}, which repeat the one before."
        )
    left_out = cores_left_out / (cores_left_out + cores)
    if left_out >= _LEAST_FRACTION_WORTH_A_WARNING:
        warnings.append(
            f"{left_out:.1%} of the CPU was used by workloads with no pod now, and is left out."
        )
    if stalls and not _has_room_for(stalls, without_gaps):
        stalls = None
        warnings.append(f"Pressure stall figures are left out, to stay in {MAX_BYTES // MIB} MiB.")
    stalls = stalls and stalls.since(first_step)
    return Recording(
        cluster, [pod.key for pod in pods], without_gaps, began, step, stalls
    ), warnings


async def _read_pages(
    prometheus: Prometheus,
    pods: list[Pod],
    start: int,
    steps: int,
    step_seconds: int,
    progress_bar: ProgressBar,
) -> _History:
    usage = np.zeros((steps, len(pods), len(CHANNELS)), np.float32)
    has_data, cores_left_out = np.zeros(steps, bool), 0.0
    page_steps = _page_steps(len(pods))
    first_steps = range(0, steps, page_steps)
    with progress_bar("Reading history", len(first_steps)) as advance:
        for first in first_steps:
            size = min(page_steps, steps - first)
            page = UsageHistoryPage(pods, size)
            # A rate looks back, so each step is asked for at its end.
            end_of_first = start + (first + 1) * step_seconds
            async for series in prometheus.pod_history(end_of_first, size, step_seconds):
                page.add(*series)
            usage[first : first + size] = page.usage()
            has_data[first : first + size] = page.has_data
            cores_left_out += page.cores_left_out
            advance()
    return _History(usage, has_data, cores_left_out)


async def _read_stalls(
    prometheus: Prometheus, keys: list[str], start: int, steps: int, step_seconds: int
) -> RecordedStalls | None:
    """None if Prometheus has no such figures for these nodes and pods."""
    stalls, rows = None, {key: row for row, key in enumerate(keys)}
    page_steps = _page_steps(len(keys))
    for first in range(0, steps, page_steps):
        size, end_of_first = min(page_steps, steps - first), start + (first + 1) * step_seconds
        history = prometheus.stall_history(end_of_first, size, step_seconds)
        async for key, field, sampled, values in history:
            if key in rows:
                stalls = stalls or RecordedStalls.empty(keys, steps)
                stalls.series[field][rows[key], first + sampled] = values
    return stalls


def _page_steps(series: int) -> int:
    return max(1, min(_STEPS_PER_PAGE, SAMPLES_PER_PAGE // series))


def _has_room_for(stalls: RecordedStalls, usage: NDArray[np.float32]) -> bool:
    name_bytes = 2 * _BYTES_PER_CHARACTER * max(map(len, stalls.keys))  # pods are named twice
    size = len(stalls.keys) * (len(usage) * BYTES_PER_STALL + name_bytes)
    return usage.nbytes + size <= MAX_BYTES - MIB


def _with_rates_over(step: timedelta, metrics: Metrics) -> Metrics:
    """A rate must cover its whole step, or the use in between would be missed."""
    window = max(step, metrics.prometheus.rate_window)
    prometheus = metrics.prometheus.model_copy(update={"rate_window": window})
    return metrics.model_copy(update={"prometheus": prometheus})


def _running_pods(cluster: Cluster) -> list[Pod]:
    pods = [pod for pod in cluster.pods if pod.live and pod.spec.node_name]
    if not pods:
        raise TrimtabError("The cluster has no running pods to record.")
    return sorted(pods, key=lambda pod: pod.key)


def _check_size(pods: list[Pod], steps: int) -> None:
    name_bytes = _BYTES_PER_CHARACTER * max(len(pod.key) for pod in pods)
    if len(pods) * (steps * _BYTES_PER_SAMPLE + name_bytes) > MAX_BYTES - MIB:
        raise BadInputError(
            f"{pluralize(len(pods), 'pod')} for {pluralize(steps, 'step')} would pass the limit of "
            f"{MAX_BYTES // MIB} MiB. Shorten --last, or lengthen --step."
        )


def _parse_duration(flag: str, text: str) -> timedelta:
    try:
        return clock.parse_duration_with_days(text)
    except ValueError as error:
        raise BadInputError(
            f"{flag} must be a duration such as 7d, 12h or 5m, not {text!r}."
        ) from error
