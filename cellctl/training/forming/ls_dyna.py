"""The last state of an LS-DYNA forming run, as the surface that faces the sensor."""

import logging
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cellctl.errors import UsageError
from cellctl.forming.filters import floats, local_mean
from cellctl.forming.height_map import HeightMap
from cellctl.forming.mesh.rendering import Mesh, render_from_above
from cellctl.forming.scan_files.opening import opened
from cellctl.forming.scan_files.units import Unit, mm_per_unit
from cellctl.training.extras import how_to_install

_FIRST_FILE = re.compile(r"(.*d3plot)([a-z]{2})?", re.IGNORECASE)
_STATE_ARRAYS = ["node_displacement", "element_shell_thickness", "element_shell_is_alive"]
_SMOOTHING = 0.35
"""Of an element's size: enough to round off the facets, which a real sheet does not have."""


def find_runs(folder: Path) -> list[Path]:
    """Each run's first file; where a run was remeshed (d3plotaa, d3plotab, ...), that of its last mesh."""
    runs = {}
    for file in sorted(folder.rglob("*")):
        if (match := _FIRST_FILE.fullmatch(file.name)) and file.is_file():
            runs[file.with_name(match[1])] = file
    return list(runs.values())


def read_formed_sheet(path: Path, unit: Unit | None, pitch_mm: float, turned_over: bool = False) -> HeightMap:
    """NaN off the sheet and where elements were deleted."""
    with opened(path):
        arrays = _read_arrays(path)
        quads, blank = arrays["element_shell_node_indexes"].astype(np.int64), _blank_shells(arrays)
        if "element_shell_is_alive" in arrays:
            blank &= arrays["element_shell_is_alive"][-1] != 0
        quads = quads[blank]
        # The press moves along the axis that the blank faced at first, which need not be z.
        stroke_axis = np.abs(_normals(arrays["node_coordinates"], quads)).sum(axis=0).argmax()
        nodes = np.roll(arrays["node_displacement"][-1], 2 - stroke_axis, axis=1).astype(np.float64)
        nodes *= (1, -1, -1) if turned_over else 1
        middle = Mesh(nodes, np.concatenate([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]]))
        factor = mm_per_unit(middle.width, unit)
        top = factor * _top_face(nodes, quads, _thickness(arrays, blank))
        sheet = render_from_above(Mesh(top, middle.triangles), pitch_mm)
    element_mm = float(np.median(_side_lengths(top, quads)))
    seen = np.isfinite(sheet.z_mm)
    smooth = local_mean(np.nan_to_num(sheet.z_mm), floats(seen), _SMOOTHING * element_mm / pitch_mm)
    return HeightMap(np.where(seen, smooth, np.float32(np.nan)), sheet.x0_mm, sheet.y0_mm, pitch_mm, pitch_mm)


def require_lasso() -> None:
    if find_spec("lasso") is None:
        raise UsageError("d3plot files need the `lsdyna` extra. " + how_to_install("lsdyna"))


def _read_arrays(path: Path) -> dict[str, Any]:
    from lasso.dyna import D3plot

    logging.getLogger("lasso.dyna.d3plot").setLevel(logging.CRITICAL)
    try:
        arrays = dict(D3plot(str(path), state_array_filter=_STATE_ARRAYS, state_filter={-1}).arrays)
    except Exception as error:  # lasso raises whatever a wrong file makes it trip over.
        raise ValueError(f"it is not a d3plot file that can be read ({error})") from error
    if not len(arrays.get("element_shell_node_indexes", ())):
        raise ValueError("it has no shell elements")
    if not len(arrays.get("node_displacement", ())):
        raise ValueError(f"it has no state; {path.name}01 and any that follow must lie beside it")
    return arrays


def _side_lengths(nodes: NDArray[Any], quads: NDArray[np.int64]) -> NDArray[np.float64]:
    return np.asarray(np.linalg.norm(nodes[quads] - nodes[np.roll(quads, 1, axis=1)], axis=-1), np.float64)


def _normals(nodes: NDArray[Any], quads: NDArray[np.int64]) -> NDArray[np.float64]:
    corners = nodes[quads].astype(np.float64)
    return np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])


def _blank_shells(arrays: dict[str, Any]) -> NDArray[np.bool_]:
    """Punch, die and blank holder are shells too, but only the blank is stretched."""
    quads, parts = arrays["element_shell_node_indexes"], arrays["element_shell_part_indexes"]
    before, after = (
        _side_lengths(nodes, quads).sum(axis=1)
        for nodes in (arrays["node_coordinates"], arrays["node_displacement"][-1])
    )
    stretch = np.bincount(parts, np.nan_to_num(np.abs(after - before))) / (np.bincount(parts, before) + 1e-12)
    return np.asarray(stretch[parts] >= stretch.max() / 10)


def _thickness(arrays: dict[str, Any], blank: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Of each shell of the blank; 0 where the run did not save it."""
    if "element_shell_thickness" not in arrays:
        return np.zeros(np.count_nonzero(blank))
    thickness = np.asarray(arrays["element_shell_thickness"][-1], np.float64)
    if len(thickness) == len(blank):
        return thickness[blank]
    # Rigid shells were left out of the state.
    return np.full(np.count_nonzero(blank), np.median(thickness))


def _top_face(
    nodes: NDArray[np.float64], quads: NDArray[np.int64], thickness: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Shells lie in the middle of the sheet; the sensor sees it half a thickness out, so necking shows."""
    normals = _normals(nodes, quads)
    normals *= np.copysign(1, normals[:, 2].sum()) / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30)
    offsets = np.zeros_like(nodes)
    np.add.at(offsets, quads, (normals * thickness[:, None] / 2)[:, None])
    shared_by = np.bincount(quads.ravel(), minlength=len(nodes))
    return np.asarray(nodes + offsets / np.maximum(shared_by, 1)[:, None])
