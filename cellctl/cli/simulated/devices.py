"""Puts simulators in the place of a station's devices."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import structlog

from cellctl.cell.job import Job, Step
from cellctl.cli.simulated.parts import master_specimen, simulated_camera
from cellctl.errors import CellctlError
from cellctl.settings.forming import FormingInspection
from cellctl.settings.referencing import ReferencingInspection
from cellctl.settings.station import StationSettings, has_software_trigger
from cellctl.settings.telemetry import TelemetrySettings
from cellctl.settings.telemetry_sources import Source
from cellctl.station import Station
from drivers.camera.options import Producer
from simulators.camera.producer import SimulatedProducer
from simulators.rig import plan
from simulators.rig.process import RigError, RigProcess

log = structlog.get_logger()

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Simulation:
    rig: RigProcess
    settings: StationSettings
    """The station's, with every device's address replaced by its simulator's."""
    producers: Mapping[str, Producer]

    def station(self, state_dir: Path) -> Station:
        station = Station(self.settings, state_dir, self.producers)
        station.cell.watch_jobs(partial(self._present_master, station))
        station.cell.watch_jobs(partial(self._trigger_when_armed, station))
        return station

    def _present_master(self, station: Station, job: Job) -> None:
        """Stands in for the operator or robot who puts the master in place."""
        name = self.settings.master_name(job.request.master_check)
        recipe = station.settings.recipe(job.request.recipe)
        if name and recipe and job.refusal is None:
            master = self.settings.masters[name]
            self.rig.present(recipe.inspection, master_specimen(station.settings, recipe, master))

    def _trigger_when_armed(self, station: Station, job: Job) -> None:
        """Stands in for the wire from the PLC to a device's trigger input."""
        recipe = station.settings.recipe(job.request.recipe)

        def fire(step: Step) -> None:
            inspections = self.settings.inspections
            if step is Step.ARMED and recipe and not has_software_trigger(inspections[recipe.inspection]):
                self.rig.tell(recipe.inspection, "fire_hardware_trigger")

        job.watch(fire)


def _on_free_ports(station: StationSettings) -> StationSettings:
    servers = {
        link: settings.model_copy(update={"port": 0})
        for link in ("modbus_server", "opcua_server")
        if (settings := getattr(station.plc, link))
    }
    web = station.web and station.web.model_copy(update={"port": 0})
    return station.model_copy(update={"plc": station.plc.model_copy(update=servers), "web": web})


@asynccontextmanager
async def simulate(
    station: StationSettings, scenario: plan.Scenario, images: Sequence[Path] = (), free_ports: bool = False
) -> AsyncIterator[Simulation]:
    station = _on_free_ports(station) if free_ports else station
    rig = RigProcess()
    try:
        addresses = await rig.start(_rig_plan(station, scenario, images, free_ports))
        line = addresses.line
        log.info(
            "devices are simulated",
            **{name: f"{LOOPBACK}:{ports[0]}" for name, ports in addresses.gocators.items()},
            **(
                {"press": f"{LOOPBACK}:{line.press_port}", "tool": f"{LOOPBACK}:{line.tool_port}"}
                if line
                else {}
            ),
        )
        producers = {name: SimulatedProducer(address) for name, address in addresses.cameras.items()}
        yield Simulation(rig, _redirected(station, addresses), producers)
    except RigError as error:
        raise CellctlError(f"cannot simulate the devices: {error}") from error
    finally:
        await rig.close()


def _rig_plan(
    station: StationSettings, scenario: plan.Scenario, images: Sequence[Path], free_ports: bool
) -> plan.RigPlan:
    cameras, gocators = {}, {}
    for name, inspection in station.inspections.items():
        if inspection.kind == "referencing":
            cameras[name] = _camera_plan(inspection, station.default_recipe, images)
        else:
            gocator = _gocator_plan(inspection)
            gocators[name] = replace(gocator, ports=(0, 0, 0)) if free_ports else gocator
    line = None
    if station.telemetry:
        line = plan.LinePlan(0, 0) if free_ports else _line_plan(station.telemetry)
    return plan.RigPlan(cameras, gocators, line, scenario)


def _camera_plan(
    inspection: ReferencingInspection, default_recipe: str | None, images: Sequence[Path]
) -> plan.CameraPlan:
    recipe = inspection.recipes.get(default_recipe or "") or next(iter(inspection.recipes.values()))
    camera_plan = simulated_camera(inspection, recipe)
    if not images:
        return camera_plan
    from cellctl.referencing.images import read_image

    return replace(camera_plan, shows=plan.ImageFiles(tuple(images), read_image))


def _gocator_plan(inspection: FormingInspection) -> plan.GocatorPlan:
    gocator, recipes = inspection.gocator, inspection.recipes.values()
    within_bounds = {}
    for wanted in (measurement for recipe in recipes for measurement in recipe.measurements):
        bounds = [bound for bound in (wanted.min, wanted.max) if bound is not None] or [0.0]
        within_bounds[wanted.id] = sum(bounds) / len(bounds)
    return plan.GocatorPlan(
        (gocator.control_port, gocator.health_port, gocator.data_port),
        gocator.serial,
        gocator.trigger == "hardware",
        tuple(recipe.job for recipe in recipes if recipe.job),
        within_bounds,
    )


def _line_plan(telemetry: TelemetrySettings) -> plan.LinePlan:
    sources = telemetry.sources.values()
    return plan.LinePlan(
        next((source.modbus.port for source in sources if source.modbus), 0),
        next((urlsplit(source.opcua.url).port or 0 for source in sources if source.opcua), 0),
    )


def _redirected(station: StationSettings, addresses: plan.RigAddresses) -> StationSettings:
    """Also keeps a simulated station from writing set-points to a real tool."""
    inspections = dict(station.inspections)
    for name, inspection in inspections.items():
        if inspection.kind == "forming":
            ports = dict(
                zip(("control_port", "health_port", "data_port"), addresses.gocators[name], strict=True)
            )
            gocator = inspection.gocator.model_copy(update={"host": LOOPBACK, "password": None, **ports})
            inspections[name] = inspection.model_copy(update={"gocator": gocator})
    telemetry = station.telemetry
    if telemetry and addresses.line:
        sources = {name: _redirected_source(s, addresses.line) for name, s in telemetry.sources.items()}
        telemetry = telemetry.model_copy(update={"sources": sources})
    return station.model_copy(update={"inspections": inspections, "telemetry": telemetry})


def _redirected_source(source: Source, line: plan.LinePlan) -> Source:
    address = {"host": LOOPBACK, "port": line.press_port}
    login = {
        "url": f"opc.tcp://{LOOPBACK}:{line.tool_port}",
        "security": None,
        "username": None,
        "password": None,
    }
    return source.model_copy(
        update={
            "modbus": source.modbus and source.modbus.model_copy(update=address),
            "opcua": source.opcua and source.opcua.model_copy(update=login),
        }
    )
