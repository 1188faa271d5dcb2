"""Settings as YAML that a person would write, and that Helm reads as Trimtab does."""

import re
from typing import Any

import yaml

# Helm takes these for numbers or booleans, though PyYAML does not.
_NOT_TEXT_TO_HELM = re.compile(r"[yYnN]|[-+]?[0-9_.]+([eE][-+]?[0-9]+)?|0[oO][0-7]+")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        """Indent a list under its key."""
        super().increase_indent(flow, indentless=False)


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    style = "'" if _NOT_TEXT_TO_HELM.fullmatch(text) else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _list(dumper: _Dumper, items: list[Any]) -> yaml.Node:
    on_one_line = not any(isinstance(item, dict) for item in items)
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=on_one_line)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(list, _list)


def settings_yaml(settings: dict[str, Any]) -> str:
    return yaml.dump(settings, Dumper=_Dumper, sort_keys=False, width=100)
