import json
from pathlib import Path
from typing import Annotated

import typer

from cellctl.cli.app import evaluate
from cellctl.cli.options import JsonLines
from cellctl.cli.scan_options import ScaleOption, UnitOption
from cellctl.errors import CellctlError, UsageError
from cellctl.training.extras import require_train_extra


@evaluate.command("forming")
def evaluate_forming(
    folder: Annotated[
        Path | None,
        typer.Argument(help="Holds good/ and defective/, with scans that no model was trained on."),
    ] = None,
    reference: Annotated[Path | None, typer.Option(help="The part, from `cellctl teach`.")] = None,
    model: Annotated[
        list[Path] | None, typer.Option(help="A model to compare with the shipped one; repeat it for each.")
    ] = None,
    shapes: Annotated[
        int | None,
        typer.Option(min=1, help="In place of a folder: this many unseen random shapes, 24 parts each."),
    ] = None,
    teaching_scans: Annotated[
        int, typer.Option(min=0, max=50, help="With --shapes: scans to teach each from; 0 for its CAD model.")
    ] = 15,
    plots: Annotated[
        Path | None, typer.Option(file_okay=False, help="Write scores.png and errors.png to this folder.")
    ] = None,
    unit: UnitOption = None,
    scale: ScaleOption = None,
    as_json: JsonLines = False,
) -> None:
    """Compare models, the network alone: median scores and wrong shares, with 95 % bounds."""
    if plots:
        require_train_extra("matplotlib")
    from cellctl.forming.network.classifier import Classifier
    from cellctl.forming.reference import load_reference
    from cellctl.training.forming import evaluation, sources

    if folder and reference and not shapes:
        examples = sources.scan_examples(sources.SortedFolder(folder, unit, scale), load_reference(reference))
    elif shapes and not (folder or reference):
        examples = sources.unseen_shapes_examples(shapes, teaching_scans)
    else:
        raise UsageError("Give either a folder and its --reference, or --shapes")
    models = {"shipped": Classifier()}
    for path in model or ():
        models[str(path) if path.stem in models else path.stem] = Classifier(path)
    all_scores = evaluation.score(models, examples)
    if not all_scores:
        raise CellctlError(f"{folder}: holds no scan that could be scored")
    if as_json:
        print("\n".join(json.dumps(scores.figures()) for scores in all_scores))
    else:
        print(evaluation.as_table(all_scores))
    if plots:
        evaluation.write_plots(all_scores, plots)
