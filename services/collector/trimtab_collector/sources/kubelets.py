"""Usage from each kubelet's summary API.

We dial the kubelets ourselves, which needs `nodes/stats`. Going through the API server would need
`nodes/proxy`, which also allows running commands in every container.
"""

import asyncio
import logging
import math
import re
from collections.abc import Hashable
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple, Self

import aiohttp
import msgspec
from yarl import URL

from trimtab.base.errors import BadInputError, TrimtabError
from trimtab.cluster.state import Cluster
from trimtab.kube.credentials import Access, Credentials
from trimtab.objects.kubelet_summary import Network, Stats, Summary
from trimtab.objects.nodes import Node
from trimtab.process.logs import DeduplicatingLog
from trimtab.process.tls import tls_context
from trimtab.settings import Settings
from trimtab_collector.samples import BITS_PER_BYTE, Sample, Samples
from trimtab_collector.sources.network_interfaces import link_rate

_MOST_CONCURRENT_REQUESTS = 64
_TIMEOUT = aiohttp.ClientTimeout(total=10, sock_connect=3)
_NO_RATES = (math.nan, math.nan)
_DEFAULT_PORT = 10250
_KUBELETS_OWN_SPAN = timedelta(seconds=15)  # how far back a kubelet's own figures average
_CURES = {
    401: "Check that it accepts the cluster's tokens.",
    403: "Grant `get` on nodes/stats; see docs/permissions.md.",
}


class Traffic(NamedTuple):
    """Byte counters, and the rates since the reading before."""

    at: datetime
    totals: tuple[int, int]  # in and out
    rates: tuple[float, ...] = _NO_RATES


def updated_traffic(last: Traffic | None, at: datetime, totals: tuple[int, int]) -> Traffic:
    if last and at <= last.at:  # the kubelet has not refreshed its figures
        return last
    if last is None or any(new < old for new, old in zip(totals, last.totals, strict=True)):
        return Traffic(at, totals)  # the first reading, or the counters were reset
    seconds = (at - last.at).total_seconds()
    grown = (new - old for new, old in zip(totals, last.totals, strict=True))
    return Traffic(at, totals, tuple(BITS_PER_BYTE * each / seconds for each in grown))


def _sample(stats: Stats, rates: tuple[float, ...]) -> Sample | None:
    cpu, memory = stats.cpu, stats.memory
    if cpu.time is None or cpu.usage_nano_cores is None or memory.working_set_bytes is None:
        return None
    cores = cpu.usage_nano_cores / 1e9
    return Sample(cpu.time, (cores, memory.working_set_bytes, *rates))


class Kubelets:
    def __init__(self, credentials: Credentials, cluster: Cluster, settings: Settings) -> None:
        self._credentials, self._cluster, self._settings = credentials, cluster, settings
        self._devices = re.compile(settings.metrics.devices)
        self._traffic: dict[Hashable, Traffic] = {}  # by pod UID, or by (node UID, interface)
        self._request_slots = asyncio.Semaphore(_MOST_CONCURRENT_REQUESTS)
        self._problems = DeduplicatingLog(logging.getLogger(__name__))

    async def __aenter__(self) -> Self:
        if (await self._credentials.current()).impersonation:
            raise BadInputError(
                "The kubeconfig impersonates a user (`as`), which kubelets ignore: they would be "
                "read as the user behind it. Use another metrics.source, or a context with no `as`."
            )
        self._session = aiohttp.ClientSession(timeout=_TIMEOUT)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def read(self) -> Samples:
        access = await self._access()
        nodes = [node for node in self._cluster.nodes if node.ready]
        answers = await asyncio.gather(*(self._summary(node, access) for node in nodes))
        faults = [answer for answer in answers if isinstance(answer, str)]
        if faults and len(faults) == len(nodes):
            raise TrimtabError(f"No kubelet answered. {faults[0]}")
        if faults:
            self._problems.report("kubelets", f"{len(faults)} of the kubelets failed. {faults[0]}")

        earlier, self._traffic = self._traffic, {}
        of_pods: dict[str, Sample] = {}
        samples = Samples({}, of_pods, self._settings.interval + _KUBELETS_OWN_SPAN)
        for node, summary in zip(nodes, answers, strict=True):
            if isinstance(summary, str):
                continue
            rates = self._node_rates(node, summary.node.network, earlier)
            if sample := _sample(summary.node, rates):
                samples.nodes[node.name] = sample
            if stall := summary.node.cpu.stall():
                samples.stalls[node.name] = stall
            for stats in summary.pods:
                pod = self._cluster.pods.get(f"{stats.pod_ref.namespace}/{stats.pod_ref.name}")
                if pod is None or pod.spec.node_name != node.name:
                    continue
                if sample := _sample(stats, self._pod_rates(stats, earlier)):
                    of_pods[pod.key] = sample
                if stall := stats.cpu.stall():
                    samples.stalls[pod.key] = stall
        return samples

    async def _access(self) -> Access:
        """The API server's credentials, with the TLS trust that `metrics.kubelet` sets."""
        access = await self._credentials.current()
        options = self._settings.metrics.kubelet
        if not (options.ca_file or options.insecure_skip_tls_verify):
            return access
        verify = not options.insecure_skip_tls_verify
        tls = tls_context(options.ca_file, *access.client_certificate, verify=verify)
        return replace(access, tls=tls)

    def _node_rates(
        self, node: Node, network: Network, earlier: dict[Hashable, Traffic]
    ) -> tuple[float, ...]:
        """Each interface has its own rate, as a summed counter jumps when one comes or goes."""
        received, sent = {}, {}
        for each in network.interfaces:
            if network.time and self._devices.fullmatch(each.name):
                key, totals = (node.uid, each.name), (each.rx_bytes, each.tx_bytes)
                self._traffic[key] = updated_traffic(earlier.get(key), network.time, totals)
                received[each.name], sent[each.name] = self._traffic[key].rates
        return link_rate(received, node.labels), link_rate(sent, node.labels)

    def _pod_rates(self, stats: Stats, earlier: dict[Hashable, Traffic]) -> tuple[float, ...]:
        uid, network = stats.pod_ref.uid, stats.network
        interfaces = [each for each in network.interfaces if each.name != "lo"]
        if not (network.time and interfaces):
            return _NO_RATES
        totals = (
            sum(each.rx_bytes for each in interfaces),
            sum(each.tx_bytes for each in interfaces),
        )
        self._traffic[uid] = updated_traffic(earlier.get(uid), network.time, totals)
        return self._traffic[uid].rates

    async def _summary(self, node: Node, access: Access) -> Summary | str:
        """The node's summary, or why there is none."""
        address_type = self._settings.metrics.kubelet.address_type
        hosts = (each.address for each in node.status.addresses if each.type == address_type)
        host = next(hosts, None)
        if host is None:
            return f"{node.name} has no {address_type}. Set metrics.kubelet.address_type."
        port = node.status.daemon_endpoints.kubelet_endpoint.port or _DEFAULT_PORT
        headers = {"Authorization": access.authorization} if access.authorization else {}
        try:
            url = URL.build(scheme="https", host=host, port=port, path="/stats/summary")
            async with (
                self._request_slots,
                self._session.get(
                    url,
                    headers=headers,
                    ssl=access.tls,
                    proxy=access.cluster_proxy,
                    allow_redirects=False,
                ) as reply,
            ):
                if reply.status != 200:
                    return f"{node.name} answered {reply.status}. {_CURES.get(reply.status, '')}"
                return msgspec.json.decode(await reply.read(), type=Summary)
        except aiohttp.ClientConnectorCertificateError:
            return (
                f"The certificate of {node.name} is not trusted. Set metrics.kubelet.ca_file, "
                "or turn on serverTLSBootstrap for the kubelets."
            )
        except aiohttp.ClientHttpProxyError as error:  # its text has the proxy's password
            return f"The kubeconfig's proxy answered {error.status} for {node.name}."
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            return f"{node.name}: {str(error) or 'it did not answer'}."
