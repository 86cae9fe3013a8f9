"""The passes over every point of a scan."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cellctl.forming.aligning import pose as term
from cellctl.forming.aligning.pose import Pose
from cellctl.forming.filters import floats, grown, warped
from cellctl.forming.height_map import Flags, Floats, HeightMap
from cellctl.forming.part_maps import PartMaps

Indices = NDArray[np.integer[Any]]
SUM, SEEN, MISSED, ROUGHNESS = range(4)
_SPIKE_MM = 0.12
_SETTLING_TRIES = 4
"""A missing point is placed by the height expected in the row before, which a half's first row lacks."""
_KEEPING_NAN = {"contract", "nsz", "arcp"}


class _Layout(NamedTuple):
    """A pose in the kernels' terms: from a window's column, row, 1 and height to the nominal's grid."""

    corner: tuple[int, int]
    u: tuple[np.float32, ...]
    v: tuple[np.float32, ...]
    level: tuple[np.float32, ...]
    bend: tuple[np.float32, ...]
    stretch: np.float32
    nominal_shape: tuple[int, ...]
    per_cell: int


def _layout(corner: tuple[int, int], window: HeightMap, part: PartMaps, pose: Pose) -> _Layout:
    terms, nominal = pose.terms, part.reference.nominal
    places = np.column_stack([(pose.to_part_matrix @ window.to_mm)[:2], terms[[term.LEAN_X, term.LEAN_Y]]])
    u, v = floats(places / nominal.pitch_x_mm)
    tilt, centre = terms[[term.TILT_X, term.TILT_Y]], terms[[term.CENTRE_X, term.CENTRE_Y]]
    level = floats(np.array([*tilt, terms[term.LEVEL] - tilt @ centre]) @ window.to_mm)
    bend = floats(terms[term.BEND_XX :] * nominal.pitch_x_mm**2)
    stretch, shape = np.float32(1 + terms[term.STRETCH]), nominal.z_mm.shape
    return _Layout(
        corner, tuple(u), tuple(v), tuple(level), tuple(bend), stretch, shape, shape[0] // part.shape[0]
    )


class _Sweep(NamedTuple):
    """What a pass over the rows works on. The last three are for one row, and `_locate_row` fills them."""

    scan_mm: Floats
    spans: Indices
    layout: _Layout
    nominal: Floats
    spike_mm: Floats
    residuals: Floats
    likely_mm: Floats
    """The height that a missing point is taken to have: the nominal one in the row before."""
    places: Floats
    """The fractions in x and y within the nominal's grid, and the height less the bend."""
    indices: Indices
    """The flat index into that grid and into the cells."""


@njit(cache=True, nogil=True, fastmath=_KEEPING_NAN)
def _locate_row(sweep: _Sweep, row: int) -> tuple[Floats, Floats]:
    """Where a row's points lie on the part. Free of look-ups, so that it compiles to vector instructions.

    Gives the row's own stretch of `likely_mm` and of `residuals`.
    """
    layout, places, indices = sweep.layout, sweep.places, sweep.indices
    first, end, (top, left) = sweep.spans[row, 0], sweep.spans[row, 1], layout.corner
    z_mm, likely_mm = sweep.scan_mm[top + row, left + first : left + end], sweep.likely_mm[first:end]
    (ux, uy, u0, uz), (vx, vy, v0, vz), (zx, zy, z0), (xx, xy, yy) = (
        layout.u,
        layout.v,
        layout.level,
        layout.bend,
    )
    rows, columns = layout.nominal_shape
    middle_x, middle_y = np.float32((columns - 1) / 2), np.float32((rows - 1) / 2)
    last_x, last_y, zero = np.float32(columns - 1.01), np.float32(rows - 1.01), np.float32(0)
    per_cell, half = np.float32(1 / layout.per_cell), np.float32(0.5)
    width, cell_width = np.int32(columns), np.int32(columns // layout.per_cell)
    u0, v0, z0 = u0 + uy * np.float32(row), v0 + vy * np.float32(row), z0 + zy * np.float32(row)
    across, down, heights, nodes, cells = places[0], places[1], places[2], indices[0], indices[1]
    for index in range(len(z_mm)):
        column = np.float32(np.int32(first + index))
        height = z_mm[index] - (zx * column + z0)
        is_seen = abs(height) < np.float32(1e4)
        leaning = height if is_seen else likely_mm[index]
        u, v = ux * column + u0 + uz * leaning, vx * column + v0 + vz * leaning
        x, y = min(max(u + middle_x, zero), last_x), min(max(v + middle_y, zero), last_y)
        across[index], down[index] = x - np.floor(x), y - np.floor(y)
        heights[index] = height - ((xx * u + xy * v) * u + yy * v * v) if is_seen else np.float32(np.nan)
        nodes[index] = np.int32(y) * width + np.int32(x)
        cells[index] = np.int32((y + half) * per_cell) * cell_width + np.int32((x + half) * per_cell)
    return likely_mm, sweep.residuals[row, first:end]


@njit(cache=True, nogil=True, fastmath=_KEEPING_NAN)
def _subtract(sweep: _Sweep, first_row: int, end_row: int, sums: Floats, doubtful: Indices) -> int:
    """Points that jump from the two before them are left out of SUM, and listed in `doubtful`."""
    _, spans, layout, nominal, spike_mm, residuals, _, places, indices = sweep
    width, one = np.uint64(layout.nominal_shape[1]), np.uint64(1)
    count = 0
    for _try in range(_SETTLING_TRIES if first_row else 0):
        expected, out = _locate_row(sweep, first_row)
        for index in range(len(expected)):
            expected[index] = nominal[indices[0, index]]
    for row in range(first_row, end_row):
        residuals[row] = 0  # here, while the row is in the cache
        expected, out = _locate_row(sweep, row)
        last = before_last = np.float32(0)
        for index in range(len(out)):
            node, cell, across = np.uint64(indices[0, index]), indices[1, index], places[0, index]
            upper = nominal[node] + across * (nominal[node + one] - nominal[node])
            lower = nominal[node + width] + across * (nominal[node + width + one] - nominal[node + width])
            expected[index] = height = upper + places[1, index] * (lower - upper)
            limit = spike_mm[cell]
            if limit == 0:
                continue
            out[index] = residual = places[2, index] - layout.stretch * height
            if np.isnan(residual):
                sums[cell, MISSED] += np.float32(1)
                continue
            step = abs(residual - last)
            if step > limit or abs(residual - before_last) > limit:
                doubtful[count, 0], doubtful[count, 1], doubtful[count, 2] = row, spans[row, 0] + index, cell
                count += 1
                step = min(step, limit)
            else:
                sums[cell, SUM] += residual
            sums[cell, SEEN] += np.float32(1)
            sums[cell, ROUGHNESS] += step
            last, before_last = residual, last
    return count


@njit(cache=True, nogil=True)
def _despike(residuals: Floats, doubtful: Indices, spike_mm: Floats, cells: Floats) -> None:
    """A point is believed if two neighbours go about as far, so that a crack one point wide survives.

    With one such neighbour it is believed a little way, for a crack on a wall that loses most of its points.
    """
    rows, columns = residuals.shape
    for index in range(len(doubtful)):
        row, column, cell = doubtful[index, 0], doubtful[index, 1], doubtful[index, 2]
        for reach in range(1, 3):
            lowest = low = np.inf
            highest = high = -np.inf
            count = 0
            for near_row in range(max(row - reach, 0), min(row + reach + 1, rows)):
                for near_column in range(max(column - reach, 0), min(column + reach + 1, columns)):
                    value = residuals[near_row, near_column]
                    if not np.isnan(value) and (near_row != row or near_column != column):
                        lowest, low = min(lowest, value), min(low, max(lowest, value))
                        highest, high = max(highest, value), max(high, min(highest, value))
                        count += 1
            if count >= 6:
                break
        if count < 3:
            lowest = low = highest = high = 0.0
        slack = spike_mm[cell] * 0.75
        if not low - slack <= residuals[row, column] <= high + slack:
            residuals[row, column] = min(
                max(residuals[row, column], lowest, low - slack), highest, high + slack
            )
        cells[cell, SUM] += residuals[row, column]


@njit(cache=True, nogil=True, fastmath=_KEEPING_NAN)
def _spread(sweep: _Sweep, sums: Floats) -> None:
    _, spans, layout, nominal, spike_mm, _, _, places, indices = sweep
    width, whole = layout.nominal_shape[1], np.float32(1)
    for row in range(len(spans)):
        expected, found = _locate_row(sweep, row)
        for index in range(len(found)):
            expected[index] = nominal[indices[0, index]]
            if spike_mm[indices[1, index]] == 0:
                continue
            for corner in range(4):
                across = places[0, index] if corner & 1 else whole - places[0, index]
                weight = across * (places[1, index] if corner & 2 else whole - places[1, index])
                node = np.uint64(indices[0, index] + (corner & 1) + (corner >> 1) * width)
                if np.isnan(found[index]):
                    sums[node, MISSED] += weight
                else:
                    sums[node, SEEN] += weight
                    sums[node, SUM] += weight * found[index]


def _row_spans(
    scan: HeightMap, part: PartMaps, pose: Pose, compared: Flags
) -> tuple[tuple[int, int], Indices]:
    """The corner of a window on the scan and, for each of its rows, the columns that may lie on the part."""
    block = max(1, int(part.cell_mm / max(scan.pitch_x_mm, scan.pitch_y_mm)))
    to_points = np.array([[block, 0, (block - 1) / 2], [0, block, (block - 1) / 2], [0, 0, 1]])
    to_cells = np.linalg.inv(part.grid.to_mm) @ pose.to_part_matrix @ scan.to_mm @ to_points
    rows, columns = scan.z_mm.shape
    blocks = warped(floats(grown(compared, 2)), to_cells, (-(-rows // block), -(-columns // block)), 0.0) > 0
    used = np.flatnonzero(blocks.any(axis=1))
    if not len(used):
        return (0, 0), np.array([[0, 1]], np.int32)
    blocks = blocks[used[0] : used[-1] + 1]
    first, end = blocks.argmax(axis=1), blocks.shape[1] - blocks[:, ::-1].argmax(axis=1)
    spans = np.minimum(np.column_stack([first, end]) * block, columns).repeat(block, axis=0)
    top, left = int(used[0] * block), int(first.min() * block)
    return (top, left), (spans[: rows - top] - left).astype(np.int32)


class Residuals:
    def __init__(self, scan: HeightMap, part: PartMaps, pose: Pose, compared: Flags) -> None:
        corner, spans = _row_spans(scan, part, pose, compared)
        x0_mm, y0_mm, _ = scan.to_mm @ (corner[1], corner[0], 1)
        residuals = np.empty((len(spans), spans.max()), np.float32)
        self.points = HeightMap(residuals, x0_mm, y0_mm, scan.pitch_x_mm, scan.pitch_y_mm)
        """Measured minus expected height without spikes, on a window of the scan; 0 where not compared."""
        self.cells = np.zeros((*part.shape, 4), np.float32)
        """The SUM of residuals, the points SEEN and MISSED, and the summed steps between neighbours."""
        spike_mm = (part.allowance * compared * np.float32(_SPIKE_MM)).reshape(-1)
        layout, nominal = _layout(corner, self.points, part, pose), part.reference.nominal.z_mm.reshape(-1)
        longest = residuals.shape[1]

        def sweep() -> _Sweep:
            row = (
                np.zeros(longest, np.float32),
                np.empty((3, longest), np.float32),
                np.empty((2, longest), np.uint32),
            )
            return _Sweep(scan.z_mm, spans, layout, nominal, spike_mm, residuals, *row)

        def subtract(first_row: int, end_row: int, cells: Floats) -> Indices:
            doubtful = np.empty(((end_row - first_row) * longest, 3), np.int32)
            return doubtful[: _subtract(sweep(), first_row, end_row, cells.reshape(-1, 4), doubtful)]

        self._new_sweep, middle, lower_cells = sweep, len(spans) // 2, np.zeros_like(self.cells)
        with ThreadPoolExecutor(1) as beside:
            lower = beside.submit(subtract, middle, len(spans), lower_cells)
            halves = subtract(0, middle, self.cells), lower.result()
        self.cells += lower_cells
        for doubtful in halves:
            _despike(residuals, doubtful, spike_mm, self.cells.reshape(-1, 4))

    def spread_over_nominal(self, sums: Floats) -> None:
        """Add to SUM, SEEN and MISSED on the nominal's own grid."""
        _spread(self._new_sweep(), sums.reshape(-1, 3))
