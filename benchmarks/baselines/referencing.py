"""Two other ways from a frame to circles. `starts` stand in for what their trained networks would find."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from cellctl.inference import native_notices_dropped
from cellctl.referencing.detector.detection import Detection
from cellctl.referencing.images import Image
from cellctl.referencing.spoke.outline import Floats

SPOKES = np.linspace(0, 2 * np.pi, 72, endpoint=False)
CROP_DIAMETERS = 1.2


class _Network:
    def __init__(self, file: Path) -> None:
        self._interpreter = Interpreter(str(file), num_threads=1)
        with native_notices_dropped():
            self._interpreter.allocate_tensors()
        (self._input,) = self._interpreter.get_input_details()
        self.size_px = tuple(self._input["shape"][2:0:-1])

    def run(self, tensor: np.ndarray) -> None:
        self._interpreter.set_tensor(self._input["index"], tensor.reshape(self._input["shape"]))
        self._interpreter.invoke()


class PaperPipeline:
    """Area resize, seven blocks in fp32, and Spoke as printed."""

    def __init__(self, network: Path) -> None:
        self._network = _Network(network)

    def measure(self, image: Image, starts: Sequence[Detection]) -> list[Floats]:
        small = cv2.resize(image, self._network.size_px, interpolation=cv2.INTER_AREA)
        self._network.run(small.astype(np.float32) / 127.5 - 1)
        return [printed_spoke(image, start) for start in starts]


class YoloPipeline:
    """Linear resize, a YOLOv8n-sized network in int8, and EDCircles on each crop."""

    def __init__(self, network: Path) -> None:
        self._network = _Network(network)
        self._circles = EdCircles()

    def measure(self, image: Image, starts: Sequence[Detection]) -> list[Floats | None]:
        small = cv2.cvtColor(cv2.resize(image, self._network.size_px), cv2.COLOR_GRAY2RGB)
        self._network.run((small ^ 128).view(np.int8))
        return [self._circles.measure(image, start) for start in starts]


class EdCircles:
    def __init__(self) -> None:
        if not hasattr(cv2, "ximgproc"):
            raise SystemExit("EDCircles needs opencv-contrib: run this case through `make benchmark`")
        self._drawing = cv2.ximgproc.createEdgeDrawing()

    def measure(self, image: Image, start: Detection) -> Floats | None:
        """x, y and radius of the circle or ellipse that is most like the start."""
        reach_px = CROP_DIAMETERS * start.diameter_px / 2
        left, top = (max(0, round(centre - reach_px)) for centre in (start.x_px, start.y_px))
        crop = image[top : round(start.y_px + reach_px), left : round(start.x_px + reach_px)]
        self._drawing.detectEdges(np.ascontiguousarray(crop))
        found = self._drawing.detectEllipses()
        if found is None:
            return None
        circles = [(left + x, top + y, r + (a + b) / 2) for x, y, r, a, b, _ in found.reshape(-1, 6)]
        wanted = start.x_px, start.y_px, start.diameter_px / 2
        return np.array(min(circles, key=lambda circle: math.dist(circle, wanted)))


def printed_spoke(image: Image, start: Detection) -> Floats:
    """x, y and radius: the steepest whole pixel of each spoke, least squares, then shorter spokes."""
    circle = np.array([start.x_px, start.y_px, start.diameter_px / 2])
    directions = np.array([np.cos(SPOKES), np.sin(SPOKES)])[..., np.newaxis]
    reach = 0.25 * circle[2]
    for _ in range(5):
        radii = np.arange(circle[2] - reach, circle[2] + reach + 2)
        x, y = np.rint(circle[:2, np.newaxis, np.newaxis] + directions * radii).astype(int)
        profiles = image[y.clip(0, image.shape[0] - 1), x.clip(0, image.shape[1] - 1)].astype(int)
        edges = radii[np.abs(np.diff(profiles)).argmax(axis=1)] + 0.5
        points = circle[:2, np.newaxis] + directions[..., 0] * edges
        for _ in range(3):
            offsets = points - circle[:2, np.newaxis]
            distances = np.hypot(*offsets)
            jacobian = np.vstack([offsets / distances, np.ones_like(distances)])
            residuals = distances - circle[2]
            circle += np.linalg.solve(jacobian @ jacobian.T, jacobian @ residuals)
        if np.sqrt(np.mean(residuals**2)) < 0.5:
            break
        reach /= 2
    return circle
