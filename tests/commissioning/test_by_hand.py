"""The live study in which a person puts each part in place and presses Enter."""

import asyncio
import io
import os
import re
import sys

import pytest

from cellctl.cli import gauge_sources
from cellctl.cli.simulated.devices import simulate
from cellctl.cli.simulated.parts import specimen
from cellctl.commissioning.studies import live
from cellctl.commissioning.studies.readings import Readings
from cellctl.errors import CellctlError
from cellctl.settings.loading import load_station
from cellctl.tasks import running
from simulators.rig.plan import Scenario
from tests.commissioning.helpers import PATIENT, SMALL_CAMERA, new_station
from tests.handshake.bench import eventually


async def test_each_enter_measures_the_part_that_was_asked_for(tmp_path, monkeypatch):
    file = new_station("referencing", tmp_path, *SMALL_CAMERA, *PATIENT)
    settings = load_station(file)
    recipe = settings.recipe(0)
    keys, terminal = os.openpty()
    screen, stations, shown = io.StringIO(), [], []
    monkeypatch.setattr(sys, "stderr", screen)

    def asked_for():
        return re.findall(r"part (\d+): put it in place and press Enter", screen.getvalue())

    async def person(rig):
        while True:
            await eventually(lambda: len(asked_for()) > len(shown))
            part = asked_for()[-1]
            truth = await rig.present(recipe.inspection, specimen(settings, recipe, int(part)))
            shown.append((part, truth.figures["diameter_mm"]))
            if len(shown) == 4:
                monkeypatch.setattr(stations[0].recorder, "commit", lambda *_, **__: asyncio.sleep(0))
            os.write(keys, b"\n\n")

    def station_on_the_simulated_camera(_settings, folder):
        stations.append(simulation.station(folder))
        return stations[0]

    monkeypatch.setattr(gauge_sources, "Station", station_on_the_simulated_camera)
    subject, readings = gauge_sources.Subject(file, settings, recipe, settings.state_dir), Readings("by hand")
    studies = [(list(live.crossed_turns(2, 1, 2)), readings)]
    with os.fdopen(keys), os.fdopen(terminal) as keyboard:
        monkeypatch.setattr(sys, "stdin", keyboard)
        async with (
            simulate(live.only_the_device(settings, recipe), Scenario(), free_ports=True) as simulation,
            running([person(simulation.rig)]),
        ):
            with pytest.raises(CellctlError, match="could not be recorded"):
                await gauge_sources.from_station(subject, studies, "diameter_mm", simulated=False)

    assert abs(dict(shown)["1"] - dict(shown)["2"]) > 0.04
    expected = [(part, "", pytest.approx(diameter_mm, abs=0.02)) for part, diameter_mm in shown[:3]]
    assert readings.taken == expected
