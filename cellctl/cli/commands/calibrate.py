"""`cellctl calibrate`: from a printed target and a few pictures to millimetres in the tool's frame."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cellctl.atomic import write_atomically
from cellctl.cli.app import app
from cellctl.cli.detector_options import DetectorFile
from cellctl.cli.files import expand
from cellctl.errors import CellctlError, UsageError

if TYPE_CHECKING:
    from cellctl.referencing.calibration.model import Calibration, Residuals

calibrate = typer.Typer(
    help="Find millimetres for a camera: target, then lens, then tool.", no_args_is_help=True
)
app.add_typer(calibrate, name="calibrate")


def _positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("must be a number above 0")
    return value


MaxRms = Annotated[float, typer.Option(callback=_positive, help="Refuse a result that fits worse than this.")]
CalibrationFile = Annotated[
    Path, typer.Argument(metavar="CALIBRATION", help="The file from `calibrate lens`.")
]


@calibrate.command()
def target(
    out: Annotated[Path, typer.Option(metavar="FILE.svg", help="Where to write it.")] = Path("target.svg"),
    square_mm: Annotated[
        float, typer.Option(callback=_positive, help="About a twelfth of the field's width.")
    ] = 3.0,
) -> None:
    """Step 1: write the target, to be printed at 100 % and fixed to something flat."""
    if out.suffix.lower() != ".svg":
        raise UsageError(f"{out}: the target is an SVG drawing; name it .svg")

    from cellctl.referencing.calibration.target import COLUMNS, target_svg

    write_atomically(out, target_svg(square_mm).encode())
    print(f"Wrote {out}. Print it at 100 %, and check that the board is {COLUMNS * square_mm:g} mm wide.")


@calibrate.command()
def lens(
    images: Annotated[
        list[Path],
        typer.Argument(
            metavar="IMAGE...", help="Pictures of the target. In the first it lies where the panel will."
        ),
    ],
    square_mm: Annotated[
        float, typer.Option(callback=_positive, help="A square's side, as measured on the print.")
    ],
    serial: Annotated[str, typer.Option(help="The camera's serial number.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the calibration.")] = Path(
        "calibration.json"
    ),
    max_rms_mm: MaxRms = 0.02,
) -> None:
    """Step 2: find scale, lens distortion and the panel's plane from pictures of the target."""
    if not serial.strip():
        raise UsageError("--serial must be the camera's serial number")

    from cellctl.referencing.calibration.lens import calibrate_lens
    from cellctl.referencing.images import IMAGE_SUFFIXES

    if _has_tool_frame(out):
        raise UsageError(
            f"{out}: holds a tool frame, and a station that lost it would answer in the wrong place. "
            f"Write to a new file, then run `cellctl calibrate tool NEW OFFSETS.csv --out {out}`"
        )
    files = expand(images, IMAGE_SUFFIXES)
    calibration = calibrate_lens(files, square_mm, serial.strip(), max_rms_mm)
    print(f"The plane is that of {typer.format_filename(files[0])}")
    _save(calibration, out)


@calibrate.command()
def tool(
    file: CalibrationFile,
    offsets: Annotated[
        Path,
        typer.Argument(
            metavar="OFFSETS.csv", help="Columns file, x_mm and y_mm: the robot's move from the hole."
        ),
    ],
    diameter_mm: Annotated[
        float | None,
        typer.Option(callback=_positive, help="The hole's diameter, if other elements are in view."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write here, not over CALIBRATION.")
    ] = None,
    model: DetectorFile = None,
    max_rms_mm: MaxRms = 0.05,
) -> None:
    """Step 3: find the tool's frame from pictures of one hole at known offsets of the robot."""
    from cellctl.referencing.calibration.model import load_calibration
    from cellctl.referencing.calibration.offsets import read_offsets
    from cellctl.referencing.calibration.tool import calibrate_tool
    from cellctl.referencing.detector.detection import Detector

    calibration, shots = load_calibration(file), read_offsets(offsets)
    _save(calibrate_tool(calibration, shots, Detector(model), diameter_mm, max_rms_mm), out or file)


@calibrate.command()
def show(file: CalibrationFile) -> None:
    """Print what a calibration is for, when it was made and how well it fits."""
    from cellctl.referencing.calibration.model import load_calibration

    print(_report(load_calibration(file)))


def _has_tool_frame(file: Path) -> bool:
    from cellctl.referencing.calibration.model import load_calibration

    try:
        return load_calibration(file).tool is not None
    except CellctlError:
        return False


def _save(calibration: "Calibration", path: Path) -> None:
    write_atomically(path, calibration.model_dump_json(indent=2).encode() + b"\n")
    print(f"{_report(calibration)}\nWrote {path}")


def _report(calibration: "Calibration") -> str:
    centre = calibration.mapping().centre
    lines = [
        f"Camera      {calibration.camera_serial}, {calibration.width_px} x {calibration.height_px} px",
        f"Scale       {centre.radius:.6f} mm/px at the centre",
        f"Distortion  {sum(calibration.distortion[:2]):+.2%} is corrected at the corners",
        f"Lens        {_describe(calibration.residuals)}",
    ]
    if calibration.tool is None:
        return "\n".join(
            [*lines, "Tool        not found yet: offsets are from the image's centre, x right, y down"]
        )
    return "\n".join(
        [
            *lines,
            f"Tool        {_describe(calibration.tool.residuals)}",
            f"            the hole moved {calibration.tool.scale:.4f} times as far as the robot",
            f"            the image's centre is at ({centre.x:.3f}, {centre.y:.3f}) mm",
        ]
    )


def _describe(residuals: "Residuals") -> str:
    return (
        f"{residuals.date:%Y-%m-%d %H:%M} UTC, {residuals.points} points in {residuals.pictures} pictures, "
        f"{residuals.rms_mm:.4f} mm RMS, {residuals.max_mm:.4f} mm at worst"
    )
