"""Whether a pod's replacement may go on the pod's own node."""

from dataclasses import replace

from trimtab.fit.placement import ALREADY_THERE
from trimtab.guards.movable import Movable
from trimtab.guards.targets import TargetRules


def why_not_in_place(rules: TargetRules, movable: Movable) -> str | None:
    if movable.method == "evict":
        movable = _once_the_old_pod_has_gone(movable)
    row = movable.replaced_pod.row
    objections = rules.fit(movable).objections
    return next((why for why, nodes in objections if nodes[row] and why != ALREADY_THERE), None)


def _once_the_old_pod_has_gone(movable: Movable) -> Movable:
    """Its room and its host ports are then free."""
    new, old = movable.needs, movable.replaced_pod.needs
    growth = {name: amount - old.requests.get(name, 0) for name, amount in new.requests.items()}
    requests = {name: amount for name, amount in growth.items() if amount > 0}
    ports = tuple(port for port in new.rules.ports if port not in old.rules.ports)
    needs = replace(new, requests=requests, rules=new.rules._replace(ports=ports))
    return replace(movable, needs=needs)
