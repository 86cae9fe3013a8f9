"""Which checks a station gets, and which it is spared."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from cellctl.commissioning.daemon_signs import Daemon
from cellctl.commissioning.doctor import devices, folders, links, uplinks
from cellctl.commissioning.doctor.diagnosis import Diagnosis, Status, problem
from cellctl.commissioning.doctor.telemetry import check_source
from cellctl.errors import CellctlError
from cellctl.settings.opcua import OpcUaConnection
from cellctl.settings.station import StationSettings
from drivers.camera.options import Producer, ProducerFile
from drivers.errors import DeviceError

LONGEST_CHECK_S = 90.0

Check = AsyncIterator[Diagnosis]


@dataclass(frozen=True)
class Visit:
    station: StationSettings
    state_dir: Path
    daemon: Daemon | None
    simulated_producers: Mapping[str, Producer] | None = None

    async def diagnoses(self) -> AsyncIterator[tuple[str, Diagnosis]]:
        """Files come first, since they hold up the event loop and a device would then seem not to answer."""
        for subject, check in self._files():
            for diagnosis in await _collected(check):
                yield subject, diagnosis
        checks = [*self._devices(), *self._links(), *self._sources(), *self._uplinks()]
        tasks = [(subject, asyncio.create_task(_collected(check))) for subject, check in checks]
        try:
            for subject, task in tasks:
                for diagnosis in await task:
                    yield subject, diagnosis
        finally:
            for _, task in tasks:
                task.cancel()
            await asyncio.gather(*(task for _, task in tasks), return_exceptions=True)

    @property
    def _is_simulated(self) -> bool:
        return self.simulated_producers is not None

    def _unless_in_use(self, check: Check, is_real: bool) -> Check:
        """A second user could stop a sensor, or take a device's only connection."""
        if self.daemon and is_real:
            return _skipped(
                f"the station is running {self.daemon.sign}", "Its page shows the state; or stop it first"
            )
        return check

    def _unless_anothers(self, check: Check, connection: OpcUaConnection | None) -> Check:
        if connection and connection.chosen_security != "none" and folders.is_anothers(self.state_dir):
            return _skipped("its certificate belongs to another user", "Run doctor as the service's user")
        return check

    def _devices(self) -> Iterator[tuple[str, Check]]:
        for name, inspection in self.station.inspections.items():
            if inspection.kind == "referencing":
                producer = (self.simulated_producers or {}).get(
                    name, ProducerFile(inspection.camera.producer)
                )
                subject, check = f"{name}.camera", devices.check_camera(inspection, producer)
            else:
                subject, check = f"{name}.gocator", devices.check_gocator(inspection)
            yield subject, self._unless_in_use(check, not self._is_simulated)

    def _links(self) -> Iterator[tuple[str, Check]]:
        station, plc = self.station, self.station.plc
        servers = {"plc.modbus_server": plc.modbus_server, "plc.opcua_server": plc.opcua_server}
        for subject, server in (*servers.items(), ("web", station.web)):
            if server:
                yield subject, self._unless_in_use(links.check_server(server, self.state_dir), True)
        if plc.modbus_client:
            yield "plc.modbus_client", self._of_the_plc(links.check_modbus_client(plc.modbus_client, station))
        if plc.opcua_client:
            check = links.check_opcua_client(plc.opcua_client, station, self.state_dir)
            yield "plc.opcua_client", self._of_the_plc(self._unless_anothers(check, plc.opcua_client))

    def _of_the_plc(self, check: Check) -> Check:
        return _skipped("no PLC is simulated") if self._is_simulated else self._unless_in_use(check, True)

    def _sources(self) -> Iterator[tuple[str, Check]]:
        if telemetry := self.station.telemetry:
            for name, source in telemetry.sources.items():
                check = check_source(name, telemetry, self.station.name, self.state_dir)
                check = self._unless_anothers(check, source.opcua)
                yield f"telemetry.{name}", self._unless_in_use(check, not self._is_simulated)

    def _uplinks(self) -> Iterator[tuple[str, Check]]:
        for name, destination in (self.station.uplinks.destinations if self.station.uplinks else {}).items():
            if self._is_simulated and not destination.takes_simulated:
                yield f"uplinks.{name}", _skipped("it is off under --simulate")
            elif destination.kind == "mqtt":
                yield f"uplinks.{name}", uplinks.check_mqtt(name, destination)
            else:
                yield f"uplinks.{name}", uplinks.check_thingworx(name, destination)

    def _files(self) -> Iterator[tuple[str, Check]]:
        for name, inspection in self.station.inspections.items():
            yield name, devices.check_files(inspection)
        for name, gauge in self.station.gauges.items():
            yield f"gauges.{name}", folders.check_folder(gauge.folder)
        yield "state", folders.check_state(self.state_dir, self.station.records)


async def _skipped(why: str, advice: str = "") -> Check:
    yield Diagnosis(Status.SKIPPED, why, advice)


async def _collected(check: Check) -> list[Diagnosis]:
    diagnoses = []
    try:
        async with asyncio.timeout(LONGEST_CHECK_S):
            async for diagnosis in check:
                diagnoses.append(diagnosis)
    except TimeoutError:
        diagnoses.append(
            problem(f"no answer within {LONGEST_CHECK_S:g} s", "Check its address and the cable")
        )
    except (CellctlError, DeviceError, OSError) as error:
        diagnoses.append(problem(error, "Mend that, and run doctor again"))
    return diagnoses
