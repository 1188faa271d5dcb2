"""Label selectors as kubectl's `-l` spells them, such as `tier=web,zone in (a,b),!spot`."""

import re
from functools import lru_cache

from trimtab.objects.meta import Labels, Requirement, Selector, selects

_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
DNS_SUBDOMAIN = rf"(?![-a-z0-9.]{{254}}){_DNS_LABEL}(?:\.{_DNS_LABEL})*"
_KEY = rf"(?P<key>(?:{DNS_SUBDOMAIN}/)?{_NAME})"
_EXISTS = re.compile(rf"(?P<negated>!)?\s*{_KEY}")
_EQUALS = re.compile(rf"{_KEY}\s*(?P<operator>==?|!=)\s*(?P<value>(?:{_NAME})?)")
_COMPARES = re.compile(rf"{_KEY}\s*(?P<operator>[<>])\s*(?P<value>[0-9]{{1,63}})")
_IN_SET = re.compile(rf"{_KEY}\s+(?P<operator>in|notin)\s*\((?P<values>[^()]*)\)")
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(]*\))")
_LONGEST_SELECTOR = 4096
_LARGEST_NUMBER = 2**63 - 1


@lru_cache(maxsize=64)
def parse_selector(text: str) -> Selector:
    """Empty text selects everything. Raises ValueError, which quotes the term at fault."""
    if len(text) > _LONGEST_SELECTOR:
        raise ValueError(f"a selector may have {_LONGEST_SELECTOR} characters at most")
    if not text.strip():
        return ()
    return tuple(_requirement(term.strip()) for term in _COMMA_OUTSIDE_BRACKETS.split(text))


def _requirement(term: str) -> Requirement:
    if found := _EXISTS.fullmatch(term):
        return Requirement(found["key"], "DoesNotExist" if found["negated"] else "Exists")
    if found := _EQUALS.fullmatch(term):
        differs = found["operator"] == "!="
        return Requirement(found["key"], "NotIn" if differs else "In", (found["value"],))
    if (found := _COMPARES.fullmatch(term)) and int(found["value"]) <= _LARGEST_NUMBER:
        greater = found["operator"] == ">"
        return Requirement(found["key"], "Gt" if greater else "Lt", (found["value"],))
    if found := _IN_SET.fullmatch(term):
        values = tuple(value.strip() for value in found["values"].split(","))
        if all(re.fullmatch(_NAME, value) for value in values if value):
            return Requirement(found["key"], "In" if found["operator"] == "in" else "NotIn", values)
    raise ValueError(
        f"{term!r} is not a term of a label selector, as tier=web, tier!=web, tier, !tier "
        "and tier in (web,api) are"
    )


def selects_text(selector: str, labels: Labels) -> bool:
    return not selector or selects(parse_selector(selector), labels)
