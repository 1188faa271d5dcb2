"""`trimtab simulate`: several policies on one recording, against making no moves."""

from collections.abc import Sequence
from dataclasses import dataclass

from trimtab.base.errors import BadInputError
from trimtab.base.words import first_few, pluralize
from trimtab.cluster.state import Cluster
from trimtab.files.recording import Recording, read_recording
from trimtab.messages.move import EVACUATE
from trimtab.objects.node_hold import PACK
from trimtab.settings import Settings
from trimtab_app.progress import ProgressBar, no_progress_bar
from trimtab_app.simulator.replay import BY_REQUESTS, NO_MOVES, POLICIES, ReplayResult, replay
from trimtab_planner.strategies.evacuate.planner import pods_to_leave
from trimtab_planner.strategies.evacuate.whole_plan import nodes_to_evacuate


@dataclass(frozen=True)
class Comparison:
    recording: Recording
    runs: list[ReplayResult]  # those asked for, and with `pack` on one that goes by requests alone
    baseline: ReplayResult  # with no moves
    warnings: list[str]

    @property
    def baseline_and_runs(self) -> list[ReplayResult]:
        return [self.baseline, *(run for run in self.runs if run is not self.baseline)]


def parse_policies(values: Sequence[str]) -> list[str]:
    """Each value may name several, between commas."""
    names = [name.strip().lower() for value in values for name in value.split(",")]
    if unknown := [name for name in names if name not in POLICIES]:
        raise BadInputError(f"{unknown[0]!r} is not a policy. Choose from {', '.join(POLICIES)}.")
    return names


def load_recording(folder: str | None, *, sample: bool) -> Recording:
    if bool(folder) == sample:
        raise BadInputError("Name a folder that `trimtab record` made, or pass --sample; not both.")
    if folder:
        return read_recording(folder)
    from trimtab_lab import recordings

    return recordings.sample_recording()


def compare_policies(
    recording: Recording,
    policies: Sequence[str],
    settings: Settings,
    progress_bar: ProgressBar = no_progress_bar,
) -> Comparison:
    if PACK in settings.planning.strategies and set(policies) != {NO_MOVES}:
        policies = [*policies, BY_REQUESTS]
    runs = {}
    for policy in dict.fromkeys([NO_MOVES, *policies]):
        with progress_bar(f"Replaying {policy}", len(recording.usage)) as advance:
            runs[policy] = replay(recording, policy, settings, advance)
    asked_for, baseline = [runs[policy] for policy in dict.fromkeys(policies)], runs[NO_MOVES]
    warnings = _warnings(recording, baseline)
    acting = [run for run in asked_for if run is not baseline]
    if acting and EVACUATE in settings.planning.strategies:
        warnings.append(_about_evacuation(recording.cluster, acting[0], settings))
    return Comparison(recording, asked_for, baseline, warnings)


def _about_evacuation(cluster: Cluster, run: ReplayResult, settings: Settings) -> str:
    """Every policy evacuates alike, so one run speaks for all."""
    going = sorted(nodes_to_evacuate(cluster, settings))
    if not going:
        triggers = ", ".join(settings.evacuate.when) or "empty"
        return (
            "The evacuate strategy had nothing to do. A recording has the nodes only as they were "
            f"when it was made, and none was going then (evacuate.when is {triggers})."
        )
    moved = sum(move.strategy == EVACUATE for move in run.moves)
    total = sum(pod.live for node in going for pod in pods_to_leave(cluster, node))
    return (
        f"The evacuate strategy moved {moved} of {pluralize(total, 'pod')} off {first_few(going)} "
        "at the first step. That load then counts on other nodes, as it does not with no moves."
    )


def _warnings(recording: Recording, baseline: ReplayResult) -> list[str]:
    cluster, recorded = recording.cluster, set(recording.pods)
    warnings = [str(item) for item in cluster.unreadable.values()]
    running = [pod.key for pod in cluster.pods if pod.live and pod.spec.node_name]
    if unrecorded := [key for key in running if key not in recorded]:
        warnings.append(
            f"No usage is recorded for {first_few(unrecorded)}, so they count as idle and stay."
        )
    if left_out := sorted(cluster.nodes.by_key.keys() - set(baseline.nodes)):
        warnings.append(f"Left out, as not in service or with no capacity: {first_few(left_out)}.")
    return warnings
