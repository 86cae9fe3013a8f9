"""The cell's outputs as registers."""

import math
from collections.abc import Mapping

import structlog

from cellctl.plc.modbus_layout import ModbusLayout
from cellctl.plc.signals import Signal, SignalType, Value
from drivers.modbus.registers import DoesNotFit

log = structlog.get_logger()


class OutputImage:
    def __init__(self, layout: ModbusLayout, values: Mapping[str, Value]) -> None:
        self._layout = layout
        self._signals = {
            signal.name: signal for signal in (*layout.result.offsets, *layout.telemetry.offsets)
        }
        self._values: dict[str, Value] = {}
        self._flags_of_misfits: set[str] = set()
        self._warned: set[str] = set()
        self._unencoded: dict[str, Value] = {}
        self._registers = [0] * max(signal.address + signal.registers for signal in self._signals.values())
        self.update(values)

    @property
    def registers(self) -> list[int]:
        """By the signals' own addresses. Encoded on demand, so a link that nobody reads delays no other."""
        changes, self._unencoded = self._unencoded, {}
        self._encode(changes)
        return self._registers

    def address(self, name: str) -> int:
        return self._signals[name].address

    def update(self, changes: Mapping[str, Value]) -> None:
        self._values.update(changes)
        self._unencoded.update(changes)

    def mark_telemetry_bad(self) -> None:
        for signal in self._layout.telemetry.offsets:
            if signal.quality:
                self.update({signal.quality: 0, signal.name: math.nan})

    def _encode(self, changes: Mapping[str, Value]) -> None:
        for name, value in changes.items():
            self._store(self._signals[name], 0 if name in self._flags_of_misfits else value)

    def _store(self, signal: Signal, value: Value) -> None:
        try:
            encoded = self._layout.encode(signal, value)
            self._flags_of_misfits.discard(signal.quality)
        except DoesNotFit as error:
            encoded = self._misfit(signal, error)
        self._registers[signal.address : signal.address + signal.registers] = encoded
        if signal.quality:
            self._encode({signal.quality: self._values[signal.quality]})

    def _misfit(self, signal: Signal, error: DoesNotFit) -> list[int]:
        if signal.name not in self._warned:
            self._warned.add(signal.name)
            log.warning("a value does not fit its registers", signal=signal.name, detail=str(error))
        if signal.quality:
            self._flags_of_misfits.add(signal.quality)
        if signal.type is SignalType.FLOAT32:
            return self._layout.encode(signal, math.nan)
        return [0xFFFF] * signal.registers
