"""What `trimtab plan` says of the nodes that `pack` would empty, in words and as JSON."""

from trimtab.base.words import first_few, pluralize
from trimtab.objects.kinds import Json
from trimtab_app.cluster_plan import ClusterPlan
from trimtab_app.pack_savings import PackSavings
from trimtab_app.simulator.replay import OVERLOAD_SHARE

PACK_TITLE = "What pack would save"
_HOURS_A_MONTH = 730
_DECIMALS = 6


def pack_lines(plan: ClusterPlan) -> list[str]:
    if (savings := PackSavings.of(plan)) is None:
        return []
    nodes = f"{pluralize(len(savings.nodes), 'node')} ({first_few(savings.nodes)})"
    saved = f"{nodes} would be empty: {savings.share:.0%} of the cluster's size"
    if (cost := savings.hourly_cost) is None:
        saved += ". Give nodes a trimtab.io/cost to see the price."
    else:
        saved += f", costing {cost:,.2f} an hour, or {cost * _HOURS_A_MONTH:,.0f} a month."
    risk = f"The fullest target, {savings.fullest_target}, would be at {savings.fullest_share:.0%}"
    if (growth := savings.growth_to_overload) is not None:
        risk += f", and overloaded (above {OVERLOAD_SHARE:.0%}) if its load grew by {growth:.0%}"
    basis = "A plan sees one moment. `trimtab simulate --strategy pack` counts overload hours."
    return [saved, f"{risk}.", basis]


def pack_json(plan: ClusterPlan) -> Json:
    """The keys to add to the plan's own."""
    if (savings := PackSavings.of(plan)) is None:
        return {}
    fields = {**savings._asdict(), "growth_to_overload": savings.growth_to_overload}
    return {
        "pack": {
            name: round(value, _DECIMALS) if isinstance(value, float) else value
            for name, value in fields.items()
        }
    }
