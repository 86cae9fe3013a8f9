import json
import sqlite3
import threading
from contextlib import closing

import pytest

from cellctl.cell.job import Job
from cellctl.cell.messages import Finding, Request
from cellctl.errors import CellctlError
from cellctl.records.journal import JOURNAL_FILE, Journal
from cellctl.records.outbox import OUTBOX_FILE, Outbox
from cellctl.verdicts import Reason
from tests.export.parts import part_record, stroke_particulars
from tests.handshake.bench import eventually
from tests.uplink.bench import Cell, to_thingworx


@pytest.fixture
def outbox(tmp_path):
    with closing(Outbox(tmp_path, ["a", "b"], telemetry_history=10)) as outbox:
        yield outbox


def record(state_dir, count, **details):
    records = [part_record(number, **details) for number in range(count)]
    with closing(Journal(state_dir)) as journal:
        for made in records:
            journal.append(made)
    return [made["uid"] for made in records]


def drain(outbox, uplink="a"):
    uids = []
    while batches := outbox.backlog(uplink, 4).batches:
        for batch in batches:
            uids += [message.uid for message in batch.messages if message.uid]
            outbox.acknowledge(uplink, batch)
    return uids


def overwrite(file, start, length):
    with file.open("r+b") as stream:
        stream.seek(start)
        stream.write(b"\xff" * length)


def test_each_uplink_has_its_own_place(tmp_path, outbox):
    assert drain(outbox) == []
    first = record(tmp_path, 6)
    assert drain(outbox, "a") == first
    second = record(tmp_path, 3)
    assert [outbox.backlog(name, 1).waiting["results"] for name in "ab"] == [3, 9]
    assert (drain(outbox, "a"), drain(outbox, "b")) == (second, first + second)


@pytest.mark.parametrize("new_count", [2, 5, 9])
def test_a_journal_that_is_set_aside_is_sent_to_its_end_and_the_new_one_from_its_start(
    tmp_path, outbox, new_count
):
    record(tmp_path, 5)
    drain(outbox)
    unsent = record(tmp_path, 6)
    (tmp_path / JOURNAL_FILE).rename(tmp_path / "records-damaged-20270102T060000000000.sqlite")
    new = record(tmp_path, new_count)
    assert drain(outbox) == unsent + new
    later = record(tmp_path, 1)
    assert drain(outbox) == later


def test_a_journal_that_is_past_reading_holds_up_nothing(tmp_path, outbox):
    record(tmp_path, 5)
    drain(outbox)
    overwrite(tmp_path / JOURNAL_FILE, 0, 100)
    with pytest.raises(sqlite3.DatabaseError):
        record(tmp_path, 1)
    new = record(tmp_path, 7)
    assert drain(outbox) == new


def test_damaged_rows_are_counted_and_passed(tmp_path, outbox):
    made = record(tmp_path, 30, particulars=stroke_particulars(1))
    file = tmp_path / JOURNAL_FILE
    overwrite(file, file.read_bytes().index(made[10].encode()) // 4096 * 4096, 4096)
    overwrite(file, file.read_bytes().index(made[20].encode()) - 3, 20)
    sent = drain(outbox)
    assert sent == [uid for uid in made if uid in sent]
    assert sent[-1] == made[-1]
    assert 2 <= outbox.backlog("a", 1).lost["results"] == 30 - len(sent) <= 3


def test_a_damaged_outbox_repeats_and_a_newer_one_is_refused(tmp_path, outbox):
    made = record(tmp_path, 3)
    drain(outbox)
    outbox.close()
    overwrite(tmp_path / OUTBOX_FILE, 0, 100)
    with pytest.raises(sqlite3.DatabaseError):
        drain(outbox)
    assert drain(outbox) == made
    outbox.close()
    with closing(sqlite3.connect(tmp_path / OUTBOX_FILE)) as connection:
        connection.execute("PRAGMA user_version = 99")
    for _ in range(2):
        with pytest.raises(CellctlError, match="newer"):
            drain(outbox)


def test_telemetry_is_bounded_and_each_sample_is_either_sent_or_counted(tmp_path, outbox):
    def add(numbers):
        for number in numbers:
            outbox.add_telemetry(str(number), False, json.dumps(number))

    add(range(6))
    assert drain(outbox, "b") == list("012345")
    (on_its_way,) = outbox.backlog("a", 4).batches
    add(range(6, 25))
    outbox.acknowledge("a", on_its_way)
    outbox.close()
    with closing(sqlite3.connect(tmp_path / OUTBOX_FILE)) as connection:
        assert connection.execute("SELECT count(*) FROM telemetry").fetchone() == (10,)
    assert [outbox.backlog(name, 1).lost["telemetry"] for name in "ab"] == [11, 9]
    assert outbox.backlog("a", 1).waiting["telemetry"] == 10
    assert drain(outbox) == [str(number) for number in range(15, 25)]


async def test_a_result_that_the_plc_never_got_says_so_however_slow_the_disk(
    tmp_path, thingworx, secret, monkeypatch
):
    may_return, may_mark = threading.Event(), threading.Event()
    append, mark = Journal.append, Journal.mark_unpublished
    monkeypatch.setattr(Journal, "append", lambda *given: (append(*given), may_return.wait())[0])
    monkeypatch.setattr(Journal, "mark_unpublished", lambda *given: (may_mark.wait(), mark(*given)))

    def published():
        return [result["published"] for result in thingworx.values("result")]

    async with Cell(tmp_path, {"plant": to_thingworx(thingworx, secret)}).running() as cell:
        await eventually(lambda: cell.states["plant"].connected)
        assert await cell.recorder.commit(Job(Request(1)), part_record(1), Finding(Reason.OK), 0.01) is None
        await eventually(lambda: cell.states["plant"].waiting["results"] == 1)
        may_return.set()
        may_mark.set()
        await eventually(lambda: published() == [False])
        may_mark.clear()
        await cell.make(2, wanted=False)
        await eventually(lambda: published() == [False, False])
        may_mark.set()
        await cell.make(3)
        await eventually(lambda: published() == [False, False, True])


async def test_simulated_results_stay_away_from_a_real_plant(tmp_path, thingworx, secret):
    destinations = {"plant": to_thingworx(thingworx, secret, send_simulated=False)}
    async with Cell(tmp_path, destinations, simulated=True).running() as cell:
        await cell.make(1, simulated=True)
        assert cell.states == {}
    async with Cell(tmp_path, destinations).running() as cell:
        real = await cell.make(2)
        await eventually(lambda: thingworx.history)
    assert thingworx.values("result_uid") == [real]
