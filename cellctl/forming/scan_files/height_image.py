"""Heights as a 16-bit PNG or TIFF, or a 32-bit float TIFF."""

from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from cellctl.forming.height_map import HeightMap
from cellctl.forming.scan_files.limits import check_point_count
from cellctl.forming.scan_files.units import ImageScale
from cellctl.image_headers import stated_size

SCALE_FILE = "scale.json"
_NO_DATA = {"uint16": 0, "int16": -32768, "float32": np.nan}


class _Scale(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    pitch_x_mm: float
    pitch_y_mm: float
    z_step_mm: float
    x0_mm: float = 0
    y0_mm: float = 0
    z0_mm: float = 0
    no_data: float | None = None


def read_height_image(stream: BinaryIO, path: Path, given: ImageScale | None) -> HeightMap:
    scale = _find_scale(path, given)
    if scale.z_step_mm == 0:
        raise ValueError("its z scale is 0")
    content = stream.read()
    width, height = stated_size(content)
    check_point_count(width * height)
    levels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if levels is None:
        raise ValueError("it is damaged, or not a PNG or TIFF image")
    if levels.ndim != 2 or levels.dtype.name not in _NO_DATA:
        raise ValueError("it is a picture, not a height map, which has one channel of 16 bits or of floats")
    z_mm = levels.astype(np.float32) * np.float32(scale.z_step_mm) + np.float32(scale.z0_mm)
    no_data = _NO_DATA[levels.dtype.name] if scale.no_data is None else scale.no_data
    z_mm[(levels == no_data) | np.isinf(z_mm)] = np.nan
    return HeightMap(z_mm, scale.x0_mm, scale.y0_mm, scale.pitch_x_mm, scale.pitch_y_mm)


def _find_scale(path: Path, given: ImageScale | None) -> _Scale:
    if given is not None:
        if not np.isfinite(given.x_mm + given.y_mm + given.z_mm):
            raise ValueError("--scale needs three finite numbers")
        return _Scale(pitch_x_mm=given.x_mm, pitch_y_mm=given.y_mm, z_step_mm=given.z_mm)
    for file in path.with_suffix(".json"), path.with_name(SCALE_FILE):
        if file.is_file():
            try:
                return _Scale.model_validate_json(file.read_text("utf-8-sig"))
            except ValidationError as error:
                faults = (" ".join([*map(str, fault["loc"]), fault["msg"]]) for fault in error.errors())
                raise ValueError(f"its scales in {file.name} are wrong: {'; '.join(faults)}") from None
    raise ValueError(
        "a height image needs its scales: give --scale X,Y,Z (mm per column, row and grey level), "
        f"or put pitch_x_mm, pitch_y_mm and z_step_mm in {path.stem}.json or {SCALE_FILE} beside it"
    )
