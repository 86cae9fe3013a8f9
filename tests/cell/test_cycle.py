"""The cycle and its records, around an inspection that the test controls."""

import asyncio
import sqlite3
import threading
import time
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from cellctl.cell import afterwards
from cellctl.cell.acquisition import NoDataError
from cellctl.cell.cell import Cell
from cellctl.cell.conditions import Conditions
from cellctl.cell.cycle import Cycle
from cellctl.cell.job import Step
from cellctl.cell.messages import Finding, Request
from cellctl.cell.recorder import RESULTS_PER_CHECKPOINT, Recorder
from cellctl.records.journal import JOURNAL_FILE, Journal, reading, select_records
from cellctl.records.pictures import pictures_of
from cellctl.reload import _between_jobs
from cellctl.settings.station import StationSettings
from cellctl.tasks import running
from cellctl.verdicts import Reason, Verdict
from tests.handshake.bench import eventually, station_values

LINK = "modbus_server"


class Bench:
    def __init__(self, state_dir):
        values = station_values({LINK: {}}, tags=())
        recipes = {"hole": {"deadline_ms": 60_000}, "hasty": {"number": 2, "deadline_ms": 1200}}
        values["inspections"]["drill"]["recipes"] = recipes
        settings = StationSettings.model_validate(values | {"default_recipe": "hole"})
        self.state_dir = state_dir
        self.outcome = Finding(
            Reason.OK, figures={"element_class": 2, "diameter_mm": 4.8}, versions={"model": "m"}
        )
        self.operator_takes_s = 0
        conditions = Conditions()
        self.recorder = Recorder(state_dir, settings.records, conditions)
        cycle = Cycle(
            settings, {"drill": SimpleNamespace(inspect=self._inspect)}, self.recorder, conditions, True
        )
        self.cell = Cell(settings, cycle.serve, conditions)
        self.signals = self.cell.outputs.values

    async def _inspect(self, job, recipe, timeout_s):
        job.reach(Step.ARMED)
        if self.outcome is None:
            await asyncio.Event().wait()
        if isinstance(self.outcome, Exception):
            raise self.outcome
        job.reach(Step.ACQUIRED)
        if self.operator_takes_s:
            job.extra_s = 60
            await asyncio.sleep(self.operator_takes_s)
        return self.outcome

    def write(self, **values):
        self.cell.accept(LINK, values)

    async def until_ready(self):
        self.write(request_id=0)
        await eventually(lambda: self.signals["ready"])

    async def answer(self, request_id=7, **parameters):
        self.write(**parameters, request_id=request_id)
        await eventually(lambda: self.signals["result_id"] == request_id)
        return Reason(self.signals["reason"])

    def records(self):
        with reading(self.state_dir) as journal:
            return list(select_records(journal, "ORDER BY id"))


@pytest.fixture
async def bench(tmp_path):
    bench = Bench(tmp_path)
    recording = asyncio.create_task(bench.recorder.run())
    await bench.until_ready()
    yield bench
    recording.cancel()
    await bench.recorder.close()


@pytest.fixture
def held_disk(monkeypatch):
    disk = SimpleNamespace(reached=threading.Event(), released=threading.Event())
    append = Journal.append

    def slow_append(journal, record):
        disk.reached.set()
        disk.released.wait()
        return append(journal, record)

    monkeypatch.setattr(Journal, "append", slow_append)
    yield disk
    disk.released.set()


async def test_a_result_is_on_record_at_the_moment_it_is_published(bench):
    on_record = []
    bench.cell.outputs.watch(lambda changes: changes.get("result_id") and on_record.extend(bench.records()))
    assert await bench.answer(serial="W-1") is Reason.OK

    (record,) = on_record
    expected = {"request_id": 7, "verdict": "pass", "serial": "W-1", "recipe": "hole", "element_class": "Cs"}
    assert record.items() >= (expected | {"simulated": True, "published": True}).items()
    assert record["versions"].keys() == {"software", "recipe", "model"}


@pytest.mark.parametrize(
    ("outcome", "recipe", "reason"),
    [
        (None, 2, Reason.DEADLINE),
        (ZeroDivisionError("oops"), 1, Reason.INTERNAL_ERROR),
        (NoDataError(Reason.BAD_ACQUISITION, "half a frame"), 1, Reason.BAD_ACQUISITION),
        (Finding(Reason.OK), 9, Reason.UNKNOWN_RECIPE),
    ],
)
async def test_whatever_goes_wrong_is_answered_invalid_and_recorded(bench, outcome, recipe, reason):
    bench.outcome = outcome
    assert await bench.answer(recipe=recipe) is reason
    assert (bench.signals["verdict"], bench.signals["acquired_id"]) == (Verdict.INVALID, 7)
    assert [record["reason"] for record in bench.records()] == [str(reason)]
    await bench.until_ready()


async def test_a_request_while_not_ready_is_answered_with_the_cause(bench):
    bench.cell.conditions.set("camera", Reason.CAMERA_UNAVAILABLE, "unplugged")
    assert (bench.signals["ready"], bench.signals["not_ready_reason"]) == (0, Reason.CAMERA_UNAVAILABLE)
    assert await bench.answer() is Reason.CAMERA_UNAVAILABLE
    assert bench.records()[0]["detail"] == "camera: unplugged"


async def test_a_withdrawn_request_is_recorded_and_never_published(bench):
    bench.outcome = None
    bench.write(request_id=7)
    await eventually(lambda: bench.signals["armed_id"] == 7)
    await bench.until_ready()
    assert [(r["reason"], r["published"]) for r in bench.records()] == [("withdrawn", False)]


async def test_a_withdrawal_during_the_commit_marks_the_record(bench, held_disk):
    bench.write(request_id=7)
    await eventually(held_disk.reached.is_set)
    bench.write(request_id=0)
    held_disk.released.set()
    await eventually(lambda: [record["published"] for record in bench.records()] == [False])
    assert bench.signals["result_id"] == 0


async def test_a_hung_disk_gives_cannot_record_and_never_the_pass(bench, held_disk):
    assert await bench.answer(recipe=2) is Reason.CANNOT_RECORD
    bench.write(request_id=0)
    assert bench.signals["not_ready_reason"] == Reason.CANNOT_RECORD
    held_disk.released.set()
    await bench.until_ready()
    await eventually(lambda: [record["published"] for record in bench.records()] == [False])


async def test_a_pass_that_a_stalled_process_finds_too_late_is_a_time_out(bench):
    bench.cell.outputs.watch(lambda changes: changes.get("armed_id") and time.sleep(1.25))
    with capture_logs() as logs:
        assert await bench.answer(recipe=2) is Reason.DEADLINE
        await eventually(lambda: logs)
    assert [record["reason"] for record in bench.records()] == ["deadline"]
    assert logs[-1]["late_ms"] > 0


async def test_a_pass_that_a_stalled_process_records_too_late_is_not_published(bench, held_disk):
    answering = asyncio.create_task(bench.answer(recipe=2))
    await eventually(held_disk.reached.is_set)
    held_disk.released.set()
    time.sleep(1.25)  # noqa: ASYNC251
    assert await answering is Reason.CANNOT_RECORD
    await eventually(lambda: [record["published"] for record in bench.records()] == [False])
    await bench.until_ready()


async def test_the_wait_for_an_operator_comes_on_top_of_the_deadline(bench):
    bench.operator_takes_s = 1.25
    assert await bench.answer(recipe=2) is Reason.OK


async def test_a_deleted_journal_is_noticed_and_begun_anew(bench, tmp_path):
    for file in tmp_path.glob(f"{JOURNAL_FILE}*"):
        file.unlink()
    assert await bench.answer() is Reason.CANNOT_RECORD
    await bench.until_ready()
    assert await bench.answer(8) is Reason.OK
    assert [record["request_id"] for record in bench.records()] == [8]


async def test_a_damaged_journal_is_set_aside(tmp_path):
    (tmp_path / JOURNAL_FILE).write_bytes(b"not a database" * 100)
    bench = Bench(tmp_path)
    async with running([bench.recorder.run()]):
        await bench.until_ready()
    await bench.recorder.close()
    (kept,) = tmp_path.glob("records-damaged-*.sqlite")
    assert kept.read_bytes() == b"not a database" * 100


@pytest.mark.parametrize("name", ["results", "results_by_time", "results_by_serial", "sqlite_sequence"])
async def test_damage_behind_a_sound_header_is_found_before_ready_shows(tmp_path, name):
    journal = Journal(tmp_path)
    journal.probe()
    journal.close()
    with reading(tmp_path) as connection:
        (page,) = connection.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", (name,)).fetchone()
    with (tmp_path / JOURNAL_FILE).open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 64)
    bench = Bench(tmp_path)
    async with running([bench.recorder.run()]):
        await bench.until_ready()
        assert await bench.answer(serial="W-1") is Reason.OK
    await bench.recorder.close()
    assert [record["id"] for record in bench.records()] == [1]
    assert len(list(tmp_path.glob("records-damaged-*.sqlite"))) == 1


async def test_a_newer_journal_is_refused_by_name(tmp_path):
    with sqlite3.connect(tmp_path / JOURNAL_FILE) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(Exception, match="record format 99 is newer"):
        await Bench(tmp_path).recorder.run()


async def test_pictures_of_every_reject_and_a_sample_of_passes_are_kept(bench, tmp_path):
    evidence = {"frame.png": lambda file: file.write_bytes(b"pixels")}
    for reason in (Reason.OK, Reason.OK, Reason.WRONG_CLASS, Reason.OK, Reason.NO_ELEMENT):
        bench.outcome = Finding(reason, evidence=evidence)
        await bench.answer()
        await bench.until_ready()
    await bench.recorder.close()
    kept = [len(pictures_of(tmp_path, record["verdict"], record["uid"])) for record in bench.records()]
    assert kept == [1, 0, 1, 0, 1]
    bench.recorder.close = lambda: asyncio.sleep(0)


@pytest.mark.parametrize("next_step", ["clear", "other request"])
async def test_follow_ups_wait_for_the_hand_over_but_no_request_overtakes_them(bench, monkeypatch, next_step):
    monkeypatch.setattr(afterwards, "HANDOVER_S", 60)
    told = []
    bench.recorder.watch(lambda record, _: 1 / 0)
    bench.recorder.watch(lambda record, _: told.append((record["request_id"], bench.signals["result_id"])))
    assert await bench.answer(7) is Reason.OK
    bench.write(request_id=7)
    assert told == []
    bench.write(request_id=0 if next_step == "clear" else 8)
    assert told == [(7, 7)]


async def test_a_method_call_does_not_overtake_follow_ups_and_closing_waits_for_them(bench):
    told = []
    bench.recorder.watch(lambda record, _: told.append(record["job_id"]))
    await bench.cell.start_job(LINK, Request(job_id="first")).published.wait()
    second = bench.cell.start_job(LINK, Request(job_id="second"))
    assert told == ["first"]
    await second.published.wait()
    await bench.cell.close()
    assert told == ["first", "second"]


async def test_a_reload_comes_after_the_follow_ups_without_waiting_for_their_time(bench, monkeypatch):
    monkeypatch.setattr(afterwards, "HANDOVER_S", 3600)
    told = []
    bench.recorder.watch(lambda record, _: told.append(record["request_id"]))
    bench.write(request_id=7)
    await asyncio.wait_for(_between_jobs(bench.cell), 30)
    assert told == [7]


async def test_the_journals_log_stops_growing(bench):
    sizes = []
    for _ in range(4):
        for _ in range(RESULTS_PER_CHECKPOINT):
            await bench.answer()
            await bench.until_ready()
        sizes.append((bench.state_dir / f"{JOURNAL_FILE}-wal").stat().st_size)
    assert sizes[-1] < 1.3 * sizes[0]
    assert len(bench.records()) == 4 * RESULTS_PER_CHECKPOINT
