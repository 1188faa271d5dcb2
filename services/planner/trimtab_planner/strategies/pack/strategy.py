"""The `pack` strategy: how many moves it may make, and what it says of the nodes that stay."""

from collections.abc import Iterator

from trimtab.base.refusal import Refusal
from trimtab.base.words import first_few, pluralize
from trimtab.objects.node_hold import PACK
from trimtab_planner.draft import Step
from trimtab_planner.strategies.interface import Strategy
from trimtab_planner.strategies.pack.pending import pods_lacking_room
from trimtab_planner.strategies.pack.search import Search

# Fitting a pod takes longer the more nodes there are, so a larger cluster's plan has fewer moves.
_MOST_MOVES, _NODES_FOR_THE_MOST_MOVES = 5000, 1500
_MOST_EXPLAINED_NODES = 3


class Pack(Strategy):
    name = PACK

    def add_moves(self) -> None:
        inputs, draft = self.inputs, self.draft
        if not inputs.pool.node_shares.takes_pods.any():
            self.plan.notes.append("No node can be emptied: none has metrics and takes pods.")
            return
        if pending := pods_lacking_room(inputs.cluster, draft.rules, draft.table_rows):
            waiting = f"Pending pods lack room ({first_few(pending)})"
            self.plan.notes.append(f"No node is spare while {waiting}, so pack empties none.")
            return

        own_limit = self._own_limit()
        search = Search(inputs, draft, int(max(0, min(own_limit, draft.steps_left))))
        search.run()
        if search.waiting:
            self.plan.notes.append(
                self._what_waits(search, paced=draft.steps_left + len(draft.steps) < own_limit)
            )
        else:
            self.plan.notes.append(self._why_no_more(search))
        if search.prices.warning:
            self.plan.notes.append(search.prices.warning)

    def reason(self, step: Step) -> str:
        shared = "; shares a node with another replica" * step.doubles_up
        return f"helps to empty {step.candidate.pod.spec.node_name}{shared}"

    def _own_limit(self) -> int:
        """The pool's part of the moves that one plan may hold, less those that are unfinished.

        The part is always enough for any one node.
        """
        pool, cluster = self.inputs.pool, self.inputs.cluster
        nodes = len(cluster.nodes)
        least = max(len(cluster.pods_by_node[name]) for name in pool.index_of)
        in_all = int(_MOST_MOVES * min(1, _NODES_FOR_THE_MOST_MOVES / nodes) ** 2)
        earlier = self.inputs.candidates.earlier_moves.values()
        made = sum(move.strategy == PACK and move.source in pool.index_of for move in earlier)
        return max(least, in_all * len(pool.score_of) // nodes) - made

    def _what_waits(self, search: Search, *, paced: bool) -> str:
        nodes = pluralize(len(search.waiting), "more node" if search.steps.emptied else "node")
        if paced and not search.steps.emptied:
            left = pluralize(max(0, int(self.draft.steps_left)), "move")
            return (
                f"About {nodes} could be emptied, but pacing leaves {left}, too few to finish one."
            )
        return f"About {nodes} could be emptied by later plans, judged by totals."

    def _why_no_more(self, search: Search) -> str:
        pool, selection = self.inputs.pool, self.inputs.candidates.selection
        which = "further " * bool(pool.emptying.any()) + "named " * bool(selection.nodes)
        none = f"No {which}node can be emptied"
        if search.at_min_nodes:
            return f"{none}: pack.min_nodes is {self.inputs.settings.pack.min_nodes}."
        if search.gave_up:
            none += ", of those that were tried"
        causes = list(self._explain_likeliest(search))
        if others := search.sources.objections.explain(search.sources.asked_for & ~pool.emptying):
            causes.append(f"{'of the others, one' if causes else 'one'} stays if it {others}")
        return f"{none}: {'; '.join(causes) or 'those that are left take the moved pods'}."

    def _explain_likeliest(self, search: Search) -> Iterator[str]:
        most = self.inputs.most_explained_nodes
        staying = search.staying()
        explained = staying[
            : _MOST_EXPLAINED_NODES if most is None else min(most, _MOST_EXPLAINED_NODES)
        ]
        for node in explained:
            name = self.draft.node_names[node]
            blockers = self._blockers(search, node)
            for pod, refusal in blockers.items():
                self.plan.skip(pod, name, refusal)
            if blockers:
                yield f"{name} keeps {first_few(list(blockers), 2)}"
            else:
                yield f"{name} has more pods than this plan has moves left"
        if rest := len(staying) - len(explained):
            count = pluralize(rest, "more node" if explained else "node")
            yield f"{count} with a pod that may not move, or has nowhere to go"

    def _blockers(self, search: Search, node: int) -> dict[str, Refusal]:
        """By key, the node's pods that may not move, or else the first that has no target."""
        demands = search.sources.demands(node)
        if demands is None:
            pods = sorted(search.sources.pods_on(node), key=lambda pod: pod.key)
            verdicts = {pod.key: self.inputs.candidates.judge(pod) for pod in pods}
            return {key: each for key, each in verdicts.items() if isinstance(each, Refusal)}
        if len(demands) <= self.draft.steps_left and (stuck := search.steps.why_not(node, demands)):
            return {stuck.demand.candidate.pod.key: stuck.refusal}
        return {}
