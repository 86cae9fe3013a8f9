"""The OPC UA links, and how any OPC UA server is reached."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from cellctl.settings.addresses import ListeningAddress, is_loopback
from cellctl.settings.base import Name, Port, Section
from cellctl.settings.secrets import Secret


def _without_namespace_index(node: str) -> str:
    if node.startswith("ns="):
        raise ValueError(
            "leave out `ns=`: indices change with the PLC's program, so `namespace` gives the URI"
        )
    if (number := re.fullmatch(r"i=(.*)", node)) and not (number[1].isdecimal() and int(number[1]) < 2**32):
        raise ValueError("`i=` must be followed by a whole number below 4294967296")
    return node


NodeName = Annotated[str, Field(min_length=1, max_length=4096), AfterValidator(_without_namespace_index)]
"""A string identifier such as `"Vision"."request_id"` (`s=` before it is optional), or `i=NUMBER`."""


class OpcUaServerSettings(Section):
    host: ListeningAddress = "127.0.0.1"
    """The address to listen on."""
    port: Port = 4840
    """The TCP port."""
    allow_unencrypted: bool | None = None
    """Also serve clients without a trusted certificate, in the clear. Default: only on loopback."""
    users: dict[Name, Secret] = Field(default_factory=dict)
    """User names with their passwords. If there are any, anonymous clients are refused."""

    @property
    def serves_unencrypted(self) -> bool:
        return is_loopback(self.host) if self.allow_unencrypted is None else self.allow_unencrypted


class OpcUaConnection(Section):
    url: str
    """Such as opc.tcp://192.168.0.1:4840."""
    namespace: str = Field(default="http://www.siemens.com/simatic-s7-opcua", min_length=1)
    """The URI of the namespace that holds the tags."""
    security: Literal["encrypted", "signed", "none"] | None = None
    """Default: `none` on loopback, `encrypted` anywhere else."""
    username: str | None = Field(default=None, min_length=1)
    """Without it the client is anonymous."""
    password: Secret | None = None
    """Where that user's password is kept."""
    timeout_ms: int = Field(default=2000, ge=50, le=60_000)
    """The server counts as lost when a request has no answer after this long."""

    @field_validator("url")
    @classmethod
    def _an_opc_url(cls, url: str) -> str:
        if "@" in url:
            raise ValueError("a login does not belong in the URL; use `username` and `password`")
        parts = urlsplit(url)
        if parts.scheme != "opc.tcp" or not parts.hostname or parts.port == 0:
            raise ValueError("must look like opc.tcp://192.168.0.1:4840")
        return url if parts.port else parts._replace(netloc=f"{parts.netloc.rstrip(':')}:4840").geturl()

    @model_validator(mode="after")
    def _whole_login(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("give both `username` and `password`, or neither")
        return self

    @property
    def chosen_security(self) -> Literal["encrypted", "signed", "none"]:
        return self.security or ("none" if is_loopback(urlsplit(self.url).hostname or "") else "encrypted")


class OpcUaClientSettings(OpcUaConnection):
    node_pattern: NodeName = '"cellctl"."{signal}"'
    """Where each signal lives in the PLC; `{signal}` stands for its name."""
    nodes: dict[str, NodeName | None] = Field(default_factory=dict)
    """Signals that live elsewhere, or with `null` those that the PLC does not have."""
    poll_interval_ms: int = Field(default=10, ge=0, le=10_000)
    """The pause between two reads of the PLC's signals; at least 10 during an inspection."""
    telemetry_interval_ms: int = Field(default=50, ge=1, le=60_000)
    """Changed telemetry is written at most this often."""

    @field_validator("node_pattern")
    @classmethod
    def _names_the_signal(cls, pattern: str) -> str:
        if "{signal}" not in pattern:
            raise ValueError("must contain {signal}")
        return pattern

    def node_of(self, signal: str) -> str | None:
        return self.nodes.get(signal, self.node_pattern.replace("{signal}", signal))
