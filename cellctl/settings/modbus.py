"""The two Modbus TCP links, and how any Modbus device is reached."""

import ipaddress
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from cellctl.settings.addresses import ListeningAddress, is_loopback
from cellctl.settings.base import Port, Section

Order = Literal["high_first", "low_first"]
Register = Annotated[int, Field(ge=0, le=65535)]
# An offset that passes lies in its search window, so within 20 m. At this scale that still fits an int32.
Scale = Annotated[int, Field(ge=1, le=100_000)]


def _peer_network(peer: str) -> str:
    try:
        network = ipaddress.ip_network(peer)
    except ValueError:
        raise ValueError(
            f"{peer!r} is neither an address like 192.168.0.10 nor a network like 192.168.0.0/24"
        ) from None
    if network.prefixlen == 0:
        raise ValueError(f"{peer} is every address; if that is meant, write `allow_any_peer: true` instead")
    return peer


def _one_or_several(peers: object) -> object:
    return [peers] if isinstance(peers, str) else peers


Peer = Annotated[str, AfterValidator(_peer_network)]


class ModbusEncoding(Section):
    word_order: Order = "high_first"
    """Which half of a 32-bit value lies at the lower address."""
    text_order: Order = "high_first"
    """Which half of a register holds the earlier character of a text."""
    reals: Literal["float32", "int32"] = "float32"
    """With `int32`, lengths, scores and telemetry travel as whole numbers: the value times its scale."""
    scale: Scale = 1000
    """With `reals: int32`, the counts per unit. 1000 turns mm into micrometres."""
    scales: dict[str, Scale] = Field(default_factory=dict)
    """Another scale for the signals named here."""

    @model_validator(mode="after")
    def _scales_are_used(self) -> Self:
        if self.reals == "float32" and (
            self.scales or self.scale != ModbusEncoding.model_fields["scale"].default
        ):
            raise ValueError("floats are never scaled; add `reals: int32`, or remove the scale")
        return self


class ModbusServerSettings(ModbusEncoding):
    """cellctl listens; the PLC writes holding registers and reads input registers."""

    host: ListeningAddress = "127.0.0.1"
    """The address of this PC to listen on. Beyond loopback, `allowed_peers` is needed."""
    port: Port = 5020
    """The TCP port."""
    allowed_peers: Annotated[list[Peer], BeforeValidator(_one_or_several)] = Field(default_factory=list)
    """The only addresses and networks that may connect. Without it, loopback only."""
    allow_any_peer: bool = False
    """Let everyone who can reach the port ask for inspections. Modbus has no login."""
    max_connections: int = Field(default=16, ge=1, le=256)
    """At the limit a newcomer replaces the quietest connection, or is refused."""

    @model_validator(mode="after")
    def _is_protected(self) -> Self:
        if self.allowed_peers and self.allow_any_peer:
            raise ValueError("`allowed_peers` and `allow_any_peer: true` contradict each other; keep one")
        if not (is_loopback(self.host) or self.allowed_peers or self.allow_any_peer):
            raise ValueError(
                f"{self.host} can be reached from the network, and Modbus has no login; "
                "list the PLC's address in `allowed_peers`, or write `allow_any_peer: true`"
            )
        return self


class ModbusConnection(Section):
    host: str = Field(min_length=1)
    """The device's address or name."""
    port: Port = 502
    """The TCP port."""
    unit_id: int = Field(default=1, ge=0, le=255)
    """The device's Modbus unit."""
    timeout_ms: int = Field(default=1000, ge=10, le=60_000)
    """After this long without an answer the connection counts as lost, and is made anew."""
    connect_per_request: bool = False
    """For a device that answers only once on each connection."""


class ModbusClientSettings(ModbusEncoding, ModbusConnection):
    """The PLC listens; cellctl polls one block of its registers and writes another."""

    request_area: Literal["holding", "input"] = "holding"
    """Which registers hold the PLC's signals."""
    request_address: Register = 0
    """Where the PLC's signals start, zero-based."""
    result_address: Register = 100
    """The holding register where the cell's signals start, zero-based."""
    telemetry_address: Register | None = None
    """The holding register where telemetry starts; by default 100 after `result_address`."""
    poll_interval_ms: int = Field(default=10, ge=0, le=1000)
    """The pause between two reads of the PLC's signals; at least 10 during an inspection."""
