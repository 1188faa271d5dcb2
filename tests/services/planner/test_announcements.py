"""Which moves each command says that it must follow."""

from tests.services.planner.strategies.balance.test_chains import PINNED, app, full_pair
from tests.support.world import NOW, World, hot_and_cold
from trimtab.guards.pacing import Pacing
from trimtab.messages.migration import MoveCommand
from trimtab.settings import Settings
from trimtab_app.cluster_plan import ClusterPlan
from trimtab_planner.announcements import move_messages
from trimtab_planner.cycle import PoolMemory, decide


def commands(world, memory=None):
    """Each one's pod, with the pods that it follows."""
    cluster, settings = world.cluster(), Settings(apply=True)
    plan, memories = ClusterPlan.of(cluster, settings, NOW), {"": memory or PoolMemory()}
    decision = decide(plan.inputs.usage, plan.scores, memories, cluster, settings, Pacing(), NOW, 5)
    messages = move_messages(decision, settings, NOW)
    return [(each.pod, each.after) for each in messages if isinstance(each, MoveCommand)]


def test_the_second_move_of_a_swap_follows_the_first_and_neither_is_ordered_again():
    (world, busy, idle), memory = full_pair(), PoolMemory()
    assert commands(world, memory) == [(idle.key, ()), (busy.key, (idle.key,))]
    assert commands(world, memory) == []


def test_a_lead_follows_all_that_make_way_for_it():
    world = World()
    world.node("hot"), world.node("cool")
    app(world, "stays", "hot", 1, 5, marks=PINNED), app(world, "rests", "cool", 6, 1, marks=PINNED)
    busy = app(world, "busy", "hot", 4, 4)
    small = {app(world, name, "cool", 2, 0.01).key for name in ("one", "two")}
    afters = {pod: set(after) for pod, after in commands(world)}
    assert afters == {busy.key: small} | {pod: set() for pod in small}


def test_moves_that_only_share_their_nodes_follow_none():
    world = hot_and_cold()
    keys = [world.app(name, "hot", 1.5).key for name in ("one", "two")]
    assert sorted(commands(world)) == [(key, ()) for key in keys]
