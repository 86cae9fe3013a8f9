from pathlib import Path
from typing import Annotated

import typer

from cellctl.cli.app import train
from cellctl.cli.files import carrying_on, expand
from cellctl.errors import UsageError


@train.command("detector")
def train_detector(
    out: Annotated[Path, typer.Option(help="The .tflite file to write.", dir_okay=False)],
    images: Annotated[
        list[Path] | None, typer.Argument(help="Images with YOLO labels, or folders of them.", exists=True)
    ] = None,
    start: Annotated[
        Path | None, typer.Option(help="The model to fine-tune; by default the shipped one.")
    ] = None,
    from_nothing: Annotated[bool, typer.Option("--from-nothing", help="Start from random weights.")] = False,
    steps: Annotated[int | None, typer.Option(min=1, help="By default 2000, or 54000 from nothing.")] = None,
    batch: Annotated[
        int | None,
        typer.Option(
            min=64, max=1024, help="Samples a step; 64 by default. More take longer, and more memory."
        ),
    ] = None,
    public_photographs: Annotated[
        Path | None, typer.Option(help="The folder that holds aircraft_skin and screws.", exists=True)
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31)] = 0,
) -> None:
    """Fine-tune the detector on your own images, or train one from nothing. Repeat the command to resume."""
    from cellctl.referencing.images import IMAGE_SUFFIXES
    from cellctl.training.detector.card import write_card
    from cellctl.training.detector.dataset import Dataset
    from cellctl.training.detector.plan import make_plan, starting_weights
    from cellctl.training.detector.public_photographs import training_examples
    from cellctl.training.detector.resuming import checkpoint_folder
    from cellctl.training.extras import require_train_extra

    if out.suffix != ".tflite":
        raise UsageError(f"{out}: the model's name must end in .tflite")
    if from_nothing and start:
        raise UsageError("Give --start or --from-nothing, not both")
    if not (images or public_photographs or from_nothing):
        raise UsageError("Give labelled images to fine-tune on, or --from-nothing")
    require_train_extra()
    weights = None if from_nothing else starting_weights(start)
    plan = make_plan(weights, steps, own_images=bool(images), seed=seed, crops=batch)
    with carrying_on() as report_bad_file:
        dataset = Dataset(expand(images or [], IMAGE_SUFFIXES), report_bad_file)
        own = [example.reduced() for example in dataset.examples()]
        public = training_examples(public_photographs) if public_photographs else []

        from cellctl.training.detector import training

        with checkpoint_folder(out, plan, own + public) as checkpoints:
            training.train(plan, own + public, out, checkpoints)
            card = write_card(out, plan, own, public)
        print(f"Wrote {out} and its card, {card}")
