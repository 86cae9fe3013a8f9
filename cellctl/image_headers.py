"""What must be known of an image before it is decoded, such as that it is huge."""

import struct
from typing import NamedTuple

_TIFF_BYTE_ORDERS = {b"II*\0": "<", b"MM\0*": ">"}
_TIFF_WIDTH, _TIFF_HEIGHT, _TIFF_BITS, _TIFF_SAMPLES, _TIFF_EXTRA_SAMPLES = 256, 257, 258, 277, 338
_TIFF_SHORT, _TIFF_STRAIGHT_ALPHA, _TIFF_PREMULTIPLIED_ALPHA = 3, 2, 1


class _Entry(NamedTuple):
    """The value is that of a tag whose first value fits into the entry itself."""

    value: int
    offset: int


def stated_size(content: bytes) -> tuple[int, int]:
    """Width and height of a PNG or TIFF. Raises ValueError for anything else."""
    try:
        if content.startswith(b"\x89PNG"):
            return struct.unpack_from(">II", content, 16)
        tags = _tiff_tags(content)
        return tags[_TIFF_WIDTH].value, tags[_TIFF_HEIGHT].value
    except (KeyError, struct.error):
        raise ValueError("it is damaged, or not a PNG or TIFF image") from None


def with_alpha_ignored(content: bytes) -> bytes:
    """The decoder multiplies a TIFF's colours by its alpha, unless the header says that this has been done.

    Raises ValueError for the one form that it would cut to eight bits.
    """
    try:
        tags = _tiff_tags(content)
        alpha, samples, bits = (tags[tag] for tag in (_TIFF_EXTRA_SAMPLES, _TIFF_SAMPLES, _TIFF_BITS))
    except (KeyError, struct.error):
        return content
    if (samples.value, bits.value) == (2, 16):
        raise ValueError("a 16-bit grey TIFF with alpha cannot be read; save it without alpha, or as PNG")
    if alpha.value != _TIFF_STRAIGHT_ALPHA:
        return content
    premultiplied = struct.pack(f"{_TIFF_BYTE_ORDERS[content[:4]]}H", _TIFF_PREMULTIPLIED_ALPHA)
    return content[: alpha.offset] + premultiplied + content[alpha.offset + 2 :]


def _tiff_tags(content: bytes) -> dict[int, _Entry]:
    order = _TIFF_BYTE_ORDERS[content[:4]]
    (directory,) = struct.unpack_from(f"{order}I", content, 4)
    (entries,) = struct.unpack_from(f"{order}H", content, directory)
    tags = {}
    for entry in range(directory + 2, directory + 2 + 12 * entries, 12):
        tag, kind = struct.unpack_from(f"{order}HH", content, entry)
        (value,) = struct.unpack_from(order + ("H" if kind == _TIFF_SHORT else "I"), content, entry + 8)
        tags[tag] = _Entry(value, entry + 8)
    return tags
