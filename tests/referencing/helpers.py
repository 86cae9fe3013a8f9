import numpy as np
from typer.testing import CliRunner

from cellctl.cli.app import app
from cellctl.cli.commands import calibrate, measure  # noqa: F401
from cellctl.referencing.detector.detection import Detection
from cellctl.referencing.inspect import Referencer
from cellctl.settings.element_class import ElementClass
from cellctl.settings.referencing import ReferencingInspection, ReferencingRecipe

CENTRE = (200.3, 190.6)


def cellctl(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def recipe(**fields):
    return ReferencingRecipe(**fields)


def referencer(**fields):
    return Referencer(
        ReferencingInspection(kind="referencing", camera={}, recipes={"any": recipe()}, **fields)
    )


def detection(label, x_px, y_px, diameter_px, score=0.9):
    return Detection(ElementClass(label), score, x_px, y_px, diameter_px)


def disc(diameter_px, centre=CENTRE, axis_ratio=1.0, angle=0.0, sides=0, shape=(400, 400)):
    """How much of each pixel a blurred disc, ellipse or polygon covers. The diameter is the major axis."""
    y, x = np.indices(shape) - np.array(centre[::-1])[:, None, None]
    along, across = (
        x * np.cos(angle) + y * np.sin(angle),
        (y * np.cos(angle) - x * np.sin(angle)) / axis_ratio,
    )
    radius = np.hypot(along, across)
    if sides:
        half = np.pi / sides
        radius *= np.cos(np.arctan2(across, along) % (2 * half) - half) / np.cos(half)
    return 0.5 - 0.5 * np.tanh((radius - diameter_px / 2) / 1.2)


def picture(panel_grey, *layers, noise=2.0):
    """Each layer is a coverage and its grey level, painted over the ones before."""
    grey = panel_grey
    for coverage, level in layers:
        grey = grey + coverage * (level - grey)
    return np.clip(grey + np.random.default_rng(0).normal(0.5, noise, grey.shape), 0, 255).astype(np.uint8)
