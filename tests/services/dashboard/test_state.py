"""What the dashboard keeps, and what it lets go."""

from datetime import timedelta

import pytest

from tests.services.dashboard.messages import cycle, record
from trimtab.base import clock
from trimtab.messages.audit import JobFacts
from trimtab_dashboard.state import DashboardState


def shown_after(*messages, **later):
    state = DashboardState(review_after=timedelta(hours=1))
    for message in messages:
        state.add(message, clock.now())
    return state.as_json(clock.now() + timedelta(**later))


def test_a_real_gain_shows_though_its_move_was_crowded_out():
    moves = [record("outcome", "replaced", result="moved", move=f"m{n}") for n in range(400)]
    shown = shown_after(*moves, record("review", "it gained 90%", move="m0"))["moves"]
    assert (len(shown), shown[0]["stage"], shown[0]["gain"]) == (201, "moved", "it gained 90%")


def test_a_gain_is_awaited_until_its_review_is_overdue():
    order = record("command", "eases cpu", move="m")
    end = record("outcome", "replaced", result="moved", move="m")
    gains = [shown_after(order, end, hours=hours)["moves"][0]["gain"] for hours in (1, 3)]
    assert gains == ["being measured", "not measured"]
    assert shown_after(end)["moves"][0]["gain"] is None  # made by hand


def test_a_nodes_shares_are_listed_in_the_order_of_the_criteria():
    shown = shown_after(*cycle({"a": 0.9}))
    ((_, _, shares, *_),) = shown["pools"][0]["nodes"]
    by_label = dict(zip(shown["criteria"], shares, strict=True))
    assert (by_label["CPU"], by_label["memory"], by_label["network"]) == (0.9, 0.1, None)


def test_a_score_from_the_future_hides_no_other():
    (pool,) = shown_after(*cycle({"false": 0.9}, ago=-3000), *cycle({"true": 0.1}))["pools"]
    assert [node[0] for node in pool["nodes"]] == ["true"]


def test_pools_and_jobs_that_fall_silent_go():
    pools = shown_after(*cycle({"a": 0.1}, "gone", ago=4000), *cycle({"b": 0.1}, "here"))["pools"]
    assert [pool["name"] for pool in pools] == ["here"]
    job = record("cron", "", step="state", policy="shop/web", job=JobFacts(name="up"))
    assert [len(shown_after(job, days=days)["jobs"]) for days in (1, 3)] == [1, 0]


def test_an_evacuation_awaits_no_gain_and_shows_where_it_landed():
    move = {"move": "m", "pod": "shop/web", "source": "a", "strategy": "evacuate"}
    order = record("command", "a is cordoned", **move)
    end = record("outcome", "replaced", result="moved", target="new", **move)
    (waiting,), (moved,) = shown_after(order)["moves"], shown_after(order, end)["moves"]
    assert (waiting["to"], waiting["strategy"]) == (None, "evacuate")
    assert (moved["to"], moved["strategy"], moved["gain"]) == ("new", "evacuate", None)


@pytest.mark.parametrize(
    ("source", "target", "landed_on", "route"),
    [
        ("a", "a", "a", "replaced on a"),
        ("a", "a", "b", "a → b"),
        ("a", None, None, "removed from a"),
        (None, None, "b", "removed"),
    ],
)
def test_a_renewal_awaits_no_gain_and_says_what_became_of_the_pod(source, target, landed_on, route):
    move = {"move": "m", "pod": "shop/web", "source": source, "strategy": "renew"}
    order = record("command", "it is due", target=target, **move)
    end = record("outcome", "done", result="moved", target=landed_on, **move)
    (shown,) = shown_after(order, end)["moves"]
    assert (shown["route"], shown["gain"]) == (route, None)
