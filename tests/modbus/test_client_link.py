"""What the client link does to a PLC's memory. The handshake itself is in tests/handshake."""

import asyncio

import pytest
from structlog.testing import capture_logs

from cellctl.cell.job import Step
from cellctl.plc.modbus_client import ModbusClientLink
from cellctl.plc.polling_link import OLDEST_POLL_FOR_RESULT_S
from cellctl.verdicts import Reason
from drivers.modbus.client import ModbusClient
from simulators.modbus_device import ModbusDevice, ModbusFault
from tests.handshake.bench import RunningCell, eventually, station
from tests.handshake.links import modbus_client

READY, RESULT_ID, VERDICT, REASON, DEPTH, FORCE_GOOD = 100, 103, 104, 105, 126, 202


def cell_for(device, plc=None, **options):
    link = {"host": "127.0.0.1", "port": device.port, "poll_interval_ms": 2, "timeout_ms": 10_000, **options}
    settings = station({"owner": "modbus_client", "modbus_client": link, **(plc or {})})
    return RunningCell(settings, lambda cell: ModbusClientLink(settings.plc.modbus_client, cell))


class RecordingPlc(ModbusDevice):
    def __init__(self):
        super().__init__()
        self.memory = self.registers["holding"]
        self.changes = []

    def write(self, address, registers):
        before = self.memory.copy()
        super().write(address, registers)
        if changed := {place for place, old in enumerate(before) if self.memory[place] != old}:
            self.changes.append((changed, self.memory.copy()))


@pytest.fixture
async def plc():
    plc = RecordingPlc()
    await plc.start()
    yield plc
    await plc.close()


async def ask(plc, request_id):
    plc.memory[0] = 0
    await eventually(lambda: plc.memory[READY] == 1 and plc.memory[RESULT_ID] == 0)
    plc.memory[13] = plc.memory[0] = request_id


async def test_result_id_rises_last_and_falls_first_in_a_write_of_its_own(plc):
    plc.memory[RESULT_ID], plc.memory[VERDICT] = 1, 2
    async with cell_for(plc):
        for request_id in (1, 2):
            await ask(plc, request_id)
            await eventually(lambda: plc.memory[RESULT_ID] == plc.memory[0])
        plc.memory[0] = 3
        await eventually(lambda: plc.memory[RESULT_ID] == 3)
    shown = []
    for changed, memory in plc.changes:
        if RESULT_ID in changed:
            assert changed == {RESULT_ID}
            shown.append((memory[RESULT_ID], memory[VERDICT]))
        elif changed & {VERDICT, REASON, DEPTH}:
            assert memory[RESULT_ID] == 0
    assert shown == [(0, 2), (1, 1), (0, 1), (2, 1), (0, 1), (3, 3)]
    assert plc.changes[0][0] == {RESULT_ID}


@pytest.mark.parametrize(
    ("hold_before", "held_s"), [(Step.INSPECTED, 0), (Step.DONE, 2 * OLDEST_POLL_FOR_RESULT_S)]
)
async def test_a_result_is_not_written_to_a_plc_that_withdrew_since_the_last_poll(plc, hold_before, held_s):
    async with cell_for(plc, poll_interval_ms=1000) as running:
        running.inspector.hold_before = hold_before
        await ask(plc, 5)
        await eventually(lambda: plc.memory[102] == 5)
        plc.memory[0] = 0
        await asyncio.sleep(held_s)
        running.inspector.release()
        await eventually(lambda: plc.memory[READY] == 1)
    assert not any(memory[RESULT_ID] for _, memory in plc.changes)


async def test_a_result_that_waited_for_a_slow_write_needs_a_new_poll(plc):
    async with cell_for(plc, poll_interval_ms=1000) as running:
        running.inspector.hold_before = Step.DONE
        await ask(plc, 5)
        await eventually(lambda: plc.memory[102] == 5)
        write = running.link._client.write

        async def slow_write(*arguments):
            running.link._client.write = write
            running.inspector.release()
            await write(*arguments)
            plc.memory[0] = 0
            await asyncio.sleep(2 * OLDEST_POLL_FOR_RESULT_S)

        running.link._client.write = slow_write
        await eventually(lambda: plc.memory[READY] == 1)
    assert not any(memory[RESULT_ID] for _, memory in plc.changes)


async def test_polling_without_a_pause_serves_requests_and_starves_no_heartbeat(plc):
    async with cell_for(plc, poll_interval_ms=0):
        await ask(plc, 5)
        await eventually(lambda: plc.memory[RESULT_ID] == 5)
        assert plc.memory[VERDICT] == 1
        writes = len(plc.changes)
        await eventually(lambda: len(plc.changes) > writes + 1)


async def test_memory_that_is_wiped_under_a_live_connection_is_filled_again(plc):
    async with cell_for(plc) as running:
        running.cell.outputs.update({"press_force_kn": 1.5, "press_force_kn_good": 1})
        await eventually(lambda: plc.memory[READY] and plc.memory[FORCE_GOOD])
        plc.memory[:] = [0] * len(plc.memory)
        await eventually(lambda: plc.memory[READY] and plc.memory[200:203] == [0x3FC0, 0, 1])


async def test_a_pulled_cable_voids_the_request_and_the_link_comes_back(plc):
    async with cell_for(plc, timeout_ms=1000) as running:
        running.inspector.hold_before = Step.DONE
        await ask(plc, 5)
        await eventually(lambda: running.inspector.is_holding)
        plc.fault = ModbusFault.SILENT
        await eventually(lambda: running.cell.cause is Reason.LINK_LOST)
        assert "did not answer" in running.cell.conditions.first.detail
        plc.fault = None
        running.inspector.release()
        await eventually(lambda: plc.memory[RESULT_ID] == 5)
        assert plc.memory[REASON] == Reason.RESTARTED
        await ask(plc, 6)
        await eventually(lambda: (plc.memory[RESULT_ID], plc.memory[VERDICT]) == (6, 1))


@pytest.mark.parametrize("owner", ["modbus_client", "first"])
async def test_an_absent_plc_is_logged_once_and_retried_without_spinning(plc, monkeypatch, owner):
    await plc.close()
    attempts, connect = [], ModbusClient.open

    async def counted(client):
        attempts.append(asyncio.get_running_loop().time())
        await connect(client)

    monkeypatch.setattr(ModbusClient, "open", counted)
    with capture_logs() as logs:
        async with cell_for(plc, {"owner": owner}):
            await eventually(lambda: len(attempts) >= 3)
            assert attempts[2] - attempts[0] > 0.1
            assert ["Connection refused" in entry["detail"] for entry in logs] == [True]
            await plc.start()
            await eventually(lambda: plc.memory[READY] == 1)


async def test_a_block_outside_the_plcs_memory_is_named_and_nothing_is_inspected(plc):
    plc.memory[0] = 5
    async with cell_for(plc, telemetry_address=5000) as running:
        await eventually(lambda: running.cell.conditions.first)
        assert "registers at 5000: exception 2" in running.cell.conditions.first.detail
        assert running.inspector.records == []


async def test_a_clean_stop_answers_the_request_and_marks_telemetry_bad(plc, monkeypatch):
    monkeypatch.setattr("cellctl.plc.polling_link.FAREWELL_S", 30)
    async with cell_for(plc) as running:
        running.cell.outputs.update({"press_force_kn": 1.5, "press_force_kn_good": 1})
        running.inspector.hold_before = Step.DONE
        await ask(plc, 5)
        await eventually(lambda: running.inspector.is_holding)
        await running.stop()
    assert [plc.memory[place] for place in (READY, RESULT_ID, VERDICT, FORCE_GOOD)] == [0, 5, 3, 0]


async def test_a_link_that_is_not_the_owner_only_shows_results(plc):
    plc.memory[0] = 5
    async with cell_for(plc, {"owner": "opcua_server"}) as running:
        running.cell.accept("opcua_server", {"request_id": 0})
        running.cell.accept("opcua_server", {"request_id": 9})
        await eventually(lambda: plc.memory[RESULT_ID] == 9)
        assert [record.request.request_id for record in running.inspector.records] == [9]


@pytest.mark.parametrize(
    "options",
    [
        {"request_area": "input", "request_address": 1000, "result_address": 1000, "telemetry_address": 0},
        {"reals": "int32", "word_order": "low_first", "text_order": "low_first", "connect_per_request": True},
    ],
)
async def test_other_addresses_and_encodings_with_more_telemetry_than_one_write_holds(options):
    tags = [f"zone_{number}_c" for number in range(70)]
    async with modbus_client(tags=tags, **options) as (running, plc):
        telemetry = {tag: 200.5 + number for number, tag in enumerate(tags)} | {
            f"{tag}_good": 1 for tag in tags
        }
        running.cell.outputs.update(telemetry)
        answer = await plc.inspect(stroke_number=70_000, serial="ABC")
        assert answer.values["depth_mm"] == 70_000
        assert running.inspector.inspected[0].serial == "ABC"
        assert await plc.telemetry() == telemetry
