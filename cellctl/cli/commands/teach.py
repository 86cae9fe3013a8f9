"""`cellctl teach`: learn a part from good scans or from its CAD model."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cellctl.atomic import write_atomically
from cellctl.cli.app import app
from cellctl.cli.files import expand
from cellctl.cli.scan_options import ScaleOption, UnitOption
from cellctl.errors import CellctlError, UsageError
from cellctl.forming.scan_files.units import ImageScale, Unit

if TYPE_CHECKING:
    from cellctl.forming.teaching.learning import Teaching

MOST_SCANS = 100


@app.command()
def teach(
    scans: Annotated[
        list[Path], typer.Argument(metavar="SCAN...", help="About 15 scans of good parts, or one CAD mesh.")
    ],
    out: Annotated[Path, typer.Option(metavar="REFERENCE", help="The file to write.")],
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Also draw the part, with the axes for masks.")
    ] = None,
    mirror: Annotated[
        bool, typer.Option("--mirror", help="Mirror a CAD mesh, to match a Gocator's left-handed frame.")
    ] = False,
    unit: UnitOption = None,
    scale: ScaleOption = None,
) -> None:
    """Learn a part from scans of good ones."""
    from cellctl.forming.heat_map import render_reference
    from cellctl.forming.mesh.reading import MESH_SUFFIXES, is_mesh
    from cellctl.forming.part_maps import PartMaps
    from cellctl.forming.reference import reference_bytes
    from cellctl.forming.scan_files.reading import SCAN_SUFFIXES
    from cellctl.referencing.images import write_png

    files = expand(scans, {*SCAN_SUFFIXES, *MESH_SUFFIXES})
    if len(files) > MOST_SCANS:
        raise UsageError(
            f"{len(files)} scans are too many: the most is {MOST_SCANS}, and about 15 are enough"
        )
    for target in filter(None, (out, picture)):
        if target.is_dir() or target.resolve() in {file.resolve() for file in files}:
            raise UsageError(f"{target}: is a folder or one of the scans; name another file to write")
    all_read = True
    if len(files) == 1 and is_mesh(files[0]):
        teaching = _from_mesh(files[0], unit, mirror)
    elif mirror:
        raise UsageError("--mirror is for a CAD mesh")
    else:
        teaching, all_read = _from_scans(files, unit, scale)
    reference = teaching.reference
    for warning in teaching.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, reference_bytes(reference))
    if picture:
        write_png(picture, render_reference(reference))
    source = f"{reference.scan_count} of {len(files)} scans" if reference.scan_count else "a CAD model"
    print(f"{typer.format_filename(out)}: a part {PartMaps(reference).depth_mm:.2f} mm deep, from {source}")
    print("limits: " + ", ".join(f"{name} {value:g}" for name, value in vars(reference.limits).items()))
    if not all_read:
        raise typer.Exit(1)


def _from_mesh(file: Path, unit: Unit | None, mirror: bool) -> "Teaching":
    from cellctl.forming.mesh.reading import read_mesh
    from cellctl.forming.teaching.learning import teach_from_cad
    from cellctl.forming.teaching.nominal_fit import FINEST_PITCH_MM

    model = read_mesh(file, unit, FINEST_PITCH_MM)
    try:
        return teach_from_cad(replace(model, pitch_x_mm=-model.pitch_x_mm) if mirror else model)
    except CellctlError as error:
        raise CellctlError(f"{file}: {error}") from error


def _from_scans(files: list[Path], unit: Unit | None, scale: ImageScale | None) -> tuple["Teaching", bool]:
    """And whether every file could be read."""
    from cellctl.forming.scan_files.reading import read_scan
    from cellctl.forming.teaching import learning

    scans, names = [], []
    for file in files:
        try:
            scans.append(read_scan(file, unit, scale))
            names.append(str(file))
        except CellctlError as error:
            print(error, file=sys.stderr)
    if not scans:
        raise typer.Exit(1)
    return learning.teach(scans, names), len(scans) == len(files)
