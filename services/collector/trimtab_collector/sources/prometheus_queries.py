"""The PromQL for each channel: node-exporter's series for nodes, and cAdvisor's for pods."""

import json

from trimtab.settings.metrics import Metrics
from trimtab_collector.samples import BITS_PER_BYTE

# What to multiply an answer by, for the channels whose queries are not in the channel's unit.
SCALES = {"rx": BITS_PER_BYTE, "tx": BITS_PER_BYTE}


def queries(settings: Metrics) -> dict[str, str]:
    """The queries by name: `node_NAME` and `pod_NAME` for a channel. One with neither is not read.

    A counter's `rate` is taken first; memory is a gauge, and needs none. Then `max` merges
    duplicate scrapes of one series, and only then does any `sum` add the series up.
    """
    options = settings.prometheus
    window = f"[{options.rate_window.total_seconds() * 1000:.0f}ms]"

    def series(name: str, *matchers: str) -> str:
        return f"{name}{{{','.join(filter(None, (*matchers, options.matcher)))}}}"

    def deduplicated_sum(by: str, series_labels: str, expr: str) -> str:
        return f"sum by ({by}) (max by ({by}, {series_labels}) ({expr}))"

    node, pod = "instance, node", "namespace, pod"
    node_cpu = series("node_cpu_seconds_total", 'mode=~"user|nice|system|irq|softirq"')
    installed = series("node_memory_MemTotal_bytes")
    available = series("node_memory_MemAvailable_bytes")
    # These two values of `container` mark a pod's total and its pause container.
    containers = 'pod!=""', 'container!=""', 'container!="POD"'
    container_cpu = series("container_cpu_usage_seconds_total", *containers)
    container_memory = series("container_memory_working_set_bytes", *containers)
    built_in = {
        "node_cpu": deduplicated_sum(node, "cpu, mode", f"rate({node_cpu}{window})"),
        "node_memory": f"max by ({node}) ({installed} - {available})",
        "node_scraped_at": f"max by ({node}) (timestamp({installed}))",
        "node_hostname": f"max by (instance, nodename) ({series('node_uname_info')})",
        "pod_cpu": deduplicated_sum(pod, "container", f"rate({container_cpu}{window})"),
        "pod_memory": deduplicated_sum(pod, "container", container_memory),
    }
    devices = f"device=~{json.dumps(settings.devices)}"
    for channel, way in (("rx", "receive"), ("tx", "transmit")):
        node_bytes = series(f"node_network_{way}_bytes_total", devices)
        # A pod's traffic is on its pause container, so `container` must not be filtered here.
        pod_bytes = series(f"container_network_{way}_bytes_total", 'pod!=""', 'interface!="lo"')
        # A node's traffic is not summed here. `link_rate` adds its devices up.
        built_in[f"node_{channel}"] = f"max by ({node}, device) (rate({node_bytes}{window}))"
        built_in[f"pod_{channel}"] = deduplicated_sum(
            pod, "interface", f"rate({pod_bytes}{window})"
        )

    # A series stays at 0 where nothing counts, which must not pass for no waiting.
    # A pod's own cgroup covers its containers, so `max` gives it, or else the worst of them.
    for name, by, counter in (
        ("node_cpu_waiting", node, series("node_pressure_cpu_waiting_seconds_total")),
        ("pod_cpu_waiting", pod, series("container_pressure_cpu_waiting_seconds_total", 'pod!=""')),
    ):
        built_in[name] = f"max by ({by}) (rate({counter}{window}) and {counter} > 0)"
    # By periods, since throttled seconds add up over cores.
    throttled = series("container_cpu_cfs_throttled_periods_total", 'pod!=""')
    periods = series("container_cpu_cfs_periods_total", 'pod!=""')
    built_in["pod_cpu_throttled"] = deduplicated_sum(
        pod, "container", f"rate({throttled}{window}) / (rate({periods}{window}) > 0)"
    )
    return built_in | options.queries.model_dump(exclude_none=True)
