"""Finding the policy, and how it is run, among a file's documents."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from trimtab.base.errors import BadInputError
from trimtab.files.documents import parse_yaml
from trimtab_app.descheduler import chart_values
from trimtab_app.descheduler.fields import quoted, read
from trimtab_app.descheduler.plugin import Note
from trimtab_app.descheduler.policy import API_VERSION, KIND, Policy
from trimtab_app.descheduler.runs import Runs, runs_of_workload


@dataclass(frozen=True)
class Installation:
    policy: Policy
    runs: Runs = field(default_factory=Runs)


def find_installation(documents: list[Any], name: str, note: Note) -> Installation:
    objects = list(_objects(documents))
    found = [each for item in objects for each in _installations(item, objects, name, note)]
    if len(found) > 1:
        raise BadInputError(f"{name} holds {len(found)} policies. Import one at a time.")
    if not found:
        raise BadInputError(
            f"{name} holds no {KIND}. Give the policy, its ConfigMap, or its chart's values, "
            "as from `helm get values --all`."
        )
    return found[0]


def _objects(documents: list[Any]) -> Iterator[dict[str, Any]]:
    for document in documents:
        if isinstance(document, dict) and isinstance(document.get("items"), list):
            yield from _objects(document["items"])  # as `kubectl get -o yaml` prints several
        elif isinstance(document, dict):
            yield document


def _installations(
    item: dict[str, Any], objects: list[dict[str, Any]], name: str, note: Note
) -> Iterator[Installation]:
    if item.get("kind") == "ConfigMap":
        for policy in _policies_in(item, name):
            yield Installation(policy, _runs_that_mount(item, objects))
    elif values := chart_values.find(item):
        document, runs = chart_values.installed(values, note)
        yield Installation(_policy(document), runs)
    elif item.get("kind") == KIND or item.keys() & {"profiles", "strategies"}:
        yield Installation(_policy(item))


def _policies_in(config_map: dict[str, Any], name: str) -> Iterator[Policy]:
    data = config_map.get("data")
    for key, text in data.items() if isinstance(data, dict) else ():
        if isinstance(text, str) and re.search(rf"kind\W+{KIND}", text):
            for document in parse_yaml(text, f"{quoted(key)} in {name}"):
                if isinstance(document, dict) and document.get("kind") == KIND:
                    yield _policy(document)


def _policy(document: dict[str, Any]) -> Policy:
    version = document.get("apiVersion", API_VERSION)
    if version == "descheduler/v1alpha1" or "strategies" in document:
        raise BadInputError(
            "This policy is v1alpha1, which has `strategies`. Rewrite it as v1alpha2, which has "
            "`profiles`, as descheduler's README shows."
        )
    if version != API_VERSION or document.get("kind", KIND) != KIND:
        given = f"{quoted(document.get('kind', KIND))} of {quoted(version)}"
        raise BadInputError(f"Trimtab imports a {KIND} of {API_VERSION}, and this is {given}.")
    return read(Policy, document, "The policy")


def _runs_that_mount(config_map: dict[str, Any], objects: list[dict[str, Any]]) -> Runs:
    found = [runs for item in objects if (runs := runs_of_workload(item, config_map))]
    if len(found) > 1:
        raise BadInputError("Several workloads run this policy. Leave only one in the file.")
    return found[0] if found else Runs()
