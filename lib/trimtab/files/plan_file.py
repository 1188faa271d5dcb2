"""The moves of a saved `trimtab plan -o json`, which may have been edited since."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, cast, get_args

from trimtab.base.errors import BadInputError
from trimtab.base.strategy_names import MAKE_ROOM, STRATEGY_NAMES
from trimtab.files.documents import MIB, display_name, read_text
from trimtab.messages.move import EVACUATE, RENEW, Method

MAX_BYTES = 64 * MIB
_CURE = "`trimtab plan -o json > plan.json` makes a good one."
_FIELDS = ("pod", "uid", "from", "to", "method", "strategy")
_NAME = r"[a-z0-9][-a-z0-9.]{0,252}"
_LONGEST_QUOTE = 80


@dataclass(frozen=True)
class SavedMove:
    pod: str  # namespace/name
    uid: str | None  # None in the plans of 0.1
    source: str  # empty if `renew` removes a pod that has no node
    target: str  # empty if the stand-in is to wait for a new node, or the pod is only removed
    method: Method
    strategy: str
    for_pod: str | None = None  # the Pending pod that it makes room for

    @property
    def namespace(self) -> str:
        return self.pod.partition("/")[0]

    @property
    def evacuates(self) -> bool:
        return self.strategy == EVACUATE

    @property
    def only_removes(self) -> bool:
        return self.strategy == RENEW and not self.target

    def may_land_on(self, node: str | None) -> bool:
        """A pod is renewed wherever its replacement runs."""
        return self.strategy == RENEW or self.target in ("", node)


def read_plan(path: str) -> list[SavedMove]:
    name = display_name(path)
    entries = _entries_of(_parse(read_text(path, MAX_BYTES), name), name)
    moves: list[SavedMove] = []
    numbers: dict[str, int] = {}  # by pod
    for number, entry in enumerate(entries, 1):
        try:
            move = _move_of(entry)
        except ValueError as error:
            raise BadInputError(f"{name}, move {number}: {error}.") from error
        if (first := numbers.setdefault(move.pod, number)) != number:
            raise BadInputError(f"{name}: moves {first} and {number} both move {move.pod}.")
        moves.append(move)
    return moves


def _parse(text: str, name: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        """A reviewer would read one of the two values, and a parser may take the other."""
        if len(fields := dict(pairs)) < len(pairs):
            ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
            where = f"the entry for {_quoted(fields['pod'])}" if "pod" in fields else "one object"
            raise BadInputError(f"{name} has {_quoted(key)} twice in {where}. Keep one.")
        return fields

    if not text.strip():
        raise BadInputError(f"{name} is empty. Did the command that wrote it fail? {_CURE}")
    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        cause = f"{error.msg} at line {error.lineno}, column {error.colno}"
        raise BadInputError(f"{name} is not valid JSON: {cause}. {_CURE}") from error
    except (RecursionError, ValueError) as error:
        cause = "it nests too deeply, or a number is too long"
        raise BadInputError(f"{name} is not a plan: {cause}. {_CURE}") from error


def _entries_of(document: Any, name: str) -> list[Any]:
    fields = document if isinstance(document, dict) else {}
    if "moves" not in fields and fields.keys() & {"items", "kind"}:
        raise BadInputError(
            f"{name} holds Kubernetes objects, as a snapshot does, and not a plan. "
            "`trimtab plan --from SNAPSHOT -o json > plan.json` makes a plan of a snapshot."
        )
    if "drain" in fields:
        raise BadInputError(
            f"{name} is from `drain --dry-run`. To cordon and empty its nodes, "
            "run the same `trimtab drain` without --dry-run."
        )
    entries = fields.get("moves")
    if not isinstance(entries, list):
        raise BadInputError(f'{name} is not a plan: it has no list of "moves". {_CURE}')
    if any(isinstance(entry, dict) and "result" in entry for entry in entries):
        raise BadInputError(f"{name} is a report of what a command did, and not a plan. {_CURE}")
    return entries


def _move_of(entry: Any) -> SavedMove:
    """Raises ValueError. Other fields are ignored, unless one looks like a slip for ours."""
    if not isinstance(entry, dict):
        raise ValueError(f"it is {_quoted(entry)}, and must be an object")
    absent = [field for field in _FIELDS if field not in entry]
    for key in sorted(entry.keys() - _FIELDS) if absent else ():
        if meant := get_close_matches(key[:_LONGEST_QUOTE].strip().lower(), absent, 1, 0.75):
            raise ValueError(f'{_quoted(key)} is not a field. Write "{meant[0]}"')

    def text(field: str, pattern: str, expected: str) -> str:
        if field not in entry:
            raise ValueError(f'"{field}" is missing')
        value = entry[field]
        if not (isinstance(value, str) and re.fullmatch(pattern, value)):
            raise ValueError(f'"{field}" is {_quoted(value)}, and must be {expected}')
        return value

    def one_of(field: str, choices: tuple[str, ...]) -> str:
        return text(field, "|".join(choices), " or ".join(map(_quoted, choices)))

    def pod_key(field: str) -> str:
        return text(field, f"{_NAME}/{_NAME}", "a namespace and a pod, such as shop/web-5d8f-x2k4q")

    pod = pod_key("pod")
    has_uid = entry.get("uid") not in (None, "")  # a snapshot that was written by hand has none
    strategy = one_of("strategy", STRATEGY_NAMES) if "strategy" in entry else "balance"
    is_open = strategy in (EVACUATE, RENEW) and entry.get("to", "") is None
    has_no_node = is_open and strategy == RENEW and entry.get("from", "absent") in (None, "")
    move = SavedMove(
        pod=pod,
        uid=text("uid", r"\S{1,253}", "the pod's UID") if has_uid else None,
        source="" if has_no_node else text("from", _NAME, "a node's name"),
        target="" if is_open else text("to", _NAME, "a node's name"),
        method=cast(Method, one_of("method", get_args(Method))),
        strategy=strategy,
        for_pod=pod_key("for") if strategy == MAKE_ROOM else None,
    )
    _check_route(move)
    return move


def _check_route(move: SavedMove) -> None:
    if move.method == "delete" and not move.only_removes:
        raise ValueError('only "renew" deletes a pod, and "to" must then be null')
    if move.only_removes and move.method == "surge":
        raise ValueError('"to" is null, but a stand-in of "renew" needs a node')
    if move.strategy == RENEW:
        return
    if move.method == "evict" and not move.target:
        raise ValueError("only `trimtab drain` evicts a pod with no node in mind")
    if move.source == move.target:
        raise ValueError(f'"from" and "to" are both {move.source}')


def _quoted(value: object) -> str:
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    text = json.dumps(value)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."
