import tempfile
from pathlib import Path
from typing import Annotated

import typer

from cellctl.cli.app import train
from cellctl.cli.scan_options import ScaleOption, UnitOption
from cellctl.errors import UsageError
from cellctl.training.extras import require_train_extra
from cellctl.training.forming.plan import Way, plan_for


@train.command("forming")
def train_forming(
    out: Annotated[Path, typer.Option(metavar="MODEL.tflite", dir_okay=False, help="The model to write.")],
    folder: Annotated[
        Path | None, typer.Argument(help="Holds good/ and defective/, with scans and LS-DYNA d3plot runs.")
    ] = None,
    reference: Annotated[Path | None, typer.Option(help="The part, from `cellctl teach`.")] = None,
    way: Annotated[
        Way,
        typer.Option(
            case_sensitive=False,
            help="Learn from your scans, from simulation, or from 20 % scans and 80 % simulation. "
            "`shapes` rebuilds the shipped model from random parts.",
        ),
    ] = Way.HYBRID,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Batches to learn from; the way sets a default.")
    ] = None,
    lines: Annotated[
        int | None, typer.Option(min=1, max=2000, help="Simulated lines of 24 parts; the way sets a default.")
    ] = None,
    start: Annotated[Path | None, typer.Option(help="Begin with this model, not the shipped one.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31)] = 0,
    checkpoints: Annotated[
        Path | None, typer.Option(file_okay=False, help="Keep progress here, and resume from it.")
    ] = None,
    unit: UnitOption = None,
    scale: ScaleOption = None,
) -> None:
    """Train the network that judges drawn parts, and score it on a tenth that was set aside."""
    require_train_extra()
    from cellctl.forming.network.classifier import Classifier
    from cellctl.forming.reference import load_reference
    from cellctl.training.checkpoints import weights_beside
    from cellctl.training.forming import evaluation, sources, ways

    plan = plan_for(way, steps, lines, start, seed)
    if way is Way.SHAPES and (folder or reference):
        raise UsageError("--way shapes learns from random parts, and takes no folder and no --reference")
    if plan.start and not weights_beside(plan.start).is_file():
        raise UsageError(f"{plan.start}: its weights, {weights_beside(plan.start).name}, are not beside it")
    sorted_folder = sources.SortedFolder(folder, unit, scale) if folder else None
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        checkpoints = checkpoints or Path(scratch)
        checkpoints.mkdir(parents=True, exist_ok=True)
        gathered = ways.gather(
            plan, sorted_folder, load_reference(reference) if reference else None, checkpoints
        )
        from cellctl.training.forming import training

        training.train(plan, gathered, out, checkpoints)
    print(f"Wrote {out}")
    for source in gathered:
        if source.set_aside:
            scores = evaluation.score({out.stem: Classifier(out)}, source.set_aside)
            print(f"\nSet aside from the {source.name}:\n\n{evaluation.as_table(scores)}")
