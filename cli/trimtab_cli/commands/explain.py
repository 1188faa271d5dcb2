"""`trimtab explain`."""

from typing import Annotated

import typer

from trimtab_cli.options import (
    ConfigOption,
    ContextOption,
    Format,
    KubeconfigOption,
    LogFormatOption,
    LogLevelOption,
    OutputOption,
    SnapshotsOption,
    StrategiesOption,
)


def explain(
    pod: Annotated[str, typer.Argument(metavar="NS/POD")],
    files: SnapshotsOption = None,
    output: OutputOption = Format.TABLE,
    strategies: StrategiesOption = None,
    config: ConfigOption = None,
    kubeconfig: KubeconfigOption = None,
    context: ContextOption = None,
    log_level: LogLevelOption = None,
    log_format: LogFormatOption = None,
) -> None:
    """Say whether a pod can move, where to, and why not elsewhere. Changes nothing."""
    from dataclasses import asdict

    from trimtab_app.explain import Explanation
    from trimtab_cli.cluster_input import load_cluster
    from trimtab_cli.render.json.output import print_json
    from trimtab_cli.render.terminal.explanation import explanation_text
    from trimtab_cli.session import session

    with session(config, log_level, log_format, strategies=strategies) as settings:
        needs_metrics = settings.planning.goes_by_load
        cluster, now = load_cluster(
            files, kubeconfig, context, settings, needs_metrics=needs_metrics
        )
        explanation = Explanation.of(pod, cluster, settings, now)
        if output is Format.JSON:
            print_json(asdict(explanation))
        else:
            print(explanation_text(explanation))
