"""A scan as training sees it: its views, and where in them its defect lies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cellctl.forming.aligning.pose import transformed
from cellctl.forming.checks.defects import DefectKind
from cellctl.forming.comparing.comparison import Comparison
from cellctl.forming.filters import blurred, floats, local_max
from cellctl.forming.height_map import Flags, Floats
from cellctl.forming.network.inputs import (
    VIEW_PX,
    Pixels,
    View,
    local_deviation_mm,
    views_of,
    whole_and_outline_mm,
)
from simulators.scenes.parts.defects import TrueDefect

Marks = NDArray[np.uint8]
"""One for every fourth pixel of a view, from the second on."""

CLEAN, DOUBTFUL, DEFECT = range(3)
MARK_PX = 4
GOOD, UNKNOWN_DEFECT = "good", "defective"
FAINTEST_MM = 0.045
"""A dent or wrinkle that shows by less is not held against the network."""
CRACK_END_MM = 2.6
"""The ends of a crack are not marked, since a crop may show nothing else of it."""

_MARKS = len(range(1, VIEW_PX, MARK_PX))
_INNER = np.pad(np.ones((_MARKS - 16, _MARKS - 16), np.bool_), 8)


@dataclass(frozen=True)
class Example:
    kind: str
    """GOOD, a kind of defect, or UNKNOWN_DEFECT for a scan that is only known to be defective."""
    views: Pixels
    """A stack, with the whole part first."""
    marks: Marks


def at_marks(values: NDArray[Any]) -> NDArray[Any]:
    return values[1::MARK_PX, 1::MARK_PX]


def as_marks(doubtful: Flags, defect: Flags) -> Marks:
    return np.asarray(np.maximum(doubtful * DOUBTFUL, defect * DEFECT), np.uint8)


def labelled_example(comparison: Comparison, defective: bool) -> Example:
    views = np.stack([view.pixels for view in views_of(comparison)])
    marks = np.full((len(views), _MARKS, _MARKS), DOUBTFUL if defective else CLEAN, np.uint8)
    return Example(UNKNOWN_DEFECT if defective else GOOD, views, marks)


def marked_example(comparison: Comparison, defects: Sequence[TrueDefect]) -> Example:
    if not defects:
        return labelled_example(comparison, defective=False)
    (defect,) = defects
    views = views_of(comparison)
    marks = [_marks(view, index == 0, defect, comparison) for index, view in enumerate(views)]
    return Example(defect.kind, np.stack([view.pixels for view in views]), np.stack(marks))


def is_misaligned(example: Example) -> bool:
    """Learning that such a view is clean would teach the network to pass a deep dent or a slanted blank."""
    whole_view = example.views[0]
    far_off = (np.abs(local_deviation_mm(whole_view)) > 0.3) | (whole_and_outline_mm(whole_view)[1] > 2.5)
    return int(np.count_nonzero(at_marks(far_off) & (example.marks[0] == CLEAN))) > 3


def strongest_of(size: Floats, region: Flags, least: float) -> Flags:
    return region & (size >= max(least, 0.7 * size[region].max(initial=0)))


def _marks(view: View, whole: bool, defect: TrueDefect, comparison: Comparison) -> Marks:
    if DefectKind(defect.kind).is_of_whole_part:
        marks = np.full((_MARKS, _MARKS), DOUBTFUL, np.uint8)
        return marks + _where_form_is_off(view.pixels, defect.kind) if whole else marks
    to_scan = comparison.pose.to_scan_matrix @ view.to_part
    x_mm, y_mm = transformed(to_scan, *(at_marks(axis) for axis in np.indices((VIEW_PX, VIEW_PX))[::-1]))
    mark_mm = MARK_PX * view.to_part[0, 0]
    if defect.kind == "crack":
        doubtful = _distance_mm(x_mm, y_mm, defect.path_mm) < 1 + mark_mm
        on = (_distance_mm(x_mm, y_mm, _middle_of(defect.path_mm)) < mark_mm) & _INNER & (not whole)
    else:
        distance_mm = np.hypot(x_mm - defect.x_mm, y_mm - defect.y_mm)
        # The generator's wrinkles fade slowly, and those on a flange follow it round the part.
        doubtful = distance_mm < (1.5 if defect.kind == "anomaly" else 2.5) * defect.extent_mm + mark_mm
        size_mm = np.abs(blurred(local_deviation_mm(view.pixels), 0.4 / view.to_part[0, 0]))
        region = distance_mm < defect.extent_mm + mark_mm / 2
        on = strongest_of(at_marks(local_max(size_mm, 2)), region, FAINTEST_MM)
    return as_marks(doubtful, on)


def _where_form_is_off(whole_view: Pixels, kind: str) -> Flags:
    whole_mm, outline_mm = whole_and_outline_mm(whole_view)
    size_mm = outline_mm if kind == "slanted" else np.asarray(cv2.medianBlur(whole_mm, 5), np.float32)
    at_mark_mm = at_marks(local_max(size_mm, 2))
    return strongest_of(at_mark_mm, at_mark_mm > 0, least=1.3 if kind == "slanted" else 0.15)


def _middle_of(path_mm: NDArray[np.float64]) -> NDArray[np.float64]:
    along_mm = np.append(0, np.linalg.norm(np.diff(path_mm, axis=0), axis=1).cumsum())
    from_middle_mm = np.abs(along_mm - along_mm[-1] / 2)
    middle: NDArray[np.float64] = path_mm[from_middle_mm <= max(along_mm[-1] / 2 - CRACK_END_MM, 0.5)]
    return middle


def _distance_mm(x_mm: Floats, y_mm: Floats, points_mm: NDArray[np.float64]) -> Floats:
    distances = np.hypot(x_mm[..., None] - points_mm[:, 0], y_mm[..., None] - points_mm[:, 1])
    return floats(distances.min(axis=-1, initial=np.inf))
