"""Training scenes, in which everything is random: layout, wear, dirt, view, light and camera."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from simulators.scenes.panels import dirt, markings
from simulators.scenes.panels.canvas import Canvas, Patch, View
from simulators.scenes.panels.light import Light
from simulators.scenes.panels.noise import Field, blur, direction, log_uniform, pick
from simulators.scenes.panels.render import Element, digitise, draw_element, patch_on_rim
from simulators.scenes.panels.surfaces import SurfaceKind, make_surface

_LABEL_SHARES = ("D",) * 4 + ("Cs",) * 4 + ("R",) * 3 + ("PR",) * 3 + ("Hx",) * 3 + ("S",) * 5 + ("F1", "F2")
_SURFACE_SHARES: tuple[SurfaceKind, ...] = ("brushed", "painted", "carbon") * 2 + ("painted", "rough")
_DECOYS = (
    *(dirt.draw_oil, dirt.draw_sealant, dirt.draw_pit, dirt.draw_chip) * 2,
    *(dirt.draw_oil, dirt.draw_sealant, dirt.draw_sealant, dirt.draw_ring_stain),
    *(dirt.draw_pen_ring, dirt.draw_flake, dirt.draw_dent, dirt.draw_glare, dirt.draw_tight_chip),
)
_SMALLEST_PX = 13


@dataclass(frozen=True)
class Scene:
    image: NDArray[np.uint8]
    elements: list[Element]
    decoys: list[Element]
    """Where the dirt is."""


def random_scene(rng: Generator, height_px: int, width_px: int) -> Scene:
    unit_px = log_uniform(rng, 0.11, 0.46) * min(height_px, width_px)
    in_hangar = rng.random() < 0.17
    light = Light(rng, "room" if in_hangar else pick(rng, ("ring", "dome", "side", "room")))
    surface: SurfaceKind = "painted" if in_hangar else pick(rng, _SURFACE_SHARES)
    material, radiance = make_surface(rng, surface, light, (height_px, width_px), unit_px)
    painted = surface == "painted"
    worn = in_hangar or rng.random() < (0.65 if painted else 0.4)
    canvas = Canvas(
        rng, radiance, light, material, _random_view(rng, handheld=painted and worn), painted, worn
    )
    for draw, probability in (
        (markings.draw_scratches, 0.5),
        (markings.draw_seam, 0.6 if in_hangar else 0.25),
        (markings.draw_seam, 0.25 if in_hangar else 0.0),
        (markings.draw_lettering, 0.12),
    ):
        if rng.random() < probability:
            draw(canvas, unit_px)
    beyond_edge = markings.draw_panel_edge(canvas, unit_px) if rng.random() < 0.15 else None

    shares = _LABEL_SHARES + ("Cs",) * (24 if in_hangar else 7 if painted and worn else 0)
    wanted = int(rng.integers(2, 9)) if rng.random() < (0.6 if surface == "rough" else 0.95) else 0
    elements = _place(rng, radiance.shape, [pick(rng, shares) for _ in range(wanted)], unit_px, [])
    if beyond_edge is not None:
        elements = [e for e in elements if beyond_edge[int(e.y_px), int(e.x_px)] < -e.diameter_px * 0.6]
    decoys = _place(rng, radiance.shape, ["dirt"] * int(rng.integers(1, 9)), unit_px * 0.6, elements)
    for decoy in decoys:
        draw_decoy = dirt.draw_pit if surface == "rough" and rng.random() < 0.6 else pick(rng, _DECOYS)
        draw_decoy(Patch(canvas, decoy.x_px, decoy.y_px, decoy.diameter_px / 2, reach=1.7))
    for element in elements:
        _draw_with_dirt(canvas, element)
    if worn and rng.random() < 0.5:
        markings.draw_uneven_light(canvas, unit_px)
    return Scene(_photograph(rng, canvas.radiance / light.panel_radiance), elements, decoys)


def _random_view(rng: Generator, handheld: bool) -> View:
    if rng.random() > (0.75 if handheld else 0.2):
        return View()
    tilt = rng.triangular(0, 1.0, 1.3) if handheld else rng.triangular(0, 0.2, 0.8)
    angle = rng.uniform(0, math.tau)
    lean = (
        min(math.tan(tilt), 1.6) * rng.uniform(0.3, 1) if handheld else math.sin(tilt) * rng.uniform(0.1, 0.6)
    )
    return View(math.cos(tilt), angle, lean * math.cos(angle), lean * math.sin(angle))


def _place(
    rng: Generator, shape: tuple[int, ...], labels: list[str], unit_px: float, taken: list[Element]
) -> list[Element]:
    """As many as find room."""
    placed: list[Element] = []
    for label in labels:
        for _ in range(6):
            diameter_px = max(_SMALLEST_PX, unit_px * log_uniform(rng, 0.55, 1.5))
            margin = min(diameter_px * (0.15 if rng.random() < 0.1 else 0.5), min(shape) / 2 - 1)
            x_px, y_px = (
                rng.uniform(margin, shape[1] - 1 - margin),
                rng.uniform(margin, shape[0] - 1 - margin),
            )
            if all(
                math.hypot(x_px - other.x_px, y_px - other.y_px) > 0.58 * (diameter_px + other.diameter_px)
                for other in placed + taken
            ):
                placed.append(Element(label, x_px, y_px, diameter_px))
                break
    return placed


def _draw_with_dirt(canvas: Canvas, element: Element) -> None:
    rng = canvas.rng
    if rng.random() < 0.12:
        x_px, y_px = direction(rng, element.diameter_px * rng.uniform(0, 0.2))
        radius_px = element.diameter_px * rng.uniform(0.75, 1.1)
        halo = Patch(canvas, element.x_px + x_px, element.y_px + y_px, radius_px)
        pick(rng, (dirt.draw_oil, dirt.draw_pen_ring, dirt.draw_dent))(halo)
    if rng.random() < 0.15:
        dirt.draw_oil(patch_on_rim(canvas, element, rng.uniform(0.1, 0.35)))
    draw_element(canvas, element)
    if rng.random() < 0.35:
        for _ in range(int(log_uniform(rng, 1, 6))):
            draw = pick(rng, (dirt.draw_chip, dirt.draw_chip, dirt.draw_sealant, dirt.draw_flake))
            draw(patch_on_rim(canvas, element, log_uniform(rng, 0.05, 0.22)))


def _photograph(rng: Generator, radiance: Field) -> NDArray[np.uint8]:
    """From an industrial camera or a phone, given a panel whose radiance is about 1."""
    gamma = pick(rng, (1.0, 1.0, 0.7, 0.45, 0.45))
    exposed = np.maximum(radiance, 0) * rng.triangular(0.12, 0.55, 0.92) ** (1 / gamma)
    if rng.random() < 0.3:
        exposed += blur(np.minimum(exposed, 3), rng.uniform(3, 20)) * log_uniform(rng, 0.01, 0.2)
    if rng.random() < 0.3:
        exposed = np.tanh(exposed * 1.2)
    exposed = blur(
        np.minimum(exposed, 3), log_uniform(rng, 0.15, 0.8) if rng.random() < 0.87 else rng.uniform(0.8, 1.6)
    )
    grey: Field = cv2.pow(exposed + 1e-6, gamma) * 255
    if rng.random() < 0.25:
        grey += (grey - blur(grey, 1.5)) * rng.uniform(0.3, 1.2)
    image = digitise(rng, grey, log_uniform(rng, 0.3, 4))
    if rng.random() < 0.35:
        _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.uniform(40, 95))])
        image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))
    return image
