import struct

import cv2
import numpy as np
import pytest

from cellctl.errors import CellctlError
from cellctl.referencing.images import read_image, to_bytes
from tests.referencing.helpers import disc, picture

GREY = picture(140, (disc(200), 20))
WIDE = GREY.astype(np.uint16)


def encoded(suffix, pixels):
    return cv2.imencode(suffix, pixels)[1].tobytes()


def palette_bmp():
    """Indices that run against the grey levels."""
    palette = b"".join(bytes([255 - index] * 3 + [0]) for index in range(256))
    header = struct.pack(
        "<2sIIIIiiHHIIIIII", b"BM", 1078 + GREY.size, 0, 1078, 40, 400, 400, 1, 8, 0, 0, 0, 0, 256, 0
    )
    return header + palette + (255 - GREY[::-1]).tobytes()


def tiff_with_alpha(*channels):
    """Uncompressed, in one strip, with straight alpha as image editors save it."""
    pixels = np.dstack(channels)
    bits, samples = 8 * pixels.itemsize, len(channels)
    tags = {256: 400, 257: 400, 258: bits, 262: 2 if samples > 2 else 1, 273: 8, 277: samples, 338: 2}
    entries = b"".join(struct.pack("<HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    header = struct.pack("<4sI", b"II*\0", 8 + pixels.nbytes)
    return header + pixels.tobytes() + struct.pack("<H", len(tags)) + entries + bytes(4)


FORMS = {
    "translucent.tif": tiff_with_alpha(GREY, GREY, GREY, GREY // 2),
    "translucent grey.tif": tiff_with_alpha(GREY, GREY // 2),
    "translucent 16.tif": tiff_with_alpha(WIDE * 257, WIDE * 257, WIDE * 257, WIDE),
    "grey.bmp": encoded(".bmp", GREY),
    "palette.bmp": palette_bmp(),
    "colour.TIF": encoded(".tif", cv2.cvtColor(GREY, cv2.COLOR_GRAY2BGR)),
    "alpha.png": encoded(".png", cv2.cvtColor(GREY, cv2.COLOR_GRAY2BGRA)),
    "8 in 16.png": encoded(".png", WIDE),
    "10 in 16.png": encoded(".png", WIDE << 2),
    "12 in 16.tiff": encoded(".tif", WIDE << 4),
    "16 colour.png": encoded(".png", cv2.cvtColor(WIDE * 257, cv2.COLOR_GRAY2BGR)),
    "Bohrung ø4,8 [孔] *.jpg": encoded(".png", GREY),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_picture(tmp_path, name):
    (tmp_path / name).write_bytes(FORMS[name])
    assert np.array_equal(to_bytes(read_image(tmp_path / name)), GREY)


def test_twelve_bits_reach_the_full_range(tmp_path):
    (tmp_path / "a.png").write_bytes(encoded(".png", np.resize(np.uint16([0, 4095]), (20, 20))))
    assert set(read_image(tmp_path / "a.png").flat) == {0, 65535}


def test_a_phones_photograph_is_turned_upright(tmp_path):
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x112, 3, 1, 6, 0)
    jpeg = encoded(".jpg", GREY[:300])
    (tmp_path / "a.jpg").write_bytes(
        jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + jpeg[2:]
    )
    assert read_image(tmp_path / "a.jpg").shape == (400, 300)


BAD = {
    "empty": (b"", "not a PNG"),
    "text": (b"hello", "not a PNG"),
    "cut png": (encoded(".png", GREY)[:5000], "damaged"),
    "cut jpeg": (encoded(".jpg", GREY)[:5000], "damaged"),
    "jpeg with a gap": (encoded(".jpg", GREY)[:3000] + encoded(".jpg", GREY)[3700:], "damaged"),
    "16-bit grey and alpha": (tiff_with_alpha(WIDE << 4, WIDE), "save it without alpha"),
    "tiny": (encoded(".bmp", GREY[:3]), "400 x 3 px"),
    "huge": (encoded(".png", GREY)[:16] + struct.pack(">II", 30000, 30000), "30000 x 30000 px"),
    "huge jpeg": (b"\xff\xd8\xff\xc0" + struct.pack(">HBHH", 11, 8, 20000, 30000), "30000 x 20000 px"),
    "float": (encoded(".tif", GREY.astype(np.float32)), "float32"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_named_with_its_fault(tmp_path, name):
    content, cause = BAD[name]
    (tmp_path / "bad.png").write_bytes(content)
    with pytest.raises(CellctlError, match=rf"bad\.png: .*{cause}"):
        read_image(tmp_path / "bad.png")
