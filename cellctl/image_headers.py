"""An image's size from its header, so that a huge one can be refused before it is decoded."""

import struct

_TIFF_BYTE_ORDERS = {b"II*\0": "<", b"MM\0*": ">"}
_TIFF_WIDTH, _TIFF_HEIGHT, _TIFF_SHORT = 256, 257, 3


def stated_size(content: bytes) -> tuple[int, int]:
    """Width and height of a PNG or TIFF. Raises ValueError for anything else."""
    try:
        if content.startswith(b"\x89PNG"):
            return struct.unpack_from(">II", content, 16)
        return _tiff_size(content, _TIFF_BYTE_ORDERS[content[:4]])
    except (KeyError, struct.error):
        raise ValueError("it is damaged, or not a PNG or TIFF image") from None


def _tiff_size(content: bytes, order: str) -> tuple[int, int]:
    (directory,) = struct.unpack_from(f"{order}I", content, 4)
    (entries,) = struct.unpack_from(f"{order}H", content, directory)
    values = {}
    for entry in range(directory + 2, directory + 2 + 12 * entries, 12):
        tag, kind = struct.unpack_from(f"{order}HH", content, entry)
        (values[tag],) = struct.unpack_from(order + ("H" if kind == _TIFF_SHORT else "I"), content, entry + 8)
    return values[_TIFF_WIDTH], values[_TIFF_HEIGHT]
