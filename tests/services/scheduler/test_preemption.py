"""Choosing victims: what kube-scheduler has no say in. The agreement benchmark has the rest."""

from collections import Counter

import pytest
from msgspec.structs import replace

from benchmarks.agreement.preemption_cases import PreemptionCase
from tests.services.scheduler.offline import decoded, pending
from tests.support.world import World, apart, asking
from trimtab.base import clock
from trimtab.guards.placeholders import PLACEHOLDER
from trimtab.objects import marks
from trimtab.objects.bandwidth import BANDWIDTH
from trimtab.objects.meta import Condition
from trimtab_scheduler.pod_filter import PodFilter
from trimtab_scheduler.preemption.paced_search import PacedSearch

WHOLE_NODE = asking(cpu="10")


def urgent(name, spec=WHOLE_NODE, **fields):
    return pending(name, spec | {"priority": 100}, app="urgent", **fields)


def victims(decision):
    return [victim.name for victim in decision.candidate.victims]


async def test_a_burst_spends_a_pdbs_budget_once(new_scheduler):
    world = World()
    world.app("db", ["n0", "n1"], spec=WHOLE_NODE)
    world.app("web", "n2", spec=WHOLE_NODE | {"priority": 5})
    world.budget("db", "db", healthy=2, desired=1)
    scheduler = new_scheduler(world=world)
    first = await scheduler.preempt(urgent("first"))
    assert (victims(first), victims(await scheduler.preempt(urgent("second")))) == (
        ["db-5d8f-0"],
        ["web-5d8f-0"],
    )
    last_resort = await scheduler.preempt(urgent("third"))
    assert (victims(last_resort), last_resort.candidate.pdb_violations) == (["db-5d8f-1"], 1)

    both = [*first.candidate.victims, *last_resort.candidate.victims]
    scheduler.cache.budgets.refund(both)
    assert scheduler.cache.budgets.violating(both) == {"shop/db-5d8f-1"}


@pytest.mark.parametrize(("spare", "node"), [(1, "n2"), (0, "n1")])
async def test_it_preempts_away_from_where_its_volume_failed_unless_that_breaks_a_pdb(
    new_scheduler, spare, node
):
    world = World()
    world.app("batch", ["n0", "n1"], spec=WHOLE_NODE)
    world.app("db", "n2", spec=WHOLE_NODE | {"priority": 5})
    world.budget("db", "db", healthy=1, desired=1 - spare)
    scheduler = new_scheduler("aab", world=world)
    scheduler.cache.volume_failures["shop/late"] = Counter(["n0"])
    assert (await scheduler.preempt(urgent("late"))).candidate.node == node


async def test_only_the_pods_that_fill_the_link_are_victims(new_scheduler):
    world = World()
    world.app("feed", ["n0"] * 3, spec={"priority": 5}, marks={BANDWIDTH: "300M"})
    world.app("calm", "n0")
    scheduler = new_scheduler("a", ["1G"], world)
    decision = await scheduler.preempt(
        urgent("wide", asking(cpu="1"), annotations={BANDWIDTH: "500M"})
    )
    assert victims(decision) == ["feed-5d8f-1", "feed-5d8f-2"]


async def test_it_waits_for_its_victims_unless_their_node_will_no_longer_do(new_scheduler):
    world = World()
    world.app("old", ["n0", "n1"], spec=WHOLE_NODE)
    scheduler = new_scheduler("ab", world=world)
    (victim,) = (await scheduler.preempt(urgent("new"))).candidate.victims
    mark = Condition("DisruptionTarget", "True", "PreemptionByScheduler")
    scheduler.cluster.put(
        replace(
            victim,
            metadata=replace(victim.metadata, deletion_timestamp=clock.now()),
            status=replace(victim.status, conditions=(mark,)),
        )
    )
    nominated = urgent("new", status={"nominatedNodeName": "n0"})
    assert (await scheduler.preempt(nominated))[1:] == (True, None)
    scheduler.add(World().node("n0", spec={"unschedulable": True}))
    assert (await scheduler.preempt(nominated)).candidate.node == "n1"


async def test_a_victims_replacement_stays_off_the_node_of_a_nominee_that_shuns_it(new_scheduler):
    world = World()
    world.app("web", "n0")
    scheduler = new_scheduler("a", world=world)
    assert victims(await scheduler.preempt(urgent("hermit", asking() | apart("web")))) == [
        "web-5d8f-0"
    ]
    assert "another pod's anti-affinity" in scheduler.place(pending("replacement"))


async def test_in_a_large_cluster_the_sample_has_the_lowest_victim(new_scheduler):
    world = World()
    world.app("dear", [f"n{n}" for n in range(150) if n != 99], spec=WHOLE_NODE | {"priority": 5})
    world.app("cheap", "n99", spec=WHOLE_NODE)  # the last by name
    assert victims(await new_scheduler("a" * 150, world=world).preempt(urgent("new"))) == [
        "cheap-5d8f-0"
    ]


async def test_a_stand_in_does_not_preempt(new_scheduler):
    world = World()
    world.app("old", "n0", spec=WHOLE_NODE)
    meta = {"name": "new", "namespace": "shop", "labels": {marks.STAND_IN: "1"}}
    decision = await new_scheduler("a", world=world).preempt(urgent("new", metadata=meta))
    assert decision == ("A stand-in does not preempt.", False, None)


async def test_a_placeholder_keeps_out_all_but_its_own_pod_and_is_no_victim(new_scheduler):
    world = World()
    world.app("old", "n0", spec=asking(cpu="4"))
    scheduler, owner = new_scheduler("a", world=world), {"kind": "Pod", "name": "big", "uid": "big"}
    meta = {"name": "held", "namespace": "shop", "labels": {PLACEHOLDER: "big"}}
    placeholder = pending(
        "held",
        asking(cpu="6") | {"schedulingGates": [{"name": PLACEHOLDER}]},
        metadata=meta | {"ownerReferences": [owner]},
        status={"nominatedNodeName": "n0"},
    )
    scheduler.cluster.put(placeholder)
    assert "no room" in scheduler.place(pending("rival", asking(cpu="6")))
    assert victims(await scheduler.preempt(urgent("huge"))) == ["old-5d8f-0"]
    scheduler.cluster.remove("Pod", "shop/huge")
    assert scheduler.place(pending("big", asking(cpu="6"))) == "n0"


async def test_an_assumed_nomination_outlasts_a_stale_event(new_scheduler):
    world = World()
    world.app("old", "n0", spec=asking(cpu="6"))
    scheduler, pod = new_scheduler("a", world=world), urgent("new")
    await scheduler.preempt(pod)
    scheduler.cluster.put(pod)
    assert "no room" in scheduler.place(pending("small"))
    scheduler.cluster.put(urgent("new", status={"nominatedNodeName": "n0"}))
    assert not scheduler.cache.is_assumed(pod)


@pytest.mark.parametrize("seed", range(3))
async def test_as_cases_come_and_go_the_victims_are_always_enough_and_the_cache_is_untouched(
    new_scheduler, seed
):
    scheduler, cases = new_scheduler(""), [PreemptionCase(seed, number) for number in range(30)]
    cluster, cache, preemptions = scheduler.cluster, scheduler.cache, 0
    # The nodes come first, so that the arrays outlive all the changes to pods.
    scheduler.add(*(each for case in cases for each in case.cluster if each["kind"] != "Pod"))

    def pod_filter(pod):
        return PodFilter(cache, pod, cluster.needs(pod))

    async def best_for(pod):
        return await PacedSearch(cache).best_candidate(pod, epoch=0)

    for case in cases:
        scheduler.add(*(each for each in case.cluster if each["kind"] == "Pod"), *case.nominees)
        cluster.put(pod := decoded(case.preemptor))
        if pod_filter(pod).fit().ok.any() or not (chosen := await best_for(pod)):
            continue
        preemptions += 1
        assert await best_for(pod) == chosen
        assert all(victim.spec.priority < pod.spec.priority for victim in chosen.victims)
        if pod.spec.topology_spread_constraints and not all(v.live for v in chosen.victims):
            continue  # like kube-scheduler, it takes a terminating victim off a spread twice
        for victim in chosen.victims:
            cluster.remove("Pod", victim.key)
        assert pod_filter(pod).fit().ok[cluster.table.rows[chosen.node]]
    assert preemptions > len(cases) / 2
