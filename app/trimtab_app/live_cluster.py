"""Reading a live cluster and its usage, once."""

import asyncio
import logging

from trimtab.base import clock
from trimtab.base.errors import TrimtabError
from trimtab.cluster.state import Cluster
from trimtab.kube.api import Api
from trimtab.kube.rights import require_rights
from trimtab.kube.view import ClusterView
from trimtab.settings import Settings
from trimtab_app.connect import open_api, rights_to
from trimtab_app.own_namespace import installed_namespace
from trimtab_collector.measure import measure
from trimtab_collector.samples import MetricSource, Samples
from trimtab_collector.smoothing import SmoothedUsage
from trimtab_collector.sources.choice import open_metric_source, rights_to_measure
from trimtab_planner.node_loads import Measurements

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_READS = (1, 4, 15)


async def read_live_cluster(
    kubeconfig: str | None, context: str | None, settings: Settings, *, needs_metrics: bool = True
) -> Cluster:
    """The cluster, with its usage as metrics objects, as in a snapshot."""
    async with open_api(kubeconfig, context) as api:
        await require_rights(
            api, rights_to("list") + (rights_to_measure(settings) if needs_metrics else [])
        )
        view = ClusterView(api, await installed_namespace(api, settings))
        await view.load()
        read = read_samples if needs_metrics else _samples_if_any
        samples = await read(api, view.cluster, settings)  # last, to be fresh
    for item in samples.objects():
        view.cluster.put(item)
    return view.cluster


async def read_samples(api: Api, cluster: Cluster, settings: Settings) -> Samples:
    async with open_metric_source(api, cluster, settings) as metric_source:
        samples = await metric_source.read()
        if settings.metrics.source == "kubelet":
            return await _read_again_for_rates(metric_source, samples)
        return samples


async def measurements_if_any(api: Api, cluster: Cluster, settings: Settings) -> Measurements:
    """For a choice of target that can make do with the pods' requests."""
    samples = await _samples_if_any(api, cluster, settings)
    return Measurements(measure(SmoothedUsage(), samples, cluster, settings, clock.now())[1])


async def _samples_if_any(api: Api, cluster: Cluster, settings: Settings) -> Samples:
    try:
        return await read_samples(api, cluster, settings)
    except TrimtabError as error:
        log.warning("Choosing nodes by requests, as there are no metrics. %s", error)
        return Samples({}, {})


async def _read_again_for_rates(metric_source: MetricSource, first: Samples) -> Samples:
    """Kubelets give byte counters, so rates need a second read, after the counters have moved."""
    earlier = {**first.nodes, **first.pods}
    for seconds in _SECONDS_BETWEEN_READS:
        await asyncio.sleep(seconds)
        latest = await metric_source.read()
        later = {**latest.nodes, **latest.pods}
        if all(later[key].at > earlier[key].at for key in later.keys() & earlier.keys()):
            break
    return latest
