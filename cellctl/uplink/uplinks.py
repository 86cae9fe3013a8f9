"""A station's uplinks, as the station sees them."""

import asyncio
import json
import sqlite3
import time
from pathlib import Path

import structlog

from cellctl.errors import CellctlError
from cellctl.records.journal import Record
from cellctl.records.outbox import Outbox
from cellctl.settings.uplinks import MqttSettings, ThingWorxSettings, UplinkSettings
from cellctl.uplink.finality import Finality
from cellctl.uplink.sender import Sender, Sleep, UplinkState
from cellctl.uplink.telemetry import LatestValues
from cellctl.uplink.transport import Transport
from cellctl.worker import Worker

log = structlog.get_logger()

CLOSING_S = 0.5


class Uplinks:
    def __init__(
        self,
        settings: UplinkSettings,
        station: str,
        state_dir: Path,
        simulated: bool,
        sleep: Sleep = asyncio.sleep,
    ) -> None:
        self.telemetry = LatestValues()
        self._telemetry_unsaved = 0
        """Samples that the disk did not take."""
        self._origin = {"station": station, "simulated": simulated}
        self._simulated = simulated
        self._period_s = settings.telemetry_period_s
        wanting_telemetry = [name for name, d in settings.destinations.items() if d.telemetry]
        self._outbox = Outbox(state_dir, wanting_telemetry, settings.telemetry_history)
        self._worker = Worker("outbox")
        self._finality = Finality()
        self._senders: list[Sender] = []
        for name, destination in settings.destinations.items():
            if simulated and not destination.takes_simulated:
                log.info("an uplink is off under --simulate; see `send_simulated`", uplink=name)
                continue
            transport = _transport(name, destination, station)
            self._senders.append(
                Sender(
                    name,
                    transport,
                    destination.takes_simulated,
                    self._outbox,
                    self._worker,
                    self._finality,
                    sleep,
                )
            )
        self._sends_telemetry = any(sender.name in wanting_telemetry for sender in self._senders)

    @property
    def states(self) -> dict[str, UplinkState]:
        return {sender.name: sender.state for sender in self._senders}

    def recorded(self, record: Record, _finding: object = None) -> None:
        """To be told of each record once it is final."""
        self._finality.announce(record["id"], record["published"])
        self._wake()

    async def run(self) -> None:
        """Until cancelled. What is unsent then goes after the next start."""
        try:
            async with asyncio.TaskGroup() as tasks:
                for sender in self._senders:
                    tasks.create_task(sender.run())
                if self._sends_telemetry:
                    tasks.create_task(self._sample_telemetry())
        finally:
            closing = self._worker.run(self._outbox.close)
            self._worker.close()
            await asyncio.wait([closing], timeout=CLOSING_S)

    def _wake(self) -> None:
        for sender in self._senders:
            sender.wake()

    async def _sample_telemetry(self) -> None:
        while True:
            await asyncio.sleep(self._period_s - time.monotonic() % self._period_s)
            if not (message := self.telemetry.message()):
                continue
            text = json.dumps(message | self._origin)
            try:
                await self._worker.run(self._outbox.add_telemetry, message["uid"], self._simulated, text)
            except (sqlite3.Error, OSError, CellctlError) as error:
                self._telemetry_unsaved += 1
                if self._telemetry_unsaved.bit_count() == 1:
                    log.warning("telemetry was not kept", cause=str(error), so_far=self._telemetry_unsaved)
            self._wake()


def _transport(name: str, settings: MqttSettings | ThingWorxSettings, station: str) -> Transport:
    if settings.kind == "mqtt":
        from cellctl.uplink.mqtt import MqttTransport

        return MqttTransport(name, settings, station)
    from cellctl.uplink.thingworx import ThingWorxTransport

    return ThingWorxTransport(name, settings)
