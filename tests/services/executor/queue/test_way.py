"""A command that is to follow the moves of other pods off its target."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.services.executor.helpers import command
from tests.support.world import NOW, World
from trimtab.messages.audit import AuditRecord
from trimtab.workloads.lookup import requested_move
from trimtab_executor.queue import way
from trimtab_executor.queue.accepted import AcceptedCommands

TTL = timedelta(minutes=5)
WAITS, STARTS, REFUSED, REFUSED_SOON = "waits", "starts", "refused", "refused, unless that passes"


class Chain:
    """`one` and `two` are to leave n2, and then `lead` goes there."""

    def __init__(self):
        world = World()
        world.node("n1"), world.node("n2")
        nodes = {"one": "n2", "two": "n2", "lead": "n1"}
        keys = [world.app(name, node).key for name, node in nodes.items()]
        self.cluster, self.accepted = world.cluster(), AcceptedCommands()
        self.one, self.two, lead = map(self.cluster.pods.get, keys)
        self.lead = command(lead, "n2", at=NOW, after=keys[:2])
        self.accepted.accept(self.lead)

    def order(self, *pods, at=NOW):
        for pod in pods:
            self.accepted.accept(command(pod, "n1", at=at))

    def end(self, pod, result, now=NOW):
        record = AuditRecord(at=now, kind="outcome", result=result, reason="")
        self.accepted.close(command(pod, "n1").id, [record], TTL, now)

    def remove(self, *pods):
        for pod in pods:
            self.cluster.remove("Pod", pod.key)

    def verdict(self, *in_flight):
        """As a successor would give it, from the store."""
        accepted = AcceptedCommands.model_validate_json(self.accepted.model_dump_json())
        if way.is_being_made(self.lead, accepted, in_flight, self.cluster):
            return WAITS
        if refusal := way.why_not_made(self.lead, accepted, self.cluster):
            assert refusal.code == "way-not-made"
            return REFUSED_SOON if refusal.transient else REFUSED
        return STARTS


@pytest.fixture
def chain():
    return Chain()


def test_it_waits_until_each_move_has_ended_and_each_old_pod_has_stopped(chain):
    chain.order(chain.one, chain.two)
    assert chain.verdict() == WAITS
    chain.end(chain.one, "moved"), chain.remove(chain.one)
    assert chain.verdict() == WAITS
    chain.end(chain.two, "moved")
    assert chain.verdict() == REFUSED_SOON  # the watch lags
    stopping = replace(chain.two.metadata, deletion_timestamp=NOW)
    chain.cluster.put(replace(chain.two, metadata=stopping))
    assert chain.verdict() == WAITS
    chain.remove(chain.two)
    assert chain.verdict() == STARTS


@pytest.mark.parametrize("result", ["refused", "undone", "missed", "held"])
def test_one_failed_move_refuses_it_even_if_that_pod_has_gone(chain, result):
    chain.order(chain.one, chain.two)
    chain.remove(chain.one)
    chain.end(chain.one, result)
    assert chain.verdict() == REFUSED


def test_it_waits_for_an_evicted_pod_to_land(chain):
    chain.order(chain.one)
    chain.remove(chain.one, chain.two)
    assert chain.verdict() == WAITS


def test_it_may_arrive_before_the_commands_that_it_follows(chain):
    assert chain.verdict() == REFUSED_SOON
    chain.order(chain.one)
    assert chain.verdict() == WAITS


def test_it_waits_for_a_move_whose_command_was_lost(chain):
    assert chain.verdict(requested_move(chain.one, "n1", chain.cluster)) == WAITS


def test_a_failure_counts_only_for_its_own_plan_and_is_forgotten_with_it(chain):
    chain.order(chain.one, at=NOW - timedelta(minutes=1))
    chain.end(chain.one, "undone")
    chain.order(chain.one, chain.two)
    assert (chain.verdict(), [*chain.accepted.not_moved]) == (WAITS, [chain.one.key])
    chain.end(chain.two, "moved", NOW + TTL)
    assert chain.accepted.not_moved == {}
