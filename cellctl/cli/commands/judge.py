"""`cellctl judge`: forming verdicts for scan files."""

import json
import math
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cellctl.cli.app import app
from cellctl.cli.files import expand, process_each
from cellctl.cli.options import JsonLines
from cellctl.cli.pictures import picture_paths
from cellctl.cli.scan_options import ScaleOption, UnitOption
from cellctl.errors import UsageError

if TYPE_CHECKING:
    from cellctl.forming.inspect import Judgement
    from cellctl.settings.forming import Judging


@app.command()
def judge(
    scans: Annotated[list[Path], typer.Argument(metavar="SCAN...", help="Scan files, or folders of them.")],
    reference: Annotated[
        Path, typer.Option("--reference", metavar="REFERENCE", help="From `cellctl teach`.")
    ],
    heatmap: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw each scan's heat map into this folder.")
    ] = None,
    limit: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="A limit as in a recipe, such as depth_mm=0.3. Repeatable."),
    ] = None,
    mask: Annotated[
        list[str] | None,
        typer.Option(metavar="X,Y,R|X,Y,W,H", help="A circle or rectangle not to judge, in mm. Repeatable."),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A network in place of the shipped one.")
    ] = None,
    unit: UnitOption = None,
    scale: ScaleOption = None,
    json_lines: JsonLines = False,
) -> None:
    """Judge scans of drawn parts against a taught reference."""
    judging = _judging(limit or [], mask or [])

    from cellctl.forming.heat_map import render_heat_map
    from cellctl.forming.inspect import PartJudge
    from cellctl.forming.network.classifier import Classifier
    from cellctl.forming.reference import load_reference
    from cellctl.forming.scan_files.reading import SCAN_SUFFIXES, read_scan
    from cellctl.referencing.images import write_png

    files = expand(scans, SCAN_SUFFIXES, heatmap)
    part_judge = PartJudge(load_reference(reference), judging, Classifier(model))
    pictures = picture_paths(files, heatmap) if heatmap else {}
    part_judge.warm_up()

    def judge_file(file: Path) -> None:
        scan = read_scan(file, unit, scale)
        started = time.perf_counter()
        judgement = part_judge.judge(scan)
        ms = (time.perf_counter() - started) * 1000
        print(json.dumps(_row(file, ms, judgement)) if json_lines else _lines(file, ms, judgement))
        if heatmap:
            write_png(pictures[file], render_heat_map(judgement))

    process_each(files, judge_file)


def _judging(limits: list[str], masks: list[str]) -> "Judging":
    from pydantic import ValidationError

    from cellctl.settings.forming import Judging, Limits

    shapes = {3: ("x_mm", "y_mm", "radius_mm"), 4: ("x_mm", "y_mm", "width_mm", "height_mm")}
    numbers = [text.split(",") for text in masks]
    if any(len(each) not in shapes for each in numbers):
        raise UsageError("--mask takes X,Y,RADIUS or X,Y,WIDTH,HEIGHT in mm, such as 30,0,4")
    named = dict(text.partition("=")[::2] for text in limits)
    if unknown := named.keys() - Limits.model_fields.keys():
        raise UsageError(f"--limit {min(unknown)}: the limits are {', '.join(Limits.model_fields)}")
    regions = [dict(zip(shapes[len(each)], each, strict=True)) for each in numbers]
    try:
        return Judging.model_validate({"limits": named, "masks": regions})
    except ValidationError as error:
        problem = error.errors()[0]
        raise UsageError(f"--{str(problem['loc'][0])[:-1]} {problem['loc'][-1]}: {problem['msg']}") from None


def _rounded(figures: dict[str, Any]) -> dict[str, Any]:
    """JSON has no NaN."""
    return {
        name: (None if math.isnan(value) else round(value, 4)) if isinstance(value, float) else value
        for name, value in figures.items()
    }


def _row(file: Path, ms: float, judgement: "Judgement") -> dict[str, Any]:
    return _rounded(
        {
            "file": str(file),
            "ms": ms,
            "verdict": str(judgement.reason.verdict),
            "reason": str(judgement.reason),
            "detail": judgement.detail,
            "score": judgement.score,
            "depth_mm": judgement.depth_mm,
            "largest_deviation_mm": judgement.largest_deviation_mm,
            "valid_share": judgement.valid_share,
            "defects": [_rounded(asdict(defect)) for defect in judgement.defects],
        }
    )


def _lines(file: Path, ms: float, judgement: "Judgement") -> str:
    lines = [f"{typer.format_filename(file)}: {judgement.reason.verdict} in {ms:.0f} ms"]
    return "\n  ".join(lines + judgement.in_words())
