"""`trimtab plan`."""

from typing import Annotated

import typer

from trimtab_cli.options import (
    ConfigOption,
    ContextOption,
    KubeconfigOption,
    LogFormatOption,
    LogLevelOption,
    ReportFormat,
    ReportOutputOption,
    SnapshotsOption,
    StrategiesOption,
)


def plan(
    files: SnapshotsOption = None,
    namespaces: Annotated[
        list[str] | None,
        typer.Option(
            "--namespace", "-n", metavar="NS", help="Move only its pods. Takes globs. Repeatable."
        ),
    ] = None,
    nodes: Annotated[
        list[str] | None,
        typer.Option("--node", metavar="NODE", help="Move only the pods on it. Repeatable."),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="List every node, move and pod, not one screenful.")
    ] = False,
    output: ReportOutputOption = ReportFormat.TABLE,
    strategies: StrategiesOption = None,
    config: ConfigOption = None,
    kubeconfig: KubeconfigOption = None,
    context: ContextOption = None,
    log_level: LogLevelOption = None,
    log_format: LogFormatOption = None,
) -> None:
    """Score the nodes and show what would move. Changes nothing."""
    from trimtab_app.cluster_plan import ClusterPlan
    from trimtab_cli.cluster_input import load_cluster
    from trimtab_cli.render.json.output import print_json
    from trimtab_cli.render.json.plan import plan_json
    from trimtab_cli.session import session

    with session(config, log_level, log_format, strategies=strategies) as settings:
        needs_metrics = settings.planning.goes_by_load
        cluster, now = load_cluster(
            files, kubeconfig, context, settings, needs_metrics=needs_metrics
        )
        cluster_plan = ClusterPlan.of(cluster, settings, now, namespaces or (), nodes=nodes or ())
        if output is ReportFormat.JSON:
            print_json(plan_json(cluster_plan))
        elif output is ReportFormat.HTML:
            from trimtab_cli.render.html.plan import plan_page

            print(plan_page(cluster_plan))
        else:
            from trimtab_cli.render.terminal.plan import print_plan

            print_plan(cluster_plan, everything=everything)
