import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

from cellctl.errors import CellctlError
from cellctl.referencing.calibration.lens import calibrate_lens
from cellctl.referencing.calibration.model import load_calibration
from cellctl.referencing.calibration.offsets import Shot, read_offsets
from cellctl.referencing.calibration.tool import calibrate_tool, fit_tool_frame
from cellctl.referencing.detector.detection import Detector
from cellctl.referencing.elements import measure_near
from cellctl.referencing.images import write_png
from simulators.scenes.calibration import PinholeCamera
from tests.referencing.helpers import cellctl, recipe, referencer

CAMERA = PinholeCamera(aim_mm=(32.0, 30.0))
HOLE_MM, HOLE_DIAMETER_MM = np.array([32.0, 30.0]), 6.0
# The tool is beside the camera, turned against it, and its y runs the other way.
ROBOT_AXES = np.array([[np.cos(0.7), np.sin(0.7)], [np.sin(0.7), -np.cos(0.7)]])
TOOL_FROM_AIM_MM = np.array([80.0, -15.0])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("calibration")


@pytest.fixture(scope="module")
def printed(folder):
    """A corner of the target as a printer would draw the SVG, and its mm a pixel."""
    assert cellctl("calibrate", "target", "--out", folder / "target.svg").exit_code == 0
    svg = ElementTree.parse(folder / "target.svg").getroot()
    assert svg.get("width") == svg.get("viewBox").split()[2] + "mm"
    path = svg.find("{*}path")
    cell_mm = float(re.search(r"scale\((.*)\)", path.get("transform"))[1])
    cells = np.full((418, 572), 220, np.uint8)
    for first, row, last in re.findall(r"M(\d+) (\d+)H(\d+)", path.get("d")):
        cells[int(row), int(first) : int(last)] = 30
    return cells[:240, :240].repeat(12, axis=0).repeat(12, axis=1), cell_mm / 12


@pytest.fixture(scope="module")
def pictures(folder, printed):
    poses = [CAMERA, replace(CAMERA, rotation=(-0.2, 0.1, 1.2), aim_mm=(33.0, 31.0))]
    for number, camera in enumerate(poses):
        write_png(folder / f"target{number}.png", camera.photograph(np.random.default_rng(number), *printed))
    return sorted(folder.glob("target?.png"))


@pytest.fixture(scope="module")
def lens_file(folder, pictures):
    result = cellctl(
        "calibrate", "lens", *pictures, "--square-mm", 3, "--serial", "A1", "--out", folder / "lens.json"
    )
    assert result.exit_code == 0, result.output
    assert "mm RMS" in result.output
    return folder / "lens.json"


def hole_picture(aim_mm):
    places_mm = (np.arange(2400, dtype=np.float32) + 0.5) * 0.025
    distance_mm = np.hypot(places_mm - HOLE_MM[0], places_mm[:, None] - HOLE_MM[1]) - HOLE_DIAMETER_MM / 2
    drawing = (np.clip(distance_mm / 0.025 + 0.5, 0, 1) * 130 + 10.5).astype(np.uint8)
    return replace(CAMERA, aim_mm=tuple(aim_mm)).photograph(np.random.default_rng(0), drawing, 0.025)


def robot_offset_mm(aim_mm):
    return ROBOT_AXES @ (aim_mm + TOOL_FROM_AIM_MM - HOLE_MM)


def test_distances_are_right_all_over_the_frame(lens_file):
    points_px = np.random.default_rng(0).uniform((20, 20), (1204, 1004), (200, 2))
    found, true = load_calibration(lens_file).mapping().to_mm(points_px.T).T, CAMERA.to_plane_mm(points_px)

    def distances(points):
        return np.linalg.norm(points - points[:, None], axis=2)

    assert np.abs(distances(points_px) * CAMERA.mm_per_px - distances(true)).max() > 0.5
    assert np.abs(distances(found) - distances(true)).max() < 0.005


def test_the_origin_is_the_centre_with_x_right_and_y_down(lens_file):
    centre, right, below = (
        load_calibration(lens_file)
        .mapping()
        .to_mm(np.array([[611.5, 621.5, 611.5], [511.5, 511.5, 521.5]]))
        .T
    )
    assert np.concatenate([centre, right, below]) == pytest.approx([0, 0, 0.3, 0, 0, 0.3], abs=0.002)


def test_a_hole_in_the_corner_of_the_frame_is_round_again(lens_file):
    image = hole_picture(np.add(HOLE_MM, (15, 6)))
    rows, columns = np.nonzero(image < 60)
    size = (
        load_calibration(lens_file).mapping().measure(measure_near(image, columns.mean(), rows.mean(), 200))
    )
    assert size.diameter_mm == pytest.approx(HOLE_DIAMETER_MM, abs=0.005)
    assert size.tilt_deg == 0


def test_the_station_answers_in_the_tools_frame(folder, lens_file):
    rows = ["file,x_mm,y_mm"]
    for number, move_mm in enumerate([(-9, -6), (9, -6), (9, 6), (-9, 6)]):
        write_png(folder / f"hole{number}.png", hole_picture(HOLE_MM + move_mm))
        rows.append("hole{}.png,{},{}".format(number, *robot_offset_mm(HOLE_MM + move_mm)))
    (folder / "offsets.csv").write_text("\n".join(rows))
    result = cellctl("calibrate", "tool", lens_file, folder / "offsets.csv", "--out", folder / "tool.json")
    assert result.exit_code == 0, result.output

    aim_mm = np.add(HOLE_MM, (4.2, -7.7))
    x_mm, y_mm = -robot_offset_mm(aim_mm)
    station, wanted = (
        referencer(calibration=folder / "tool.json"),
        recipe(search_x_mm=x_mm + 1, search_y_mm=y_mm),
    )
    outcome = station.inspect(hole_picture(aim_mm), wanted, "A1")
    assert (outcome.offset_x_mm, outcome.offset_y_mm) == pytest.approx((x_mm, y_mm), abs=0.005)
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \w{12}", station.versions["calibration"])
    assert "Tool" in cellctl("calibrate", "show", folder / "tool.json").output


@pytest.mark.parametrize(
    ("shape", "serial", "cause"), [((1024, 1224), "B2", "A1"), ((512, 612), "A1", "1224 x 1024")]
)
def test_a_calibration_is_only_for_its_camera_and_image_size(lens_file, shape, serial, cause):
    outcome = referencer(calibration=lens_file).inspect(np.zeros(shape, np.uint8), recipe(), serial)
    assert str(outcome.reason) == "no_calibration"
    assert cause in outcome.detail


def wavy(image):
    rows, columns = np.indices(image.shape, np.float32)
    return cv2.remap(image, columns + 2 * np.sin(rows / 60), rows, cv2.INTER_LINEAR)


def half_covered(image):
    return np.where(np.arange(image.shape[1]) < 520, image, np.uint8(200))


@pytest.mark.parametrize(
    ("spoil", "cause"), [(wavy, "mm RMS"), (half_covered, "spans"), (np.fliplr, "corners")]
)
def test_a_poor_picture_of_the_target_is_refused(tmp_path, pictures, spoil, cause):
    write_png(tmp_path / "poor.png", spoil(cv2.imread(str(pictures[0]), cv2.IMREAD_GRAYSCALE)))
    with pytest.raises(CellctlError, match=rf"poor\.png.*{cause}"):
        calibrate_lens([tmp_path / "poor.png"], 3.0, "A1", 0.02)


def test_a_new_lens_calibration_does_not_replace_one_with_a_tool_frame(tmp_path, lens_file, pictures):
    tool = fit_tool_frame([Shot(number, *move) for number, move in enumerate(SQUARE)], SQUARE, 0.05)
    content = load_calibration(lens_file).model_copy(update={"tool": tool}).model_dump_json()
    (file := tmp_path / "in use.json").write_text(content)
    result = cellctl("calibrate", "lens", *pictures, "--square-mm", 3, "--serial", "A1", "--out", file)
    assert "holds a tool frame" in str(result.exception)
    assert file.read_text() == content


def test_a_hole_of_another_size_is_named_with_its_own(tmp_path, lens_file):
    write_png(tmp_path / "a.png", hole_picture(HOLE_MM))
    with pytest.raises(CellctlError, match=r"no element is near 4\.8 mm wide; it shows 6\.00 mm"):
        calibrate_tool(
            load_calibration(lens_file), [Shot(tmp_path / "a.png", 0, 0)] * 4, Detector(), 4.8, 0.05
        )


SQUARE = np.array([(0.0, 0.0), (8, 0), (8, 8), (0, 8), (4, 4)])


@pytest.mark.parametrize(
    ("moves", "seen", "cause"),
    [
        (SQUARE, SQUARE * 1.03, "1.030 times"),
        (SQUARE * 3, SQUARE * 3.021, "1.007 times"),
        (SQUARE * 3 + np.array([(-0.7, -0.7)] + [(0, 0)] * 4), SQUARE * 3, "worst is 0"),
        (SQUARE, SQUARE + np.array([(0, 0)] * 4 + [(0.5, 0)]), "worst is 4"),
        (SQUARE * (1, 0), SQUARE * (1, 0), "one line"),
    ],
)
def test_a_poor_tool_frame_is_refused(moves, seen, cause):
    with pytest.raises(CellctlError, match=cause):
        fit_tool_frame([Shot(number, *move) for number, move in enumerate(moves)], seen, 0.05)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "format 2 needs a newer"),
        ({"width_px": "wide"}, "width_px"),
        ({"homography": [[0] * 3] * 3}, "damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(tmp_path, lens_file, change, cause):
    (tmp_path / "c.json").write_text(json.dumps(json.loads(lens_file.read_text()) | change))
    with pytest.raises(CellctlError, match=rf"c\.json.*{cause}"):
        load_calibration(tmp_path / "c.json")


@pytest.mark.parametrize(
    "text",
    [
        "file,x_mm,y_mm\na.png,-1.5,2\n",
        "\ufeffCell 4;;\r\n\r\nY (mm);File;X (mm)\r\n2,0;a.png;-1,5\r\n;;\r\n",
        'file\tx_mm\ty_mm\tnote\n"a.png"\t\N{MINUS SIGN}1.5\t2 mm\tfirst',
    ],
)
def test_offsets_are_read_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "o.csv").write_bytes(text.encode())
    assert read_offsets(tmp_path / "o.csv") == [Shot(tmp_path / "a.png", -1.5, 2.0)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,x_mm,y_mm\na.png,1,5,2,0", "line 2 has more cells"),
        ("file,x_mm,y_mm\na.png,1", "line 2 has 2 of 3 cells"),
        ("a.png,1,2", "no header row has a column 'file'"),
    ],
)
def test_doubtful_offsets_are_refused(tmp_path, text, cause):
    (tmp_path / "o.csv").write_text(text)
    with pytest.raises(CellctlError, match=cause):
        read_offsets(tmp_path / "o.csv")
