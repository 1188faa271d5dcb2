"""The protocol drives hundreds of moves in a model of a cluster, with random events between steps.

A failure names its seed, and `Run(seed).finish()` repeats it.
"""

import random
from collections import Counter
from dataclasses import replace

from tests.services.executor.surge.cluster_model import (
    EVENTS,
    MOVE,
    WEB,
    ClusterModel,
    a_drain_evicts_a_sibling,
    target_is_cordoned,
)
from trimtab.objects import marks
from trimtab.objects.meta import Meta, Namespace
from trimtab.settings.moving import Moving
from trimtab_executor.outcomes import Outcome
from trimtab_executor.surge.memory import DriverMemory
from trimtab_executor.surge.situation import Situation
from trimtab_executor.surge.steps import Action
from trimtab_executor.surge.withdrawal import WITHDRAWAL_TIMEOUT, EndpointHistory

SEEDS = range(600)
TIMING = Moving(schedule_timeout="20s", ready_timeout="40s", settle="5s", patience="15s")
MOST_STEPS = 1000
HAND_OVERS = (Action.HAND_OVER, Action.HAND_OVER_EARLY)
REFUNDS = (Action.REFUND_PDB_FOR_OLD_POD, Action.REFUND_PDB_FOR_STAND_IN)
STOPS_SERVING = (
    Action.WITHDRAW_OLD_POD,
    Action.WITHDRAW_STAND_IN,
    Action.DELETE_STAND_IN,
    Action.EVICT_STAND_IN,
)


class Run:
    """Plays the observer, the driver and the API server, and checks each step against the model."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.cluster = ClusterModel(self.random)
        self.users_cost = self.cluster.old.annotations.get(marks.DELETION_COST)
        self.memory = DriverMemory(TIMING)
        self.events_left = self.most_events = self.random.randint(0, 6)
        self.event_chance = self.random.choice([0.02, 0.05, 0.2])
        self.history = []  # of events, actions and results
        self.handed_over = self.undoing = False

    def finish(self):
        for _ in range(MOST_STEPS):
            self.maybe_an_event(may_kill=True)
            outcome = self.take_step()
            if outcome is None:
                continue
            self.history.append(outcome.result)
            self.check_outcome(outcome)
            if outcome.result != "held":
                self.check_nothing_is_left()
                return outcome
            self.restart_executor()  # a held move is taken up afresh
        raise AssertionError("the move never ended")

    def maybe_an_event(self, may_kill):
        if not self.events_left or self.random.random() > self.event_chance:
            return
        self.events_left -= 1
        if may_kill and self.random.random() < 0.25:
            self.history.append("kill")
            self.restart_executor()
        else:
            event = self.random.choice(EVENTS)
            self.history.append(event.__name__)
            event(self.cluster)

    def restart_executor(self):
        self.memory, self.undoing = DriverMemory(TIMING), False
        self.cluster.pass_time(self.random.choice([0, 3, 12, 25]))

    def take_step(self):
        cluster, situation = self.cluster, self.observe()
        step = self.memory.decide(situation)
        if isinstance(step, Outcome):
            return step
        self.undoing = self.undoing or step.cause is not None
        if step.action is Action.WAIT:
            self.check_no_pod_is_kept_from_serving(step)
            cluster.tick()
            return None

        pod = cluster.old if step.action.is_on_old_pod else cluster.stand_in
        asked = step.ask_pdb_about and cluster.pods[step.ask_pdb_about.name]
        versions = {each.name: each.version for each in (pod, asked) if each}
        pdb_version = cluster.pdb_version
        self.check_decision(step, pod)
        self.maybe_an_event(may_kill=False)
        if self.random.random() < 0.2:
            cluster.tick()

        writes_to_pdb = step.debit_pdb_for or step.action in REFUNDS
        if (writes_to_pdb and cluster.pdb_version != pdb_version) or any(
            name not in cluster.pods or cluster.pods[name].version != version
            for name, version in versions.items()
        ):
            self.history.append("conflict")
            return None
        evicted = pod if step.action is Action.EVICT_STAND_IN else asked
        if evicted and not cluster.pdb_allows_evicting(evicted):
            self.history.append("refusal")
            reaction = self.memory.after_refusal(step, situation, "no", cluster.now, by_pdb=True)
            if isinstance(reaction, Outcome):
                return reaction
            cluster.tick()
            return None
        self.check_write(step)
        if step.debit_pdb_for:
            cluster.debit_pdb(step.debit_pdb_for)
        self.history.append(step.action)
        self.write(step.action, pod)
        return self.memory.after_success(step, pod.as_read(), cluster.now)

    def observe(self):
        cluster = self.cluster
        read = {name: pod.as_read() for name, pod in cluster.pods.items()}
        stand_in = read.get(MOVE.stand_in)
        situation = Situation(
            MOVE,
            cluster.now,
            Namespace(Meta(WEB.namespace)),
            old_pod=read.get(MOVE.pod),
            stand_in=stand_in,
            replica_set=cluster.read_replica_set(),
            parent=cluster.read_deployment(),
            source=cluster.read_node(MOVE.source),
            target=cluster.read_node(MOVE.target),
            pdbs=cluster.read_pdbs(),
        )
        if not (
            stand_in and (situation.is_ready_or_withdrawn(stand_in) or situation.is_handed_over)
        ):
            return situation
        endpoint_histories = self.memory.endpoint_histories
        for pod in (cluster.old, cluster.stand_in):
            if cluster.in_a_service and cluster.exists(pod):
                known = endpoint_histories.get(pod.name) or EndpointHistory(
                    not cluster.has_pre_stop
                )
                listed = pod.out_of_endpoints_since is None
                endpoint_histories[pod.name] = known.after_observing(
                    read[pod.name], cluster.now, in_endpoints=listed
                )
        is_counted = stand_in.ready and stand_in.name not in cluster.debited
        just_met = cluster.disruptions_allowed == 0
        return replace(
            situation,
            replicas=tuple(read[pod.name] for pod in cluster.replicas),
            pdb_needs_stand_in=is_counted and just_met and cluster.peer_is_down,
            endpoint_histories=dict(endpoint_histories),
        )

    def write(self, action, pod):
        cluster, annotations = self.cluster, pod.annotations
        match action:
            case Action.NOMINATE:
                pod.nominated = MOVE.target
            case Action.UNGATE:
                pod.gated = False
            case Action.LOWER_OLD_POD_COST:
                annotations[marks.SAVED_COST] = annotations.get(marks.DELETION_COST, "")
                annotations[marks.DELETION_COST] = marks.LOWEST_COST
            case Action.RESET_OLD_POD_COST:
                del annotations[marks.DELETION_COST]
                if saved := annotations.pop(marks.SAVED_COST):
                    annotations[marks.DELETION_COST] = saved
            case Action.WITHDRAW_OLD_POD | Action.WITHDRAW_STAND_IN:
                self.memory.before_withdrawing(pod.as_read(), cluster.now)
                cluster.set_ready(pod, False)
            case Action.RESTORE_OLD_POD | Action.RESTORE_STAND_IN:
                cluster.set_ready(pod, True)
            case Action.REFUND_PDB_FOR_OLD_POD | Action.REFUND_PDB_FOR_STAND_IN:
                cluster.refund_pdb(pod)
            case Action.HAND_OVER | Action.HAND_OVER_EARLY:
                pod.owner, self.handed_over = MOVE.owner, True
            case Action.TIDY:
                del pod.labels[marks.STAND_IN], annotations[marks.MOVE_RECORD]
            case Action.DELETE_STAND_IN | Action.EVICT_STAND_IN:
                cluster.delete(pod)
        pod.change()

    @property
    def would_serve(self):
        """How many pods the workload has by itself, up to the number that it wants."""
        return min(self.cluster.desired, sum(pod.healthy for pod in self.cluster.replicas))

    def check_no_pod_is_kept_from_serving(self, step):
        cluster = self.cluster
        if not self.handed_over:  # after that, the ReplicaSet has the next step
            assert cluster.serving >= self.would_serve, "we wait with a needed pod withdrawn"
        if cluster.stand_in.withdrawn and cluster.serving < cluster.desired:
            assert step.cause, (
                "a stand-in that is needed stays withdrawn, and is not on its way out"
            )

    def check_decision(self, step, pod):
        """By the cluster as it was at the look. No mover can know what happens after it."""
        cluster, action = self.cluster, step.action
        if action in (Action.LOWER_OLD_POD_COST, Action.WITHDRAW_OLD_POD, *HAND_OVERS):
            assert not self.undoing, "an undo turns back"
        if action in (Action.RESTORE_OLD_POD, Action.RESTORE_STAND_IN):
            assert pod.healthy, "a failing pod is made Ready"
        if action in STOPS_SERVING and pod.ready:
            assert cluster.serving - 1 >= self.would_serve, "we take away a pod that is needed"
            if cluster.serving <= cluster.desired:
                assert cluster.serving > 1, "we take away the last pod"
                asks = action is Action.EVICT_STAND_IN or step.ask_pdb_about
                assert asks or pod.name in cluster.debited, (
                    "a short workload loses a pod without its PDB being asked"
                )
        if action in (Action.DELETE_STAND_IN, Action.EVICT_STAND_IN):
            assert not self.handed_over, "the ReplicaSet's own pod is deleted"
            tried_in_vain = cluster.seconds > WITHDRAWAL_TIMEOUT.total_seconds()
            if pod.healthy and not tried_in_vain:
                self.check_it_has_left_its_service(pod)
        if action is Action.HAND_OVER:
            assert cluster.old.annotations.get(marks.DELETION_COST) == marks.LOWEST_COST, "no mark"
            assert all(each.healthy for each in cluster.replicas), "another pod would be deleted"
            assert len(cluster.replicas) == cluster.desired, "the workload is not at rest"
            assert len(cluster.replicas_of) == 1, "the workload is rolling out"
            assert cluster.stand_in.node == MOVE.target, "the stand-in is not on the target"
            assert not cluster.target_is_cordoned, "the target is cordoned"
            self.check_it_has_left_its_service(cluster.old)
        if action is Action.HAND_OVER_EARLY:
            assert not (cluster.exists(cluster.old) and cluster.old.healthy), "nothing to rescue"

    def check_it_has_left_its_service(self, pod):
        cluster, since = self.cluster, pod.out_of_endpoints_since
        if cluster.in_a_service and not cluster.has_pre_stop:
            assert since is not None, "a pod with no preStop stops while it gets requests"
            assert cluster.seconds - since >= TIMING.withdraw.total_seconds(), "it stops too soon"

    def check_write(self, step):
        """By the cluster as it is at the write, which the preconditions vouch for."""
        cluster, stand_in = self.cluster, self.cluster.stand_in
        needs_consent = cluster.exists(cluster.old) and MOVE.pod not in cluster.debited
        if step.action in (*HAND_OVERS, Action.WITHDRAW_OLD_POD) and needs_consent:
            assert cluster.pdb_allows_evicting(cluster.old), "the PDB does not consent"
        if step.action in HAND_OVERS:
            assert stand_in.ready, "the stand-in is not Ready"
            ready_for = cluster.seconds - stand_in.ready_changed_at
            assert ready_for >= cluster.min_ready_seconds, "the stand-in is not yet available"
            if not cluster.has_probe:
                healthy_for = cluster.seconds - stand_in.healthy_since
                assert healthy_for >= TIMING.settle.total_seconds(), "the stand-in has not settled"
                assert not stand_in.restarts, "the stand-in has restarted"

    def check_outcome(self, outcome):
        cluster, old, stand_in = self.cluster, self.cluster.old, self.cluster.stand_in
        has_old, has_stand_in = cluster.exists(old), cluster.exists(stand_in)
        assert bool(outcome.code) == (outcome.result != "moved")
        match outcome.result, outcome.code:
            case "moved", _:
                assert (self.handed_over, has_old, has_stand_in) == (True, False, True)
                assert (outcome.replacement, outcome.landed_on) == (stand_in.name, stand_in.node)
            case "undone", _:
                assert not has_stand_in
                we_removed_it = self.history[-2:-1] in (
                    [Action.DELETE_STAND_IN],
                    [Action.EVICT_STAND_IN],
                )
                assert has_old or we_removed_it, "for all that we know, it was handed over"
            case "held", _:
                assert has_stand_in
            case "missed", "other-pod-deleted":
                assert (self.handed_over, has_old, has_stand_in) == (True, True, True)
            case "missed", "deleted-after-hand-over":
                assert (self.handed_over, has_stand_in) == (True, False)
            case _:
                assert (outcome.code, has_old, has_stand_in) == ("both-pods-gone", False, False)
        if self.events_left == self.most_events:
            assert outcome.result == "moved", "nothing stood in its way"

    def check_nothing_is_left(self):
        cluster = self.cluster
        for pod in cluster.pods.values():
            own = {marks.DELETION_COST: self.users_cost} if self.users_cost else {}
            assert pod.annotations == (own if pod is cluster.old else {}), "a mark is left"
            assert marks.STAND_IN not in pod.labels, "a stand-in is left"
            assert not pod.withdrawn, "a pod is left out of its Service"
            assert pod.name not in cluster.debited, "a pod is left out of its PDB's count"


class RunBesideADrain(Run):
    """Nothing fails, so only the move and the drain could break the PDB."""

    def __init__(self, seed):
        super().__init__(seed)
        self.events_left, self.most_events = 0, 1
        self.were_serving = self.cluster.serving

    def check_nothing_is_left(self):
        super().check_nothing_is_left()
        self.maybe_an_event(may_kill=False)  # the last step can be raced too

    def maybe_an_event(self, may_kill):
        cluster = self.cluster
        a_pod_has_just_gone = cluster.serving < self.were_serving  # the worst moment
        if a_pod_has_just_gone or self.random.random() < 0.01:
            a_drain_evicts_a_sibling(cluster)
        self.were_serving = cluster.serving
        if self.random.random() < 0.03:
            target_is_cordoned(cluster)
        if may_kill and self.random.random() < 0.01:
            self.restart_executor()
        if cluster.pdb_slack is not None:
            assert cluster.serving >= cluster.desired - cluster.pdb_slack, "the PDB is broken"


def steps_of_runs(kind):
    seen = Counter()
    for seed in SEEDS:
        run = kind(seed)
        try:
            run.finish()
        except AssertionError as error:
            error.add_note(f"Seed {seed}, at {run.cluster.seconds} s, after {run.history}")
            raise
        seen.update(run.history)
    return seen


def test_a_move_and_a_drain_never_spend_the_same_disruption():
    assert steps_of_runs(RunBesideADrain).keys() >= {"moved", "undone", "conflict"}


def test_whatever_happens_a_move_keeps_its_promises_and_ends():
    seen = steps_of_runs(Run)
    writes = set(Action) - {Action.WAIT}
    assert seen.keys() >= {*writes, "moved", "undone", "missed", "held", "conflict", "refusal"}
