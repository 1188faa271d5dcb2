"""From the documents of a file to settings, and to notes on what did not carry over exactly."""

from typing import Any, NamedTuple

from trimtab.settings import Settings
from trimtab_app.descheduler.fields import read
from trimtab_app.descheduler.installation import Installation, find_installation
from trimtab_app.descheduler.pace import pace_of, within_caps
from trimtab_app.descheduler.plugin import Note, Values, Work
from trimtab_app.descheduler.profiles import work_of
from trimtab_app.descheduler.sections import settings_for


class Import(NamedTuple):
    settings: Values
    notes: list[str]


def translate(documents: list[Any], name: str) -> Import:
    """Raises BadInputError, rather than give settings that lose a restriction."""
    notes: list[str] = []
    note = notes.append
    installation = find_installation(documents, name, note)
    policy = installation.policy
    works = work_of(policy, note)
    limits_per_node = [work.most_per_node for work in works if work.most_per_node]
    pace = pace_of(policy, installation.runs, limits_per_node, note)
    works = within_caps(works, policy, note)
    settings = settings_for(works, {"node_selector": policy.node_selector} | pace, note)
    read(Settings, settings, "The imported settings")
    _note_the_rest(installation, works, note)
    return Import(settings, [f"{text}." for text in dict.fromkeys(notes)])


def _note_the_rest(installation: Installation, works: list[Work], note: Note) -> None:
    if installation.policy.grace_period_seconds is not None:
        note("gracePeriodSeconds has no equal: each pod gets its own grace period")
    if not works:
        note("No plugin carries over, so these settings move nothing")
        return
    if not all(work.conditions.get("include_namespaces") for work in works):
        note("Pods in system namespaces stay, unless include_namespaces names theirs")
    note("Pods that cannot run twice, such as a StatefulSet's, stay until you set planning.evict")
    if why_idle := installation.runs.why_idle:
        note(f"This descheduler {why_idle}. Trimtab too moves nothing while apply is off")
    else:
        note("Nothing moves until you set apply. Stop descheduler first")
