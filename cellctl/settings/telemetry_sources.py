"""Telemetry sources and their tags."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from cellctl.settings.base import Section, require_order
from cellctl.settings.modbus import ModbusConnection, Order, Register
from cellctl.settings.opcua import NodeName, OpcUaConnection

TagName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,58}$")]
Rate = Annotated[float, Field(ge=0.01, le=500)]

_MODBUS_KEYS = ("area", "word_order", "length")


class Place(Section):
    """Where a value lies in its device, and how a raw number becomes an engineering value."""

    address: Register | None = None
    """Modbus: the first register, counted from 0. A manual's "40001" is holding register 0."""
    area: Literal["holding", "input"] = "holding"
    """Modbus: the register area."""
    type: Literal["int16", "uint16", "int32", "uint32", "float32", "text"] | None = None
    """Needed for Modbus. An OPC UA node has its own type, so only `text` needs saying."""
    length: int = Field(default=32, ge=1, le=250)
    """Modbus: the characters that a `text` holds, two to a register."""
    word_order: Order | None = None
    """Modbus: overrides the source's. For `text`, which byte of a register comes first."""
    node: NodeName | None = None
    """OPC UA: the node's identifier in the source's namespace, such as `Zone1.Temperature` or `i=7`."""
    scale: float = 1.0
    """The value is raw * scale + offset."""
    offset: float = 0.0
    """Added after `scale`."""

    @model_validator(mode="after")
    def _is_in_one_place(self) -> Self:
        if (self.address is None) == (self.node is None):
            raise ValueError("give either `address` (Modbus) or `node` (OPC UA)")
        if self.node and (stray := self.model_fields_set.intersection(_MODBUS_KEYS)):
            raise ValueError(f"`{min(stray)}` is for Modbus, and this is an OPC UA node")
        if self.address is not None and self.type is None:
            raise ValueError("a register needs its `type`: int16, uint16, int32, uint32, float32 or text")
        if self.scale == 0:
            raise ValueError("`scale` cannot be 0")
        self.require_room(1)
        return self

    @property
    def registers(self) -> int:
        if self.type == "text":
            return (self.length + 1) // 2
        return 1 if self.type in ("int16", "uint16") else 2

    def require_room(self, values: int) -> None:
        if self.address is not None and self.address + values * self.registers > 65536:
            raise ValueError(f"what starts at register {self.address} would end beyond 65535")


class Tag(Place):
    unit: str = Field(default="", max_length=16)
    """Shown beside the value. It converts nothing: `scale` does."""
    rate_hz: Rate | None = None
    """Overrides the source's."""
    min: float | None = None
    """A smaller value, after scaling, is bad."""
    max: float | None = None
    """A larger value, after scaling, is bad."""
    fault_values: tuple[float, ...] | None = None
    """Raw values by which the device reports a broken sensor. For a zone's temperature: 32767, -32768."""
    publish: bool = True
    """Whether the PLC gets it. Text is never published."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        require_order(self, "min", "max")
        return self


class ModbusSource(ModbusConnection):
    word_order: Order = "high_first"
    """Which register of a 32-bit value comes first."""
    bridge_registers: int = Field(default=0, ge=0, le=123)
    """Tags this many unused registers apart still share a request. Some devices refuse unused ones."""


class Source(Section):
    modbus: ModbusSource | None = None
    opcua: OpcUaConnection | None = None
    rate_hz: Rate = 10.0
    """How often its tags are read."""
    stale_periods: float = Field(default=3.0, ge=2, le=1000)
    """A tag that is not read again is bad within this many of its periods."""
    tags: dict[TagName, Tag] = Field(min_length=1, max_length=1000)
    """The values to read, by name. A published tag is a signal of that name."""

    @model_validator(mode="after")
    def _speaks_one_protocol(self) -> Self:
        if (self.modbus is None) == (self.opcua is None):
            raise ValueError("give either `modbus` or `opcua`")
        for name, tag in self.tags.items():
            self.require_own(name, tag)
        return self

    def require_own(self, name: str, place: Place) -> None:
        if self.modbus and place.address is None:
            raise ValueError(f"{name} is on a Modbus source, so it needs an `address`, not a `node`")
        if self.opcua and place.node is None:
            raise ValueError(f"{name} is on an OPC UA source, so it needs a `node`, not an `address`")

    def rate_of(self, name: str) -> float:
        return self.tags[name].rate_hz or self.rate_hz
