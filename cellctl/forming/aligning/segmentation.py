"""A coarse look at a scan: where the belt is, and where the part."""

from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from cellctl.forming.errors import Unjudgeable
from cellctl.forming.filters import Doubles, Window, filled, floats, grown, interior, opened, regions, shrunk
from cellctl.forming.height_map import Flags, Floats, HeightMap
from cellctl.verdicts import Reason

_PITCH_MM = 0.6
_FEWEST_CELLS = 400
_SMALLEST_PART_MM2 = 100.0
_BAND_MM = 4.0
_HIGHEST_RIB_MM = 1.5
_ABOVE_RIBS_MM = 0.3
_BRIDGED_MM = 1.6
_MARGIN_CELLS = 8


@dataclass(frozen=True)
class Overview:
    """The maps cover the part and a little more."""

    heights: HeightMap
    """Above `level`, without spikes, and continued across gaps and beyond the part."""
    level: Doubles
    """The belt's plane, or the flange's when no belt is seen, as factors of (x, y, 1)."""
    silhouette: Flags
    sheet: Flags
    """Where a point of the sheet was seen."""
    through: Flags
    """Where the belt shows through the part."""
    in_view: Flags
    points_mm: Floats
    """N x 3, as measured, from all over the sheet."""
    outline_mm: Doubles
    """N x 2, in order, without the stretches where the view ends first."""
    clipped: bool
    hidden_share: float
    """Of the outline, the share along a wide hole in the data, where the part may go on unseen."""
    on_belt: bool
    valid_share: float

    @property
    def area_mm2(self) -> float:
        return np.count_nonzero(self.silhouette) * self.heights.pitch_x_mm * self.heights.pitch_y_mm


@njit(cache=True, nogil=True)
def _thin_out(z_mm: Floats, step_x: int, step_y: int) -> Floats:
    """One point for each block, the middle one if it is there: planes of z, and of column and row offsets."""
    rows, columns = z_mm.shape[0] // step_y, z_mm.shape[1] // step_x
    picked = np.zeros((3, rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            for probe in range(9):
                dx, dy = (
                    ((probe + 1) % 3 - 1) * ((step_x + 1) // 3),
                    ((probe // 3 + 1) % 3 - 1) * ((step_y + 1) // 3),
                )
                y, x = row * step_y + step_y // 2 + dy, column * step_x + step_x // 2 + dx
                height = z_mm[min(y, z_mm.shape[0] - 1), min(x, z_mm.shape[1] - 1)]
                if abs(height) < 1e5:
                    picked[0, row, column], picked[1, row, column], picked[2, row, column] = height, dx, dy
                    break
                picked[0, row, column] = np.nan
    return picked


def _points(coarse: HeightMap, cells: Flags, most: int) -> tuple[Doubles, Doubles]:
    """Rows of (x, y, 1), and z."""
    found = np.flatnonzero(cells)
    rows, columns = np.divmod(found[:: len(found) // most + 1], cells.shape[1])
    places = np.column_stack([coarse.x_mm[columns], coarse.y_mm[rows], np.ones(len(rows))])
    return places, coarse.z_mm[rows, columns].astype(np.float64)


def _fit_plane(places: Doubles, z_mm: Doubles) -> Doubles:
    return np.linalg.pinv(places.T @ places, hermitian=True) @ (places.T @ z_mm)


def _dominant_plane(places: Doubles, z_mm: Doubles) -> Doubles:
    trios = np.random.default_rng(0).integers(len(z_mm), size=(40, 3))
    trios = trios[np.abs(np.linalg.det(places[trios])) > 1]
    planes = np.vstack([np.linalg.solve(places[trios], z_mm[trios, None])[..., 0], _fit_plane(places, z_mm)])
    plane: Doubles = planes[np.minimum(np.abs(planes @ places.T - z_mm), 1.5).sum(axis=1).argmin()]
    for _ in range(2):
        near = np.abs(places @ plane - z_mm) < _HIGHEST_RIB_MM
        plane = _fit_plane(places[near], z_mm[near]) if near.any() else plane
    return plane


def _above(coarse: HeightMap, plane: Doubles) -> Floats:
    return coarse.z_mm - floats(plane[0] * coarse.x_mm + plane[2]) - floats(plane[1] * coarse.y_mm)[:, None]


def _contours(cells: Flags) -> list[cv2.typing.MatLike]:
    return list(cv2.findContours(cells.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0])


def _enclosed(contour: cv2.typing.MatLike, shape: tuple[int, ...]) -> Flags:
    return np.asarray(cv2.fillPoly(np.zeros(shape, np.uint8), [contour], (1,))).view(np.bool_)


def largest_piece(cells: Flags, cell_mm: float) -> Flags:
    """With its holes filled, and the notches that glare and cracks leave in its edge bridged."""
    reach = _BRIDGED_MM / cell_mm
    pad = int(reach) + 1
    solid = opened(shrunk(grown(np.pad(cells, pad), 1), 1), 1.5)
    bridged = shrunk(grown(solid, reach), reach)[pad:-pad, pad:-pad].copy()
    contours = _contours(bridged)
    return _enclosed(max(contours, key=cv2.contourArea), cells.shape) if contours else bridged


def _ribs(heights_mm: Doubles) -> tuple[float, float]:
    """The belt's lowest and highest levels."""
    near = heights_mm[np.abs(heights_mm) < _HIGHEST_RIB_MM]
    low, high = np.percentile(near, [3, 97]) if near.size else (0.0, 0.0)
    return float(low), float(high)


def _stands_on_belt(heights: Floats, raised: Flags, cell_mm: float) -> bool:
    """A flange steps up from a belt and stays level; a wall that rises from a flange goes on rising."""
    depth_mm = cv2.distanceTransform(raised.view(np.uint8), cv2.DIST_L2, 3) * cell_mm
    outer, inner = (heights[(depth_mm > start) & (depth_mm < start + 1)] for start in (1, 3))
    seen = [ring[np.isfinite(ring)] for ring in (outer, inner)]
    if min(map(len, seen)) <= 0.5 * len(inner):
        return False
    return bool(np.median(seen[1]) < 1.3 * np.median(seen[0]))


def _separate(
    coarse: HeightMap, valid: Flags, view: Flags, usual_area_mm2: float | None
) -> tuple[Doubles, Flags, tuple[float, float] | None]:
    """The level, the silhouette and, if there is a belt, the range of its heights."""
    cell_mm = float(np.sqrt(coarse.pitch_x_mm * coarse.pitch_y_mm))
    band = valid & ~interior(view, _BAND_MM / cell_mm)
    places, z_mm = _points(coarse, band, 800)
    rim_plane = plane = _dominant_plane(places, z_mm)
    heights = _above(coarse, plane)
    sunken = np.count_nonzero(heights < -_HIGHEST_RIB_MM) > 0.05 * np.count_nonzero(valid)
    ribs = _ribs(z_mm - places @ plane)
    # The first plane may lie on the ribs' troughs or crests, and then high ribs are partly out of its reach.
    for _ in range(3 if ribs[1] - ribs[0] > _HIGHEST_RIB_MM * 0.7 else 1):
        belt = (np.abs(heights) < _HIGHEST_RIB_MM) & ~grown(opened(heights > ribs[1] + _ABOVE_RIBS_MM, 2), 2)
        if np.count_nonzero(belt) > _FEWEST_CELLS:
            places, z_mm = _points(coarse, belt, 3000)
            plane = _fit_plane(places, z_mm)
            heights, ribs = _above(coarse, plane), _ribs(z_mm - places @ plane)
    raised = largest_piece(heights > ribs[1] + _ABOVE_RIBS_MM, cell_mm)
    raised_mm2 = np.count_nonzero(raised) * cell_mm**2
    if usual_area_mm2 and abs(raised_mm2 / usual_area_mm2 - 1) < 0.15:
        return plane, raised, ribs
    everything = largest_piece(valid, cell_mm)
    is_usual = usual_area_mm2 and abs(np.count_nonzero(everything) * cell_mm**2 / usual_area_mm2 - 1) < 0.15
    if raised_mm2 > _SMALLEST_PART_MM2:
        if _stands_on_belt(heights, raised, cell_mm) or (view.mean() > 0.93 and not is_usual and not sunken):
            return plane, raised, ribs
    elif valid[view].mean() < 0.4:
        raise Unjudgeable(Reason.TOO_FEW_POINTS, "the points are too sparse to show a part")
    elif not sunken:
        raise Unjudgeable(Reason.NO_PART, "nothing stands above the belt")
    return rim_plane, everything, None


def _belt_showing(heights: Floats, silhouette: Flags, ribs: tuple[float, float]) -> Flags:
    """A floor that rests on the ribs is low too, but its level is above theirs."""
    through = np.zeros_like(silhouette)
    low = silhouette & (heights > ribs[0] - _ABOVE_RIBS_MM) & (heights < ribs[1] + _ABOVE_RIBS_MM)
    for window, cells in regions(opened(low, 1) if low.any() else low, 50):
        if np.median(heights[window][cells]) < ribs[1] + 0.1 and cells.sum() < 0.25 * silhouette.sum():
            through[window] |= cells
    return through


def _window_around(silhouette: Flags) -> Window:
    left, top, width, height = cv2.boundingRect(silhouette.view(np.uint8))
    return (
        slice(max(top - _MARGIN_CELLS, 0), top + height + _MARGIN_CELLS),
        slice(max(left - _MARGIN_CELLS, 0), left + width + _MARGIN_CELLS),
    )


def survey(scan: HeightMap, usual_area_mm2: float | None = None) -> Overview:
    step_x, step_y = (max(1, round(_PITCH_MM / pitch)) for pitch in (scan.pitch_x_mm, scan.pitch_y_mm))
    z_mm, column_offsets, row_offsets = _thin_out(scan.z_mm, step_x, step_y)
    valid = np.isfinite(z_mm)
    if np.count_nonzero(valid) < _FEWEST_CELLS or min(valid.shape) < 2 * _MARGIN_CELLS:
        raise Unjudgeable(Reason.TOO_FEW_POINTS, "the scan holds next to no points")
    origin = scan.to_mm @ (step_x // 2, step_y // 2, 1)
    coarse = HeightMap(z_mm, origin[0], origin[1], scan.pitch_x_mm * step_x, scan.pitch_y_mm * step_y)
    view = _enclosed(cv2.convexHull(np.vstack(_contours(valid))), valid.shape)
    level, silhouette, ribs = _separate(coarse, valid, view, usual_area_mm2)
    if np.count_nonzero(shrunk(silhouette, 2) & valid) < _FEWEST_CELLS / 4:
        raise Unjudgeable(Reason.TOO_FEW_POINTS, "too few points lie together to make a part")

    inner_view = interior(view if ribs else np.ones_like(view), 1.5)
    contour = max(_contours(silhouette), key=len)[:, 0].astype(np.intp)
    free = inner_view[contour[:, 1], contour[:, 0]]
    outline = contour[free] if ribs else contour
    hidden = grown(shrunk(view & ~valid, 2), 4)[contour[:, 1], contour[:, 0]]

    window = _window_around(silhouette)
    silhouette, heights = silhouette[window].copy(), _above(coarse, level)[window]
    through = _belt_showing(heights, silhouette, ribs) if ribs else np.zeros_like(silhouette)
    sheet = valid[window] & shrunk(silhouette & ~through, 1.5)
    rows, columns = np.nonzero(sheet)
    x_mm, y_mm = coarse.x_mm[window[1]], coarse.y_mm[window[0]]
    points = [
        x_mm[columns] + column_offsets[window][sheet] * scan.pitch_x_mm,
        y_mm[rows] + row_offsets[window][sheet] * scan.pitch_y_mm,
        z_mm[window][sheet],
    ]
    smooth = floats(cv2.medianBlur(filled(heights, sheet), 3))
    at_middle = valid[window] & (column_offsets[window] == 0) & (row_offsets[window] == 0)
    return Overview(
        HeightMap(smooth, x_mm[0], y_mm[0], coarse.pitch_x_mm, coarse.pitch_y_mm),
        level,
        silhouette,
        sheet,
        through,
        view[window] if ribs else np.ones_like(silhouette),
        np.stack(points, axis=1, dtype=np.float32),
        outline * (coarse.pitch_x_mm, coarse.pitch_y_mm) + origin[:2],
        clipped=not free.all(),
        hidden_share=float(hidden.mean()) if ribs else 0.0,
        on_belt=ribs is not None,
        valid_share=np.count_nonzero(at_middle & silhouette) / np.count_nonzero(silhouette),
    )
