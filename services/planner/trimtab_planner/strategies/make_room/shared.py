"""What all the pools of a round share."""

from trimtab.base.arrays import Mask
from trimtab.guards.pending_pods import unschedulable_pods
from trimtab.guards.placeholders import placeholders_of
from trimtab.guards.rivals import Rivals
from trimtab.guards.targets import TargetRules
from trimtab_planner.pool import Pool
from trimtab_planner.strategies.interface import PlanInputs
from trimtab_planner.strategies.make_room.coming_nodes import ComingNodes
from trimtab_planner.strategies.make_room.free_room import FreeRoom


class Shared:
    def __init__(self, inputs: PlanInputs, rules: TargetRules) -> None:
        cluster, now, placement = inputs.cluster, inputs.now, rules.placement
        self.pods = {pod.key: pod for pod in unschedulable_pods(cluster)}  # in the queue's order
        self.room = FreeRoom(cluster, placement, now)
        self.rivals = Rivals(self.pods.values(), cluster, placement)
        self.coming_nodes = ComingNodes(cluster, placement, now)

        # By pod key: the node on which earlier moves make its room. A placeholder outlasts those.
        self.kept_earlier = {
            key: placeholder.status.nominated_node_name
            for key, pod in self.pods.items()
            for placeholder in placeholders_of(pod, cluster)
            if placeholder.status.nominated_node_name
        } | {key: node for key, node in rules.reserved.items() if key in self.pods}
        self.served = set(self.kept_earlier)  # and the keys of the pods that this plan has room for
        self.possible_nodes: dict[str, Mask | None] = {}  # by pod key

        self.told_by: dict[tuple[str, str], Pool] = {}  # by pod key and refusal code
