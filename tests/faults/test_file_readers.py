"""Whatever happens to a file, its reader reads it or says what is wrong with which file."""

import io
import json
import struct
import zipfile
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cellctl.errors import CellctlError
from cellctl.examples import EXAMPLES
from cellctl.forming.mesh.reading import read_mesh
from cellctl.forming.network.classifier import Classifier
from cellctl.forming.reference import centred, load_reference, reference_bytes
from cellctl.forming.scan_files.native import encode_scan
from cellctl.forming.scan_files.reading import read_scan
from cellctl.forming.scan_files.units import Unit
from cellctl.referencing.calibration.model import load_calibration
from cellctl.referencing.calibration.offsets import COLUMNS, read_offsets
from cellctl.referencing.detector.detection import Detector
from cellctl.referencing.images import read_image
from cellctl.settings.loading import load_station
from cellctl.settings.problems import StationFileError

PIXELS = np.random.default_rng(0).integers(0, 256, (20, 24), np.uint8)
CORNERS = np.array([[0, 0, 0], [9, 0, 0], [0, 9, 1]], np.float32)
CALIBRATION = {
    "version": 1,
    "camera_serial": "1",
    "width_px": 24,
    "height_px": 20,
    "distortion": [0.0, 0.0, 0.0, 0.0],
    "homography": [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]],
    "residuals": {"date": "2026-01-01T00:00:00Z", "pictures": 9, "points": 99, "rms_mm": 0.1, "max_mm": 0.2},
}


def small_reference():
    whole = load_reference(EXAMPLES / "example_part.reference")
    maps = {name: value[..., :8, :8] for name, value in vars(whole).items() if isinstance(value, np.ndarray)}
    return reference_bytes(replace(whole, nominal=centred(np.ones((8, 8), np.float32), 0.5), **maps))


def mesh(path):
    return read_mesh(path, Unit.MM, pitch_mm=1)


def image(suffix):
    return read_image, lambda: cv2.imencode(suffix, PIXELS)[1].tobytes()


READERS = {
    "station.yaml": (load_station, (EXAMPLES / "referencing.yaml").read_bytes),
    "calibration.json": (load_calibration, lambda: json.dumps(CALIBRATION).encode()),
    "offsets.csv": (read_offsets, lambda: f"{','.join(COLUMNS)}\na.png,1,2\nb.png,3,4\nc.png,5,7\n".encode()),
    "part.reference": (load_reference, small_reference),
    "part.scan": (read_scan, lambda: encode_scan(centred(PIXELS.astype(np.float32) / 50, 0.5))),
    "part.stl": (mesh, lambda: bytes(80) + struct.pack("<I12x", 1) + CORNERS.tobytes() + bytes(2)),
    "part.obj": (mesh, lambda: b"v 0 0 0\nv 9 0 0\nv 0 9 1\nf 1 2 3\n"),
    **{f"frame{suffix}": image(suffix) for suffix in (".png", ".jpg", ".bmp", ".tif", ".pgm")},
}


@cache
def sound(name):
    return READERS[name][1]()


def read_or_refuse(file, content):
    file.write_bytes(content)
    try:
        READERS[file.name][0](file)
    except (CellctlError, StationFileError) as error:
        assert file.name in str(error)  # noqa: PT017


@pytest.mark.parametrize("name", READERS)
def test_the_sound_file_is_read(tmp_path, name):
    (tmp_path / name).write_bytes(sound(name))
    READERS[name][0](tmp_path / name)


@pytest.mark.parametrize("name", READERS)
@settings(max_examples=60)
@given(
    place=st.integers(0, 2**16),
    inserted=st.binary(max_size=4),
    removed=st.sampled_from([None, 0, 1, 9, 10**6]),
)
def test_damaged_bytes(tmp_path_factory, name, place, inserted, removed):
    content = sound(name)
    place %= len(content)
    rest = content[place + (len(inserted) if removed is None else removed) :]
    read_or_refuse(tmp_path_factory.getbasetemp() / name, content[:place] + inserted + rest)


ANY_JSON = st.recursive(st.none() | st.floats() | st.integers() | st.text(max_size=3), st.lists, max_leaves=4)


@given(st.sampled_from(sorted(CALIBRATION)), ANY_JSON)
def test_any_value_in_a_calibration(tmp_path_factory, key, value):
    read_or_refuse(
        tmp_path_factory.getbasetemp() / "calibration.json", json.dumps(CALIBRATION | {key: value}).encode()
    )


@given(st.sampled_from(["version", "format", "pitch_mm", "limits", "scan_count"]), ANY_JSON)
def test_any_value_in_a_references_header(tmp_path_factory, key, value):
    content = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(sound("part.reference"))) as old, zipfile.ZipFile(content, "w") as new:
        for name in old.namelist():
            is_header = name == "reference.json"
            new.writestr(
                name, json.dumps(json.loads(old.read(name)) | {key: value}) if is_header else old.read(name)
            )
    read_or_refuse(tmp_path_factory.getbasetemp() / "part.reference", content.getvalue())


@pytest.mark.parametrize(
    "read", [load_station, load_calibration, load_reference, read_image, Detector, Classifier]
)
def test_a_huge_file_is_refused_unread(tmp_path, read):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(1 << 36)
    with pytest.raises((CellctlError, StationFileError), match=r"huge.*larger than"):
        read(tmp_path / "huge")
