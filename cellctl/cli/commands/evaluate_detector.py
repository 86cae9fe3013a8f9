import json
from pathlib import Path
from typing import Annotated

import typer

from cellctl.cli.app import evaluate
from cellctl.cli.files import carrying_on, expand
from cellctl.errors import UsageError
from cellctl.settings.referencing import DEFAULT_THRESHOLD


@evaluate.command("detector")
def evaluate_detector(
    images: Annotated[
        list[Path] | None, typer.Argument(help="Images with YOLO labels, or folders of them.", exists=True)
    ] = None,
    model: Annotated[Path | None, typer.Option(help="A detector of your own.")] = None,
    threshold: Annotated[float, typer.Option(min=0, max=1, help="The least score.")] = DEFAULT_THRESHOLD,
    rendered: Annotated[int, typer.Option(min=0, help="Use this many rendered scenes, not images.")] = 0,
    folds: Annotated[
        int | None,
        typer.Option(min=2, help="Cross-validate: fine-tune once for each fold. The paper uses 5."),
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Training steps for each fold.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the tables and plots.", file_okay=False)
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as one JSON object.")] = False,
) -> None:
    """Give the confusion matrix, false and missed rates by threshold, and Q before and after Spoke."""
    from cellctl.referencing.detector.detection import Detector
    from cellctl.referencing.images import IMAGE_SUFFIXES
    from cellctl.training.detector.dataset import Dataset
    from cellctl.training.detector.evaluation import Evaluation
    from cellctl.training.detector.examples import unseen_scenes
    from cellctl.training.detector.plan import make_plan, starting_weights
    from cellctl.training.detector.report import as_markdown, write_report
    from cellctl.training.extras import require_train_extra
    from cellctl.training.progress import Progress

    if bool(images) == bool(rendered):
        raise UsageError("Give either labelled images or --rendered")
    if steps and not folds:
        raise UsageError("--steps needs --folds")
    if out:
        require_train_extra("matplotlib")
        out.mkdir(parents=True, exist_ok=True)
    with carrying_on() as report_bad_file:
        dataset = Dataset(expand(images or [], IMAGE_SUFFIXES), report_bad_file)
        evaluation = Evaluation(threshold)
        if folds:
            require_train_extra()
            from cellctl.training.detector.cross_validation import cross_validate

            cross_validate(
                dataset, folds, make_plan(starting_weights(model), steps, own_images=True), evaluation
            )
        else:
            detector = Detector(model)
            examples = dataset.examples() if images else unseen_scenes(rendered)
            for example in Progress("Evaluating", len(dataset.label_files) or rendered).track(examples):
                evaluation.add(example, detector)
        figures = evaluation.figures()
        print(json.dumps(figures) if as_json else as_markdown(figures))
        if out:
            write_report(figures, out)
