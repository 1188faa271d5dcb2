"""`trimtab simulate -o html`."""

from xml.etree.ElementTree import Element

import numpy as np

from trimtab.base.words import pluralize
from trimtab.files.recording import Recording
from trimtab_app.simulator.comparison import Comparison
from trimtab_app.simulator.replay import ReplayResult
from trimtab_cli.render.html.charts import TimeAxis, heat_legend, heat_over_time, line_chart
from trimtab_cli.render.html.markup import list_section, page, section, table, tag
from trimtab_cli.render.simulation_summary import (
    definitions,
    describe_recording,
    result_columns,
    result_rows,
)


def simulation_page(comparison: Comparison) -> str:
    recording, runs = comparison.recording, comparison.baseline_and_runs
    time_axis = TimeAxis(recording.start, len(recording.usage) * recording.step)
    charts = {
        "Imbalance": {run.policy: run.imbalances for run in runs},
        "Overloaded nodes": {run.policy: run.overloaded_nodes for run in runs},
    }
    if saved := {run.policy: run.savings.nodes for run in runs if run.savings}:
        charts["Nodes saved"] = saved
    move_lists = [
        _move_list(run, recording, unfolded=run is comparison.runs[0]) for run in comparison.runs
    ]
    return page(
        "What Trimtab would have done",
        f"{describe_recording(recording)}. Times are UTC.",
        section(
            "Result",
            table(result_columns(comparison), result_rows(comparison)),
            tag("p", definitions(comparison), class_="quiet"),
        ),
        list_section("Warnings", comparison.warnings),
        section("Nodes", heat_legend(), *_heat_maps(comparison, time_axis)),
        *(section(title, line_chart(title, series, time_axis)) for title, series in charts.items()),
        section("Moves", *move_lists),
    )


def _heat_maps(comparison: Comparison, time_axis: TimeAxis) -> list[Element]:
    """A heat map for each run. All order the nodes alike: by how full they are with no moves."""
    baseline = comparison.baseline
    order = np.argsort(-baseline.fullest.mean(axis=0), kind="stable")
    names = [baseline.nodes[node] for node in order]
    maps = []
    for run in comparison.baseline_and_runs:
        title = "Before: no moves" if run is baseline else f"After: {run.policy}"
        heat_map = heat_over_time(names, run.fullest[:, order], time_axis)
        maps.append(tag("div", tag("h3", title), heat_map))
    return maps


def _move_list(run: ReplayResult, recording: Recording, *, unfolded: bool) -> Element:
    rows = []
    for move in run.moves:
        end_of_step = recording.start + (move.step + 1) * recording.step
        when = f"{end_of_step:%b %d %H:%M}"
        rows.append((when, move.pod, move.source, move.target, move.strategy, move.reason))
    heading = tag("summary", f"{run.policy}: {pluralize(len(run.moves), 'move')}")
    details = tag(
        "details", heading, table(("When", "Pod", "From", "To", "Strategy", "Reason"), rows)
    )
    if unfolded:
        details.set("open", "")
    return details
