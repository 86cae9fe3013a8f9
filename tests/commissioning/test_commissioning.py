"""The steps of docs/commissioning.md, on simulators."""

import asyncio
import shlex
import shutil

import numpy as np
import pytest

from cellctl.cli.simulated.cell import simulated_cell
from cellctl.commissioning.examiners import examiner_for
from cellctl.commissioning.studies import live
from cellctl.commissioning.studies.readings import Readings
from cellctl.errors import CellctlError
from cellctl.records.journal import reading, select_records
from cellctl.referencing.images import write_png
from cellctl.settings.loading import load_station
from cellctl.verdicts import Reason
from simulators.rig.plan import Scenario
from tests.commissioning.helpers import (
    PATIENT,
    SMALL_CAMERA,
    VIKY,
    edit,
    json_lines,
    new_station,
    run,
    written,
)
from tests.handshake.bench import eventually, station_values
from tests.station.daemon import cellctl

KEEP_ALL = "keep_one_pass_in: 1"


def follow(printed, station=""):
    for line in printed.splitlines():
        result = run(*shlex.split(line.replace("STATION.yaml", str(station)))[1:])
        assert result.exit_code == 0, result.output
    return result


async def cycles(cell, count, **parameters):
    """Each one's picture is waited for, since a busy station keeps fewer of those that passed."""
    pictures, results = cell.station.state_dir / "pictures", []
    for _ in range(count):
        before = set(pictures.glob("*/2*"))
        results.append(await cell.cycle(**parameters))
        await eventually(lambda before=before: set(pictures.glob("*/2*")) - before)
    return results


async def test_from_init_to_an_approved_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = new_station("referencing", tmp_path, *SMALL_CAMERA, *PATIENT)
    calibrating = run("samples", file, "practice").stdout.replace("SIM0001", "40012345")
    follow("\n".join(calibrating.splitlines()[:2]))
    edit(file, ("mm_per_px: 0.04", "calibration: calibration.json"))
    assert "opened 40012345" in (await asyncio.to_thread(run, "doctor", file, "--simulate")).stdout

    options = "--type1 live --readings 25 --rr live --parts 5 --operators 2 --simulate --out report.html"
    (study,) = await asyncio.to_thread(json_lines, "gauge", file, *options.split())
    assert (study["decision"], study["simulated"], study["tolerance"]) == ("approved", True, 0.6)
    assert study["type1"]["mean"] == pytest.approx(4.8, abs=0.01)
    (again,) = json_lines("gauge", file, "--rr", "report.rr.csv", "--out", "again.html")
    assert (again["rr"], again["simulated"]) == (study["rr"], True)
    assert "simulated devices" in (tmp_path / "again.html").read_text()

    settings = load_station(file)
    async with simulated_cell(settings, tmp_path / "state", Scenario(mishaps=False)) as cell:
        readings = Readings("the station")
        measure = live.from_daemon(tmp_path / "state", settings.recipe(0))
        results = [await cell.cycle() for _ in range(5)]
        passed = [(answer.values, truth.figures) for answer, truth in results if answer.verdict == "pass"]
        for values, figures in passed:
            assert {name: values[name] for name in figures} == pytest.approx(figures, abs=0.06)
        await live.take_readings(measure, [live.Turn(0)] * 2, "diameter_mm", readings)
        assert readings.of_one_part() == pytest.approx([values["diameter_mm"] for values, _ in passed[:2]])


def test_a_study_from_pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = new_station("referencing", tmp_path, *SMALL_CAMERA)
    command = run("samples", file, "s", "--gauge").stdout
    assert "diameter_mm: APPROVED, on simulated devices" in follow(command, file).stdout
    shutil.copy("s/master/01.png", "s/master/26.png")
    (tmp_path / "s/master/27.png").write_text("no picture")
    with pytest.raises(CellctlError, match=r"(?s)26.png: a copy of .*27.png.*take these 2 again"):
        follow(command, file)


async def test_replay_of_frames(tmp_path):
    master = "masters: {ring: {values: {diameter_mm: {nominal: 4.75, tolerance: 0.02}}}}\n"
    keep_all = ("keep_one_pass_in: 20", KEEP_ALL)
    file = new_station("referencing", tmp_path, *SMALL_CAMERA, *PATIENT, keep_all, more=master)
    settings = load_station(file)
    async with simulated_cell(settings, settings.state_dir, Scenario()) as cell:
        await cycles(cell, 6)
        await cycles(cell, 1, expected_diameter_mm=6.0)
        ((answer, _),) = await cycles(cell, 1, master_check=1)
        assert (answer.verdict, answer.values["diameter_mm"]) == ("pass", pytest.approx(4.75, abs=0.02))
        await cell.cycle(recipe=99)

    output = run("replay", file).stdout
    assert "Replayed 8: 8 identical, 0 nearly so, 0 changed\n  left out: 1 that were not inspected" in output
    passed = [line["id"] for line in json_lines("replay", file, "--verdict", "pass")]

    changed = shutil.copy(file, tmp_path / "changed.yaml")
    edit(changed, ("mm_per_px: 0.04", "mm_per_px: 0.048"))
    lines = [line for line in json_lines("replay", changed) if line["id"] in passed]
    assert [line["after"]["reason"] for line in lines] == ["wrong_diameter"] * (len(lines) - 1) + [
        "master_differs"
    ]
    for line in lines:
        assert line["after"]["diameter_mm"] == pytest.approx(1.2 * line["before"]["diameter_mm"], abs=1e-4)
    assert f"{len(lines) - 1} would go from pass to fail" in run("replay", changed).stdout

    next(settings.state_dir.glob("pictures/pass/2*")).write_text("damaged")
    result = run("replay", file)
    assert (result.exit_code, "Replayed 7: 7 identical" in result.stdout) == (1, True)


def test_a_dark_16_bit_frame_is_replayed_as_dark(tmp_path):
    settings = load_station(new_station("referencing", tmp_path))
    recipe = settings.recipe(0)
    write_png(tmp_path / "frame.png", np.random.default_rng(0).integers(500, 1000, (480, 640), np.uint16))
    examiner = examiner_for(settings.inspections[recipe.inspection])
    assert examiner.examine(tmp_path / "frame.png", recipe, {"device": "1"}).reason is Reason.FRAME_DARK


async def test_replay_of_scans_and_a_master_without_a_stroke(tmp_path):
    more = f"records: {{{KEEP_ALL}}}\nmasters: {{cracked: {{verdict: fail}}}}\n"
    patient = ("deadline_ms: 3000", "measurements: [{id: 3, min: 1, max: 3}]\n        deadline_ms: 60000")
    file = new_station("forming", tmp_path, patient, more=more)
    settings = load_station(file)
    scenario = Scenario(mishaps=False, line_speed=10, pitch_mm=0.2)
    async with simulated_cell(settings, settings.state_dir, scenario) as cell:
        for master in (0, 1, 0):
            await cycles(cell, 1, master_check=master)
        assert cell.station.master.last_good
    with reading(settings.state_dir) as journal:
        first, master, second = select_records(journal, "ORDER BY id")
    assert (master["reason"], master["serial"], "stroke" in master) == ("crack", "", False)
    assert second["stroke"]["number"] == first["stroke"]["number"] + 1

    assert "Replayed 3: 3 identical" in run("replay", file).stdout
    edit(file, ("min: 1, max: 3", "min: 2.5, max: 3"))
    reasons = [line["after"]["reason"] for line in json_lines("replay", file)]
    assert reasons == ["sensor_measurement", "crack", "sensor_measurement"]
    assert repr(first["serial"] or first["stroke"]["serial"]) in run("replay", file).stdout


def test_a_study_by_hand_on_a_camera_that_sees_no_hole(tmp_path):
    values = station_values({"modbus_server": {}}, tags=())
    camera = {"producer": VIKY, "serial": "1", "reject_frozen_frames": False, "timeout_ms": 30_000}
    values["inspections"]["drill"] |= {"camera": camera, "recipes": {"hole": {"search_x_mm": 5000}}}
    file = written(tmp_path / "a.yaml", values)
    result = cellctl("gauge", file, "--rr", "live", input="\n" * 9, cwd=tmp_path)
    assert (result.returncode, result.stderr.count("press Enter")) == (1, 3)
    assert "gave no reading in 3 attempts" in result.stderr
    assert list(tmp_path.iterdir()) == [file]
