"""Link capacities and bandwidth requests, in bits a second."""

import re
from contextlib import suppress

from trimtab.base.quantity import parse_quantity
from trimtab.objects.meta import Meta

BANDWIDTH = "trimtab.io/bandwidth"
INGRESS = "kubernetes.io/ingress-bandwidth"
EGRESS = "kubernetes.io/egress-bandwidth"

# Where a node may state its link, best first, and the unit that the key leaves unsaid.
LINK_KEYS = {
    BANDWIDTH: "",
    "node.koordinator.sh/network-bandwidth": "",
    "volcano.sh/network-bandwidth-rate": "M",
    "karpenter.k8s.aws/instance-network-bandwidth": "M",
}
REQUEST_KEYS = (BANDWIDTH, INGRESS, EGRESS)

_LEAST_BITS, _MOST_BITS = 1e3, 1e15  # beyond these it is a slip, such as 500m for 500M
_COMMON_RATE = re.compile(
    r"(?P<number>\d{1,6}(?:\.\d+)?) *(?P<prefix>[kKmMgGtT])(?P<unit>b|B|bits?)?(?:ps|/s)?"
)


def parse_bandwidth(text: str) -> float:
    with suppress(ValueError):
        bits = float(parse_quantity(text))
        if _LEAST_BITS <= bits <= _MOST_BITS:
            return bits
    raise ValueError(f"{text[:40]!r} is not a bandwidth in bits a second, such as 500M or 10G")


def _keys_present(meta: Meta, keys: tuple[str, ...]) -> list[str]:
    annotations, labels = meta.annotations, meta.labels
    return [key for key in keys if key in annotations or key in labels]


def _read(meta: Meta, key: str) -> float | None:
    text = meta.annotations.get(key, meta.labels.get(key))
    return None if text is None else parse_bandwidth(text + LINK_KEYS.get(key, ""))


def _first_readable(meta: Meta, *keys: str) -> float | None:
    for key in keys:
        with suppress(ValueError):  # `why_unreadable` reports these
            if bits := _read(meta, key):
                return bits
    return None


def link_capacity(node: Meta) -> float | None:
    return _first_readable(node, *LINK_KEYS)


def requested(pod: Meta) -> tuple[float, float]:
    """What a pod asks for, in and out."""
    if not _keys_present(pod, REQUEST_KEYS):
        return 0, 0
    return (
        _first_readable(pod, BANDWIDTH, INGRESS) or 0,
        _first_readable(pod, BANDWIDTH, EGRESS) or 0,
    )


def why_unreadable(meta: Meta, keys: tuple[str, ...] = (*LINK_KEYS, INGRESS, EGRESS)) -> str | None:
    for key in _keys_present(meta, keys):
        try:
            _read(meta, key)
        except ValueError as error:
            suggestion = _suggested_quantity(meta.annotations.get(key) or meta.labels.get(key, ""))
            hint = f"; write {suggestion}" if suggestion and not LINK_KEYS.get(key) else ""
            return f"{key}: {error}{hint}"
    return None


def _suggested_quantity(text: str) -> str | None:
    """The quantity for a rate in a common spelling: `100Mbps`, `1 Gbit/s`, `500m`, `10MB/s`."""
    rate = _COMMON_RATE.fullmatch(text.strip())
    if not rate:
        return None
    number = float(rate["number"]) * (8 if rate["unit"] == "B" else 1)
    prefix = rate["prefix"].upper().replace("K", "k")
    return f"{number:.10g}{prefix}" if number else None
