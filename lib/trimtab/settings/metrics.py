"""`metrics`: where usage comes from."""

import re
from datetime import timedelta
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from trimtab.criteria.fields import with_fields
from trimtab.criteria.table import CHANNELS
from trimtab.objects.bandwidth import parse_bandwidth
from trimtab.settings.section import Section
from trimtab.settings.values import Duration, PositiveDuration, url_check

_BODY_HEADERS = ("content-type", "content-length", "content-encoding", "transfer-encoding")


def _checked_header_value(secret: SecretStr) -> SecretStr:
    value = secret.get_secret_value().strip()  # a Secret made from a file ends in a newline
    if not re.fullmatch(r"[\t -~]*", value):
        raise ValueError("it must be one line of ASCII text")
    return SecretStr(value)


def _checked_headers(given: object) -> object:
    """Names are compared ignoring case. An error does not quote a bad one: it may hold a secret."""
    if not isinstance(given, dict):
        return given
    headers = {}
    for written, value in given.items():
        name = str(written)
        if name.islower():  # from an environment variable, whose name can have no hyphen
            name = name.replace("_", "-")
        if not re.fullmatch(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+", name):
            raise ValueError("a header's name is not valid. Write each as `Name: value`")
        if name.lower() in _BODY_HEADERS:
            raise ValueError(f"{name} describes the query, so Trimtab sets it")
        headers[name.lower()] = name, value  # the last wins, so a variable overrides the file
    return {name: value for name, value in headers.values() if value not in (None, "")}


def _checked_pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise ValueError(f"it is not a regular expression ({error})") from error


Bandwidth = Annotated[float, BeforeValidator(lambda value: parse_bandwidth(str(value)))]
HeaderValue = Annotated[SecretStr, AfterValidator(_checked_header_value)]


_QUERY_NAMES = (
    *(f"node_{channel.name}" for channel in CHANNELS),
    "node_scraped_at",
    "node_hostname",
    *(f"pod_{channel.name}" for channel in CHANNELS),
    "node_cpu_waiting",
    "pod_cpu_waiting",
    "pod_cpu_throttled",
)


@with_fields(dict.fromkeys(_QUERY_NAMES, (str | None, None)))
class Queries(Section):
    """Replacements for the built-in PromQL."""


class Prometheus(Section):
    url: Annotated[SecretStr, AfterValidator(url_check("http", "https"))] | None = None
    token: HeaderValue | None = None
    token_file: str | None = None
    headers: Annotated[dict[str, HeaderValue], BeforeValidator(_checked_headers)] = {}
    ca_file: str | None = None
    rate_window: PositiveDuration = timedelta(minutes=3)
    matcher: str = ""
    queries: Queries = Queries()

    @model_validator(mode="after")
    def _one_way_to_sign_in(self) -> Self:
        ways = {
            "the password in url": self.url and "@" in urlsplit(self.url.get_secret_value()).netloc,
            "token_file" if self.token_file else "token": self.token_file or self.token,
            "Authorization in headers": "authorization" in map(str.lower, self.headers),
        }
        given = [way for way, used in ways.items() if used]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} each set the Authorization header. Keep one")
        return self


class Kubelet(Section):
    ca_file: str | None = None
    insecure_skip_tls_verify: bool = False
    address_type: Literal["InternalIP", "InternalDNS", "Hostname", "ExternalIP"] = "InternalIP"


class Metrics(Section):
    source: Literal["metrics-server", "prometheus", "kubelet", "requests"] = "metrics-server"
    window: Duration = timedelta(minutes=3)
    max_age: PositiveDuration = timedelta(minutes=3)
    default_bandwidth: Bandwidth | None = None
    # An allow-list, since bonds, VLANs, tunnels and pods' own interfaces repeat the same traffic.
    devices: Annotated[str, AfterValidator(_checked_pattern)] = r"(eth|em|ib)[0-9]+|en[ospxPX][^.]*"
    prometheus: Prometheus = Prometheus()
    kubelet: Kubelet = Kubelet()

    @field_validator("window")
    @classmethod
    def _requests_are_not_smoothed(cls, window: timedelta, info: ValidationInfo) -> timedelta:
        """They have no noise, so smoothing would only hide that a pod has come or gone."""
        return timedelta(0) if info.data.get("source") == "requests" else window

    @model_validator(mode="after")
    def _prometheus_has_a_url(self) -> Self:
        if self.source == "prometheus" and not self.prometheus.url:
            raise ValueError("the source prometheus needs metrics.prometheus.url")
        return self
