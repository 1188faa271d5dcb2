"""What the collector reads of a node's pods in every cycle, laid out so that it visits no pod."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Self

from trimtab.objects.pods import Pod


class Roster(NamedTuple):
    """Each list has an item for each pod, in order of key."""

    keys: list[str]
    identities: list[tuple[str, str]]  # key and UID, since StatefulSet pods reuse names
    created: list[float]  # in Unix seconds
    on_host_network: list[bool]

    @classmethod
    def of(cls, pods_by_key: Mapping[str, Pod]) -> Self:
        roster = cls(sorted(pods_by_key), [], [], [])
        for key in roster.keys:
            pod = pods_by_key[key]
            created = pod.metadata.creation_timestamp
            roster.identities.append((key, pod.metadata.uid))
            roster.created.append(created.timestamp() if created else -math.inf)
            roster.on_host_network.append(pod.spec.host_network)
        return roster
