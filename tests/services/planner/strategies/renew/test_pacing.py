"""A backlog is taken a part at a time, and crowds out nothing else."""

from datetime import timedelta

import pytest

from tests.services.planner.strategies.renew.worlds import (
    aged,
    crash_looping,
    finished,
    nodes,
    renew,
    settings,
)
from tests.services.planner.test_cycle import Cycles
from tests.support.world import HOST, NOW
from trimtab.settings import Settings
from trimtab_planner.strategies import interface
from trimtab_planner.strategies.renew import turns


def cycles_of(world, planning=None, **terms):
    cycles = Cycles(world)
    cycles.settings = Settings(apply=True, **settings(planning, **terms))
    return cycles


def test_one_plan_is_bounded_and_says_what_is_left(monkeypatch):
    monkeypatch.setattr(interface, "_MOST_MOVES_TIMES_NODES", 8)
    monkeypatch.setattr(interface, "_FEWEST_MOVES", 1)
    world = nodes()
    world.app("web", ["n1"] * 3 + ["n2"] * 3, cpu=0)
    terms = settings(max_age="1h")
    plan = world.plan(pool_label=HOST, **terms)
    assert len(plan["moves"]) == 4
    assert ["1 more pod that may be due" in note for note in plan["notes"]] == [True, True]


def test_pods_that_can_never_move_do_not_hold_up_the_rest(monkeypatch):
    monkeypatch.setattr(turns, "_MOST_SKIPS", 4)
    world = nodes()
    for pod in world.stateful("db", ["n1"] * 20, cpu=0).pods:
        aged(pod, days=9)
    web = world.app("web", "n1")
    assert len(renew(world, max_age="1h")["skipped"]) == 4
    cycles = cycles_of(world, max_age="1h")
    assert {each.move.pod_key for _ in range(30) for each in cycles.plan().moves} == {web.key}


def test_finished_pods_need_no_budget_and_are_ordered_a_part_at_a_time():
    world = nodes()
    pods = [finished(world, f"evicted-{number:03}") for number in range(250)]
    web = world.app("web", "n1")
    cycles = cycles_of(world, {"max_moves_per_hour": 1}, failed_after="1h", max_age="1h")
    first = cycles.plan()
    assert (len(first.moves), first.moves[0].move.pod_key) == (201, web.key)
    cycles.report(first, "moved")
    world.items.remove(web.pod)
    assert cycles.plan().moves == []  # the watch still shows them
    for pod in pods[:200]:
        world.items.remove(pod)
    assert len(cycles.plan().moves) == 50
    assert sum(booking.move.clears for booking in cycles.ledger.bookings.values()) == 50


def test_nothing_is_cleared_outside_the_windows():
    world = nodes()
    finished(world, "failed")
    assert cycles_of(world, {"windows": ["01:00-02:00"]}, failed_after="1h").plan().moves == []


@pytest.mark.parametrize(("strategies", "expected"), [(["renew"], 8), (["balance", "renew"], 6)])
def test_a_backlog_leaves_some_budget_to_other_strategies(strategies, expected):
    world = nodes()
    world.app("web", ["n1", "n2"] * 5, cpu=0)
    cycles = cycles_of(world, {"max_moves_per_hour": 8, "strategies": strategies}, max_age="1h")
    assert len(cycles.plan().moves) == expected
    assert cycles.plan().moves == []


def test_a_renewal_that_shifts_no_load_closes_no_node_and_backs_no_pool_off():
    world = nodes()
    world.app("web", "n1")
    crash_looping(world.app("sick", "n2").pod)
    cycles = cycles_of(world, max_age="1h")
    first = cycles.plan()
    pool = cycles.plan().pool
    assert (len(first.moves), pool.losing_load.any(), pool.gaining_load.any()) == (2, False, False)
    cycles.report(first, "moved")
    cycles.ledger.catch_up(world.cluster(), cycles.settings, NOW + timedelta(minutes=3))
    assert (cycles.ledger.targets, cycles.ledger.backoff) == ({}, None)
