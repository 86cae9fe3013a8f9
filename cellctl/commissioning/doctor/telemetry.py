"""One reading of every telemetry tag. No set-point is written."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

from cellctl.commissioning.doctor.diagnosis import Diagnosis, fine, problem
from cellctl.process.monitor import ProcessMonitor
from cellctl.process.samples import Fault, Samples
from cellctl.settings.telemetry import TelemetrySettings
from cellctl.tasks import running

_POLL_S = 0.02
_ADVICE = {
    Fault.REFUSED: "Check its `address` and `area`, or its `node`",
    Fault.BROKEN_SENSOR: "Check the sensor and its wiring, and the tag's `type`",
    Fault.OUT_OF_RANGE: "Check `word_order`, `type` and `scale`",
}


async def check_source(
    name: str, telemetry: TelemetrySettings, station: str, state_dir: Path
) -> AsyncIterator[Diagnosis]:
    tags = telemetry.sources[name].tags
    zones = {key: zone for key, zone in telemetry.zones.items() if zone.temperature in tags}
    alone = {
        "sources": {name: telemetry.sources[name]},
        "zones": zones,
        "press": None,
        "write_setpoints": False,
    }
    monitor = ProcessMonitor(telemetry.model_copy(update=alone), state_dir, lambda _: None, station)
    before_any_attempt = monitor.sources[name]
    readings: dict[str, float | str | Fault] = {}

    def take(samples: Samples) -> None:
        faults = {tag: fault for tag, fault in samples.faults.items() if fault is not Fault.SILENT}
        readings.update({**samples.numbers, **samples.texts, **faults})

    monitor.subscribe(take)
    async with running([monitor.run()]):
        while readings.keys() < tags.keys():
            if not readings and (outage := monitor.sources[name]) != before_any_attempt:
                break
            await asyncio.sleep(_POLL_S)
    if not readings:
        yield problem(outage, "Check its address and the cable; lower `rate_hz` if it answers slowly")
        return
    good = []
    for tag, value in readings.items():
        if isinstance(value, Fault):
            yield problem(f"{tag} {value.words}", _ADVICE[value])
        else:
            good.append(f"{tag} = {value!r}" if isinstance(value, str) else f"{tag} = {round(value, 3):.12g}")
    if good:
        yield fine(", ".join(good))
