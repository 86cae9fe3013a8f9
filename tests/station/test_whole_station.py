"""Real drivers, inspections and links against the simulators."""

import math

import pytest

from cellctl.cli.simulated.cell import simulated_cell
from cellctl.records.journal import reading, select_records
from cellctl.records.pictures import pictures_of
from cellctl.settings.loading import load_station
from cellctl.verdicts import Reason
from simulators.camera.faults import CameraFault
from simulators.gocator.faults import GocatorFault
from simulators.line.line import LineFault
from simulators.rig.devices import LINE
from simulators.rig.plan import Scenario
from tests.handshake.bench import eventually
from tests.station.daemon import example_copy


async def test_referencing(tmp_path):
    settings = load_station(
        example_copy("referencing", tmp_path, [("deadline_ms: 2000", "deadline_ms: 60000")])
    )
    async with simulated_cell(settings, tmp_path, Scenario(seed=3, mishaps=False)) as cell:
        answer, truth = await cell.cycle()
        assert (answer.verdict, answer.values["element_class"]) == ("pass", 1)
        assert {name: answer.values[name] for name in truth.figures} == pytest.approx(truth.figures, abs=0.01)

        for parameters, reason in [
            ({"expected_diameter_mm": 6.0}, Reason.WRONG_DIAMETER),
            ({"expected_class": 7}, Reason.WRONG_CLASS),
            ({"search_x_mm": 500.0}, Reason.NO_ELEMENT),
            ({"expected_class": 9}, Reason.BAD_PARAMETER),
            ({"search_radius_mm": -1.0}, Reason.BAD_PARAMETER),
            ({"search_y_mm": math.nan}, Reason.BAD_PARAMETER),
        ]:
            answer, _ = await cell.cycle(**parameters)
            assert Reason(answer.reason) is reason

        await cell.rig.tell(cell.inspection, "inject", CameraFault.UNPLUGGED)
        await cell.plc.until(lambda seen: seen["not_ready_reason"] == Reason.CAMERA_UNAVAILABLE)
        await cell.rig.tell(cell.inspection, "restore")
        answer, _ = await cell.cycle()
        assert answer.verdict == "pass"


async def test_forming(tmp_path):
    settings = load_station(example_copy("forming", tmp_path, [("deadline_ms: 3000", "deadline_ms: 60000")]))
    scenario = Scenario(mishaps=False, line_speed=8, pitch_mm=0.16)
    async with simulated_cell(settings, tmp_path, scenario, "opcua_server") as cell:
        good, truth = await cell.cycle()
        assert good.verdict == "pass"
        telemetry = await cell.plc.telemetry()
        assert (telemetry["press_force_kn_good"], telemetry["zone_1_temperature_c_good"]) == (1, 1)
        assert telemetry["zone_1_temperature_c"] == pytest.approx(200, abs=10)

        await cell.rig.tell(LINE, "inject", LineFault.SHORT_STROKE)
        reasons = [Reason((await cell.cycle())[0].reason) for _ in range(2)]
        assert Reason.INCOMPLETE in reasons

        await cell.rig.tell(cell.inspection, "inject", GocatorFault.REBOOT)
        await cell.plc.until(lambda seen: seen["not_ready_reason"] == Reason.GOCATOR_UNAVAILABLE)
        assert (await cell.cycle())[0].verdict == "pass"

        with reading(tmp_path) as journal:
            first, *others = select_records(journal, "ORDER BY id")
        assert first["serial"] == truth.request["serial"]
        assert 0 < first["stroke"]["peak_force_kn"] <= 1200
        (reject,) = (record for record in others if record["verdict"] == "fail")
        await eventually(lambda: len(pictures_of(tmp_path, "fail", reject["uid"])) == 2)
