from pathlib import Path
from typing import Annotated

import typer

from cellctl.cli.app import app
from cellctl.cli.options import StationFile
from cellctl.errors import CellctlError


@app.command()
def samples(
    station_file: StationFile,
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    gauge: Annotated[
        bool, typer.Option("--gauge", help="Write those for a gauge study instead: 65 files.")
    ] = False,
) -> None:
    """Write simulated pictures or scans for the default recipe, to practise calibrate, teach and gauge."""
    from cellctl.settings.loading import load_station

    station = load_station(station_file)
    if folder.exists() and any(folder.iterdir()):
        raise CellctlError(f"{folder} is not empty; name a new folder")

    from cellctl.cli.simulated.samples import write_samples

    for line in write_samples(station, folder, gauge):
        print(line, flush=True)
