import json
from contextlib import AsyncExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cellctl.cli.app import app
from cellctl.cli.options import JsonLines, StateDir, StationFile

if TYPE_CHECKING:
    from cellctl.settings.station import StationSettings


@app.command()
def doctor(
    station_file: StationFile,
    simulate: Annotated[
        bool, typer.Option("--simulate", help="Try simulated devices in place of the real ones.")
    ] = False,
    state_dir: StateDir = None,
    json_lines: JsonLines = False,
) -> None:
    """Try every device, link and folder, and say what to change. Exits with 1 if anything must be."""
    import asyncio
    import logging

    from cellctl.logs import configure_logs
    from cellctl.plc.checks import load_checked_station

    station = load_checked_station(station_file)
    configure_logs(logging.ERROR)
    statuses = asyncio.run(
        _visit(station_file, station, state_dir or station.state_dir, simulate, json_lines)
    )
    problems, skipped = statuses.count("problem"), statuses.count("skipped")
    if not json_lines:
        tried = f", {skipped} not tried" * bool(skipped) + ", with simulated devices" * simulate
        print(f"\n{problems or 'No'} problem{'s' * (problems != 1)}{tried}.")
    if problems:
        raise typer.Exit(1)


async def _visit(
    station_file: Path, station: "StationSettings", state_dir: Path, simulated: bool, json_lines: bool
) -> list[str]:
    from cellctl.commissioning.daemon_signs import daemon_or_none
    from cellctl.commissioning.doctor.visit import Visit

    async with AsyncExitStack() as stack:
        daemon = stack.enter_context(daemon_or_none(station_file, state_dir))
        visit = Visit(station, state_dir, daemon)
        if simulated:
            from cellctl.cli.simulated.devices import simulate
            from simulators.rig.plan import Scenario

            rig = await stack.enter_async_context(simulate(station, Scenario(mishaps=False), free_ports=True))
            as_configured = rig.settings.model_copy(update={"plc": station.plc, "web": station.web})
            visit = Visit(as_configured, state_dir, daemon, rig.producers)
        statuses: list[str] = []
        async for subject, diagnosis in visit.diagnoses():
            statuses.append(diagnosis.status)
            if json_lines:
                print(json.dumps({"subject": subject, **asdict(diagnosis)}), flush=True)
            else:
                status = diagnosis.status.upper() if diagnosis.status == "problem" else diagnosis.status
                advice = f"\n{'':8}-> {diagnosis.advice}" * bool(diagnosis.advice)
                print(f"{status:8}{subject}: {diagnosis.found}{advice}", flush=True)
        return statuses
