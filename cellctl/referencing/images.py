"""Image files as users have them, read into the grey arrays that a camera would have given."""

import struct
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray

from cellctl.errors import CellctlError
from cellctl.image_headers import stated_size, with_alpha_ignored

Image = NDArray[Any]
"""Two dimensions of uint8, or of uint16 using the full range."""

IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp"})
MAX_FILE_BYTES = 500_000_000
MAX_PIXELS = 200_000_000
MIN_SIDE_PX = 16
_DTYPES = np.dtype(np.uint8), np.dtype(np.uint16)
_JPEG_FRAME_MARKERS = (0xC0, 0xC1, 0xC2)
_SENSOR_BITS = (8, 10, 12, 14, 16)


def require_image(pixels: NDArray[Any]) -> None:
    if pixels.ndim != 2 or pixels.dtype not in _DTYPES or not pixels.size:
        raise ValueError(f"expected a 2-D uint8 or uint16 image, not {pixels.dtype} {pixels.shape}")


def read_image(path: Path) -> Image:
    """Grey, upright as a viewer shows it, and either uint8 or uint16 using the full range."""
    image = _decode(path)
    _check_size(path, image.shape[1], image.shape[0])
    if image.dtype not in _DTYPES:
        raise CellctlError(f"{path}: has {image.dtype} pixels; save it with 8 or 16 bits, unsigned")
    if image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    return image if image.dtype == np.uint8 else _to_full_range(image)


def to_bytes(image: Image) -> Image:
    return image if image.dtype == np.uint8 else (image >> 8).astype(np.uint8)


def write_png(path: Path, image: Image) -> None:
    path.write_bytes(cv2.imencode(".png", image)[1].data)


def _decode(path: Path) -> Image:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise CellctlError(f"{path}: larger than {MAX_FILE_BYTES // 10**6} MB, the limit for an image")
        content = path.read_bytes()
    except OSError as error:
        raise CellctlError(f"{path}: {error.strerror}") from error
    is_jpeg = content.startswith(b"\xff\xd8")
    with suppress(ValueError):
        _check_size(path, *(_jpeg_size(content) if is_jpeg else stated_size(content)))
    if is_jpeg:
        _check_jpeg_is_whole(path, content)
    try:
        content = with_alpha_ignored(content)
    except ValueError as error:
        raise CellctlError(f"{path}: {error}") from None
    # The decoders would add their own lines to the one message below.
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    try:
        image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    except cv2.error:
        image = None
    if image is None:
        raise CellctlError(f"{path}: not a PNG, JPEG, BMP or TIFF image, or a damaged one")
    return image


def _check_jpeg_is_whole(path: Path, content: bytes) -> None:
    """OpenCV decodes past a gap in the data, which shifts the rest of the picture."""
    try:
        simplejpeg.decode_jpeg(content, "GRAY", min_height=1, min_width=1, strict=True)
    except ValueError as error:
        if str(error).startswith(("Corrupt", "Premature")):
            raise CellctlError(f"{path}: a damaged image ({error})") from None


def _jpeg_size(content: bytes) -> tuple[int, int]:
    at = 2
    while at + 9 <= len(content) and content[at] == 0xFF:
        marker, length, _, height, width = struct.unpack_from(">BHBHH", content, at + 1)
        if marker in _JPEG_FRAME_MARKERS:
            return width, height
        at += 2 + length
    raise ValueError("no frame header")


def _check_size(path: Path, width: int, height: int) -> None:
    if min(width, height) < MIN_SIDE_PX or width * height > MAX_PIXELS:
        limits = f"from {MIN_SIDE_PX} px a side to {MAX_PIXELS // 10**6} MPx"
        raise CellctlError(f"{path}: {width} x {height} px; an image may be {limits}")


def _to_full_range(image: Image) -> Image:
    """Camera software stores 10, 12 or 14 bits in the low end of 16, and the file does not say so."""
    brightest = int(image.max())
    bits = next(bits for bits in _SENSOR_BITS if brightest < 1 << bits)
    return image if bits == 16 else (image << (16 - bits)) | (image >> (2 * bits - 16))
