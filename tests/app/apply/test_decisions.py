"""The order in which a plan's moves start, and why one is given up."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.services.planner.strategies.evacuate.worlds import CORDONED, REMOVED
from tests.support.random_world import random_world
from tests.support.world import NOW, World, ago, asking, labelled, merge
from trimtab.base.refusal import Refusal
from trimtab.files.plan_file import SavedMove
from trimtab.guards.pacing import OperatorPause, Pacing
from trimtab.settings import Settings
from trimtab_app.apply.decisions import ApplyDecisions
from trimtab_app.apply.report import Fate
from trimtab_collector.measure import measure
from trimtab_collector.samples import Samples
from trimtab_collector.smoothing import SmoothedUsage
from trimtab_executor.earlier_move import EarlierMove
from trimtab_executor.outcomes import Cause, moved, refused, undone
from trimtab_planner.node_loads import Measurements


def saved(app, source="n1", target="n2", *, uid=None, method="surge", strategy="balance", number=0):
    return SavedMove(f"shop/{app}-5d8f-{number}", uid, source, target, method, strategy)


def evacuation(app, **fields):
    return saved(app, strategy="evacuate", **fields)


def nodes(count=2, **patches):
    world = World()
    for name in (f"n{number + 1}" for number in range(count)):
        world.node(name, **patches.get(name, {}))
    return world


class Applying:
    def __init__(self, world, *plan, earlier=(), **settings):
        self.cluster, self.now, self.pacing = world.cluster(), NOW, Pacing()
        settings = Settings(**settings)
        samples = Samples.of(self.cluster.node_metrics, self.cluster.pod_metrics)
        _, usage = measure(SmoothedUsage(), samples, self.cluster, settings, NOW)
        self.measurements, self.started = Measurements(usage), []
        self.decisions = ApplyDecisions(plan, self.cluster, settings, earlier, NOW)

    def step(self, seconds=0):
        """The apps whose moves start now."""
        self.now += timedelta(seconds=seconds)
        starts = self.decisions.next_steps(self.measurements, self.pacing, self.now).starts
        self.started += starts
        return [start.move.workload.name for start in starts]

    def end(self, outcome=None, *, still_stopping=False, index=0):
        """End a move that has started. Returns its old pod."""
        entry, move, _ = self.started.pop(index)
        old = self.cluster.pods.get(move.pod_key)
        if outcome is None:
            meta = replace(old.metadata, name=move.stand_in, uid=move.stand_in)
            spec = replace(old.spec, node_name=move.target)
            status = replace(old.status, start_time=self.now)
            self.cluster.put(replace(old, metadata=meta, spec=spec, status=status))
            self.cluster.put(replace(old, metadata=replace(old.metadata, deletion_timestamp=NOW)))
            if not still_stopping:
                self.cluster.remove("Pod", old.key)
        outcome = outcome or moved("", move.stand_in, move.target)
        self.decisions.note_outcome(entry, outcome, self.now)
        return old

    def finish(self):
        """The code of each move, with None for one that was made. The newest ends first."""
        for _ in range(100):
            self.step(seconds=1)
            if self.started:
                self.end(index=-1)
            elif not self.decisions.unstarted:
                return [report.outcome.code for report in self.decisions.reports]
        raise AssertionError("The plan never ends")


def test_no_move_of_a_fresh_plan_is_stale_whichever_ends_first():
    moves = 0
    for seed in range(30):
        world, _ = random_world(seed)
        plan = [
            SavedMove(move["pod"], None, move["from"], move["to"], move["method"], move["strategy"])
            for move in world.plan()["moves"]
        ]
        assert Applying(world, *plan).finish() == [None] * len(plan), seed
        moves += len(plan)
    assert moves > 50


def test_moves_start_together_within_the_caps():
    world = nodes(4)
    for app, node in zip("abcd", ["n1", "n1", "n1", "n3"], strict=True):
        world.app(app, node)
    plan = saved("a"), saved("b"), saved("c"), saved("d", "n3", "n4")
    assert Applying(world, *plan, planning={"max_in_flight": 1}).step() == ["a"]
    applying = Applying(world, *plan)
    assert (applying.step(), applying.step()) == (["a", "b", "d"], [])
    applying.end()
    assert applying.step() == ["c"]


def test_a_move_that_gave_its_slot_up_starts_again():
    world = nodes()
    world.app("web", "n1")
    applying = Applying(world, saved("web"))
    applying.step()
    applying.decisions.requeue(applying.started.pop().saved, NOW)
    assert applying.finish() == [None]


def needing_room():
    world = nodes(3)
    world.app("first", "n2", spec=asking(cpu="6"))
    world.app("second", "n1", spec=asking(cpu="6"))
    applying = Applying(world, saved("first", "n2", "n3"), saved("second"))
    assert applying.step() == ["first"]
    return applying


def test_a_move_waits_until_the_pod_that_makes_room_has_stopped():
    applying = needing_room()
    old = applying.end(still_stopping=True)
    assert (applying.step(seconds=20), applying.decisions.unstarted) == ([], 1)
    applying.cluster.remove("Pod", old.key)
    assert applying.step() == ["second"]


def test_a_move_is_stale_if_the_one_that_was_to_make_room_fails():
    applying = needing_room()
    applying.end(undone(Cause("it never started", code="ready-timeout")))
    assert applying.finish() == ["ready-timeout", "does-not-fit-target"]
    assert [report.fate for report in applying.decisions.reports] == [Fate.FAILED, Fate.STALE]


def test_no_move_counts_on_the_load_of_a_pod_that_has_only_been_replaced_on_its_target():
    world = nodes(n1={"cpu": 3}, n2={"cpu": 1})
    world.app("light", "n2", 2)
    world.silent.add(world.app("heavy", "n1", 0).key)  # too new for any metrics to show its load
    applying = Applying(world, saved("heavy", number=1), saved("light", "n2", "n1"))
    assert applying.finish() == ["pod-gone", "way-not-made"]


@pytest.mark.parametrize(
    ("node", "pod", "ceiling", "code"),
    [
        ({"cpu": 9}, {"cpu": 0.04}, 0.8, None),
        ({"cpu": 9}, {"cpu": 0.06}, 0.8, "target-too-loaded"),
        ({"memory": 39.9}, {"cpu": 0, "memory": 0.15}, 0.8, "target-too-loaded"),
        ({"memory": 39}, {"memory": 4}, 1.5, "target-too-loaded"),
    ],
)
def test_a_pod_may_add_next_to_nothing_above_the_ceiling_while_memory_lasts(
    node, pod, ceiling, code
):
    world = nodes(n2=node)
    world.app("idle", "n1", **pod)
    assert Applying(world, saved("idle"), scoring={"ceiling": ceiling}).finish() == [code]


@pytest.mark.parametrize(
    ("move", "patches", "code"),
    [
        (saved("web", uid="web-5d8f-0"), {}, None),
        (saved("gone"), {}, "pod-gone"),
        (saved("web", uid="another"), {}, "pod-replaced"),
        (saved("web", "n3"), {}, "left-its-node"),
        (saved("web", target="n9"), {}, "no-such-node"),
        (saved("web"), {"n2": CORDONED}, "does-not-fit-target"),
        (saved("web"), {"n2": {"cpu": 7.5}}, "target-too-loaded"),
        (saved("web"), {"n1": {"cpu": 8.5}, "n2": {"cpu": 7.5}}, None),  # 95% becomes 85%
        (saved("web"), {"n2": labelled({"pool": "other"})}, "another-pool"),
        (saved("web", method="evict"), {}, "method-changed"),
        (saved("db", method="evict"), {}, "cannot-surge"),
        (saved("young"), {}, "too-young"),
        (evacuation("young"), {}, "node-stays"),
        (evacuation("young"), {"n1": CORDONED}, "node-stays"),
        (evacuation("young"), {"n1": REMOVED, "n2": {"cpu": 9}}, None),
        (evacuation("web"), {"n1": REMOVED, "n2": {"memory": 38}}, "target-too-loaded"),
        (evacuation("db", method="evict"), {"n1": REMOVED}, "cannot-surge"),
        (evacuation("web", target=""), {}, "node-stays"),
    ],
)
def test_each_move_is_checked_against_the_cluster_and_not_the_file(move, patches, code):
    world = nodes(3, **patches)
    world.app("web", "n1", memory=4)
    world.stateful("db", "n1", cpu=0)
    merge(world.app("young", "n1", cpu=0).pod, {"status": {"startTime": ago(seconds=5)}})
    assert Applying(world, move, pool_label="pool").finish() == [code]


def test_an_eviction_goes_ahead_once_the_settings_allow_it():
    world = nodes()
    world.stateful("db", "n1")
    assert Applying(world, saved("db", method="evict"), planning={"evict": True}).step() == ["db"]
    assert Applying(world, saved("db"), planning={"evict": True}).finish() == ["method-changed"]


def test_a_target_with_no_metrics_is_not_taken_for_idle():
    world = nodes()
    world.app("web", "n1")
    world.silent.add("n2")
    assert Applying(world, saved("web")).finish() == ["target-unmeasured"]


def test_the_load_of_earlier_moves_counts_before_the_metrics_show_it():
    world = nodes(4)
    for app, node in zip("abc", ["n1", "n3", "n4"], strict=True):
        world.app(app, node, cpu=3)
    plan = saved("a"), saved("b", "n3"), saved("c", "n4")
    assert Applying(world, *plan).finish() == [None, None, "target-too-loaded"]


@pytest.mark.parametrize(("patches", "target"), [({}, "n2"), ({"cores": 1}, "")])
def test_a_stand_in_waits_for_a_new_node_only_while_none_has_room(patches, target):
    world = nodes(n1=REMOVED, n2=patches)
    world.app("web", "n1", spec=asking(cpu="2"))
    applying = Applying(world, evacuation("web", target=""))
    assert (applying.step(), applying.started[0].move.target) == (["web"], target)


def test_a_move_with_no_target_takes_no_room_that_an_earlier_move_is_to_have():
    world = nodes(n1=REMOVED)
    world.app("web", ["n1"] * 2, spec=asking(cpu="4"))
    world.app("late", "n1", spec=asking(cpu="4"))
    plan = evacuation("web"), evacuation("web", number=1), evacuation("late", target="")
    applying = Applying(world, *plan)
    assert applying.finish() == [None] * 3
    assert [report.move.target for report in applying.decisions.reports] == ["n2", "n2", ""]


def test_a_pause_stops_the_moves_that_have_not_started():
    world = nodes()
    world.app("web", ["n1"] * 3)
    applying = Applying(world, saved("web"), saved("web", number=1))
    assert applying.step() == ["web"]
    applying.pacing = Pacing(operator_pause=OperatorPause(at=NOW))
    assert applying.finish() == [None, "paused-by-operator"]


def test_failures_stop_their_workload_and_then_the_plan():
    world = nodes(3)
    for app in "abc":
        world.app(app, ["n1"] * 3, cpu=0.1)
    plan = saved("a"), saved("a", number=1), saved("b", target="n3"), saved("c")
    applying = Applying(world, *plan, planning={"max_in_flight": 1}, moving={"max_failures": 2})
    for app in "ab":
        assert applying.step() == [app]
        applying.end(undone(Cause("it never started", code="ready-timeout")))
    codes = ["ready-timeout", "backing-off", "ready-timeout", "paused-by-failures"]
    assert applying.finish() == codes


def test_a_workload_that_is_unsettled_is_waited_for_but_not_for_ever():
    world = nodes()
    world.app("web", "n1").deployment["metadata"]["generation"] = 2
    applying = Applying(world, saved("web"))
    assert (applying.step(seconds=5), applying.decisions.unstarted) == ([], 1)
    assert applying.finish() == ["workload-rolling-out"]


def test_only_an_event_for_the_same_pod_and_target_counts_as_done():
    earlier = [EarlierMove(f"shop/{app}-5d8f-0", "u1", "n2", "It moved") for app in "abc"]
    plan = saved("a", uid="u1"), saved("b", uid="u2"), saved("c", target="n3")
    applying = Applying(nodes(3), *plan, earlier=earlier)
    assert applying.finish() == ["already-moved", "pod-gone", "pod-gone"]


def test_after_a_long_outage_the_moves_under_way_still_report():
    applying = needing_room()
    applying.decisions.give_up(Refusal("no answer", code="interrupted"))
    applying.end(refused(Refusal("denied", code="admission-denied")))
    assert applying.finish() == ["admission-denied", "interrupted"]
