"""The one place that wires a station together. It imports only what that station uses."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import structlog

from cellctl.cell.acquisition import camera_options
from cellctl.cell.alarms.active import Alarms
from cellctl.cell.cell import Cell
from cellctl.cell.conditions import Conditions
from cellctl.cell.cycle import Cycle, Inspector
from cellctl.cell.manual.desk import OperatorDesk
from cellctl.cell.recorder import Recorder
from cellctl.cell.supervision import Supervisor, supervise_worker
from cellctl.errors import UsageError
from cellctl.gauges.watch import GaugeWatch
from cellctl.records.lock import exclusive_use
from cellctl.settings.forming import FormingInspection, FormingRecipe
from cellctl.settings.referencing import ReferencingInspection
from cellctl.settings.secrets import SecretError
from cellctl.settings.station import StationSettings
from cellctl.tasks import running
from cellctl.verdicts import Reason
from cellctl.worker import Worker, stuck_workers
from drivers.camera.options import Producer, ProducerFile

if TYPE_CHECKING:
    from cellctl.process.monitor import ProcessMonitor
    from cellctl.uplink.uplinks import Uplinks
    from cellctl.web.page import OperatorPage

log = structlog.get_logger()

WARM_UP = "kernels and models"
LAST_ANSWER_S = 0.1
LONGEST_INSPECTION_S = 5.0
OVERDUE_AFTER_S = 10.0


class Link(Protocol):
    async def start(self) -> None: ...

    async def close(self) -> None: ...


class Station:
    def __init__(
        self,
        settings: StationSettings,
        state_dir: Path,
        simulated_producers: Mapping[str, Producer] | None = None,
    ) -> None:
        """Giving `simulated_producers`, even none, says that the devices in `settings` are simulators."""
        self.settings = settings
        self.state_dir = state_dir
        self.simulated = simulated_producers is not None
        self._producers = simulated_producers or {}
        self.conditions = Conditions()
        self.conditions.set(WARM_UP, Reason.STARTING)
        self.worker = Worker("inspection", LONGEST_INSPECTION_S)
        self.recorder = Recorder(state_dir, settings.records, self.conditions)
        self.inspectors: dict[str, Inspector] = {}
        self.cycle = Cycle(settings, self.inspectors, self.recorder, self.conditions, self.simulated)
        self.cell = Cell(settings, self.cycle.serve, self.conditions)
        self.desk = OperatorDesk(self.cell.outputs.update, self.worker)
        # A real station must never inherit what was learnt or checked on simulators.
        self._learnt_dir = state_dir / "simulated" if self.simulated else state_dir
        self.alarms = Alarms(self.cell, self._learnt_dir)
        self.master = self.alarms.master
        self.recorder.watch(self.alarms.recorded)
        self.process = self._process_monitor()
        for name, inspection in settings.inspections.items():
            self.inspectors[name] = (
                self._referencing(name, inspection)
                if inspection.kind == "referencing"
                else self._forming(name, inspection)
            )
        self.links = dict(self._links())
        self.gauges = {
            name: GaugeWatch(name, gauge, settings.name, state_dir) for name, gauge in settings.gauges.items()
        }
        self.uplinks = self._uplinks()
        self.page = self._page()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Entered once the links serve and the kernels are warm; devices may still be absent."""
        async with AsyncExitStack() as stack:
            stack.enter_context(exclusive_use(self.state_dir))
            stack.callback(self.worker.close)
            stack.push_async_callback(self.alarms.close)
            stack.push_async_callback(self.recorder.close)
            await stack.enter_async_context(running(duty() for duty in self._duties()))
            warming_up = self.worker.run(self._warm_up)
            stack.callback(warming_up.cancel)
            for link in (*filter(None, [self.page]), *self.links.values()):
                await link.start()
                stack.push_async_callback(link.close)
            stack.push_async_callback(self._stop_serving)
            await warming_up
            self.conditions.clear(WARM_UP)
            await stack.enter_async_context(running([supervise_worker(self.worker, self.conditions)]))
            yield

    @property
    def ports(self) -> dict[str, int]:
        """Where each server listens, once it runs."""
        return {name: link.port for name, link in self.links.items() if hasattr(link, "port")}

    def status(self) -> str:
        """One line for `systemctl status`."""
        if self.conditions.active:
            return "Not ready: " + "; ".join(map(str, self.conditions.active.values()))
        if self.cell.outputs.values["not_ready_reason"] == Reason.RESTARTED:
            return "Waiting for the PLC to write request_id = 0"
        silent = [
            f"{name}: {cause}"
            for name, cause in (self.process.sources if self.process else {}).items()
            if cause
        ]
        silent += [f"{name}: {g.state.problem}" for name, g in self.gauges.items() if g.state.problem]
        if self.uplinks:
            silent += [f"{name}: {up.problem}" for name, up in self.uplinks.states.items() if up.problem]
        return "; ".join(["Ready", *(alarm.text for alarm in self.alarms.active.values()), *silent])

    def hindrances(self) -> list[str]:
        """What has stopped making progress, so that only a restart helps."""
        stuck = stuck_workers()
        if job := self.cell.job:
            allowed_s = max(recipe.settings.deadline_ms for recipe in self.settings.recipes()) / 1000
            if time.monotonic() - job.started > allowed_s + job.extra_s + OVERDUE_AFTER_S:
                stuck.append("a request long past its deadline")
        return stuck

    def take_settings(self, settings: StationSettings) -> None:
        """Call between jobs. Only recipes, models and calibrations may differ."""
        self.settings = settings
        self.cycle.take_settings(settings)
        if self.process:
            recipes = {
                recipe.name: recipe.settings.process
                for recipe in settings.recipes()
                if isinstance(recipe.settings, FormingRecipe)
            }
            self.process.recipes_changed(recipes)
        self.cell.take_settings(settings)

    def _duties(self) -> Iterator[Callable[[], Coroutine[Any, Any, None]]]:
        yield self.cell.beat
        yield self.recorder.run
        yield self.alarms.run
        for inspector in self.inspectors.values():
            yield inspector.supervisor.run
        if self.process:
            yield self.process.run
        for gauge in self.gauges.values():
            yield gauge.run
        if self.uplinks:
            yield self.uplinks.run
        if self.settings.uses_opcua:
            from cellctl.plc.opcua.expiry import warn_of_expiry

            yield lambda: warn_of_expiry(self.state_dir)

    def _warm_up(self) -> None:
        for inspector in self.inspectors.values():
            inspector.warm_up()

    async def _stop_serving(self) -> None:
        had_job = self.cell.job is not None
        await self.cell.close()
        if had_job:
            await asyncio.sleep(LAST_ANSWER_S)

    def _referencing(self, name: str, settings: ReferencingInspection) -> Inspector:
        from cellctl.cell.referencing_inspector import ReferencingInspector
        from cellctl.referencing.inspect import Referencer
        from drivers.camera.camera import Camera

        producer = self._producers[name] if self.simulated else ProducerFile(settings.camera.producer)
        camera = Camera(camera_options(settings.camera), producer)
        supervisor = Supervisor(f"camera of {name}", camera, Reason.CAMERA_UNAVAILABLE, self.conditions)
        if settings.calibration is None and settings.mm_per_px is None:
            log.warning("without `calibration` or `mm_per_px` every request is invalid", inspection=name)
        return ReferencingInspector(Referencer(settings), camera, supervisor, self.worker, self.desk)

    def _forming(self, name: str, settings: FormingInspection) -> Inspector:
        from cellctl.cell.forming_inspector import FormingInspector
        from cellctl.forming.inspect import FormingJudge
        from drivers.gocator.client import Gocator
        from drivers.gocator.options import GocatorOptions

        try:
            password = settings.gocator.password.read() if settings.gocator.password else None
        except SecretError as error:
            raise UsageError(f"the Gocator's password: {error}") from None
        gocator = Gocator(
            GocatorOptions(**settings.gocator.model_dump(exclude={"password"}), password=password)
        )
        supervisor = Supervisor(f"Gocator of {name}", gocator, Reason.GOCATOR_UNAVAILABLE, self.conditions)
        return FormingInspector(FormingJudge(settings), gocator, supervisor, self.worker, self.process)

    def _process_monitor(self) -> "ProcessMonitor | None":
        if self.settings.telemetry is None:
            return None
        from cellctl.process.monitor import ProcessMonitor

        monitor = ProcessMonitor(
            self.settings.telemetry, self._learnt_dir, self.cell.outputs.update, self.settings.name
        )
        current = self.settings.recipe_named(monitor.last_recipe.name)
        if current and isinstance(current.settings, FormingRecipe):
            monitor.use_recipe(current.name, current.settings.process)
        return monitor

    def _page(self) -> "OperatorPage | None":
        if self.settings.web is None:
            return None
        from cellctl.web.page import OperatorPage

        return OperatorPage(self.settings.web, self)

    def _uplinks(self) -> "Uplinks | None":
        if self.settings.uplinks is None:
            return None
        from cellctl.uplink.uplinks import Uplinks

        uplinks = Uplinks(self.settings.uplinks, self.settings.name, self.state_dir, self.simulated)
        self.recorder.watch(uplinks.recorded)
        if self.process:
            self.process.subscribe(uplinks.telemetry.take)
        return uplinks

    def _links(self) -> Iterator[tuple[str, Link]]:
        plc = self.settings.plc
        if plc.modbus_server:
            from cellctl.plc.modbus_server import ModbusServerLink

            yield "modbus_server", ModbusServerLink(plc.modbus_server, self.cell)
        if plc.modbus_client:
            from cellctl.plc.modbus_client import ModbusClientLink

            yield "modbus_client", ModbusClientLink(plc.modbus_client, self.cell)
        if plc.opcua_server:
            from cellctl.plc.opcua.server_link import OpcUaServerLink

            yield "opcua_server", OpcUaServerLink(plc.opcua_server, self.cell, self.state_dir)
        if plc.opcua_client:
            from cellctl.plc.opcua.client_link import OpcUaClientLink

            yield "opcua_client", OpcUaClientLink(plc.opcua_client, self.cell, self.state_dir)
