"""Pictures under pressure, backups, and a journal that is meddled with."""

import asyncio
import shutil
import sqlite3
import threading
from collections import namedtuple

import pytest
from structlog.testing import capture_logs

from cellctl.cell.recorder import MAX_WAITING_PICTURES
from cellctl.errors import CellctlError, UsageError
from cellctl.records.backup import back_up
from cellctl.records.journal import JOURNAL_FILE, Journal
from cellctl.records.pictures import PictureStore
from cellctl.settings.records import RecordSettings
from cellctl.verdicts import Reason
from tests.faults.records import PICTURE, commit_reject, record, recording, records_in
from tests.handshake.bench import eventually
from tests.station.daemon import cellctl, example_copy

ONE_MB = {"frame.png": lambda file: file.write_bytes(bytes(1_000_000))}


def pictures(state_dir):
    return sorted(file.name.partition(".")[0] for file in state_dir.glob("pictures/*/*"))


async def test_the_cell_waits_for_a_slow_disk_and_loses_no_reject(tmp_path):
    disk = threading.Event()

    def save_slowly(file):
        disk.wait()
        file.write_bytes(PICTURE)

    async with recording(tmp_path) as (recorder, conditions):
        for number in range(MAX_WAITING_PICTURES):
            assert not conditions.active
            await commit_reject(recorder, number, save_slowly)
        await eventually(lambda: conditions.first)
        assert conditions.first.reason is Reason.BUSY
        disk.set()
        await eventually(lambda: not conditions.active)
    assert (len(pictures(tmp_path)), recorder.pictures_lost) == (MAX_WAITING_PICTURES, 0)


@pytest.mark.parametrize(("old", "new"), [("fail", "invalid"), ("invalid", "fail")])
def test_neither_kind_of_reject_ousts_the_other_and_deleting_one_is_logged(tmp_path, old, new):
    store = PictureStore(tmp_path, RecordSettings(pictures_budget_mb=4, keep_free_mb=0))
    with capture_logs() as logs:
        for uid, verdict in enumerate([old] * 4 + [new] * 5):
            store.save(verdict, str(uid), ONE_MB)
    assert pictures(tmp_path) == ["2", "3", "7", "8"]
    assert [entry["so_far"] for entry in logs] == [1, 2, 4]


def test_half_a_picture_from_before_a_crash_is_cleared_away(tmp_path):
    (tmp_path / "pictures/fail").mkdir(parents=True)
    for name in (".7.unfinished.frame.png", ".4f2a.unfinished"):
        (tmp_path / "pictures/fail" / name).write_bytes(b"half")
    PictureStore(tmp_path, RecordSettings(keep_free_mb=0)).save("pass", "8", ONE_MB)
    assert pictures(tmp_path) == ["8"]


async def test_pictures_give_way_when_results_find_no_room(tmp_path, monkeypatch):
    append, usage = Journal._commit, namedtuple("usage", "free")

    def commit_if_there_is_room(*arguments):
        if pictures(tmp_path):
            raise sqlite3.OperationalError("database or disk is full")
        return append(*arguments)

    async with recording(tmp_path, keep_free_mb=1) as (recorder, conditions):
        await commit_reject(recorder, 1)
        await eventually(lambda: pictures(tmp_path) == ["0001"])
        monkeypatch.setattr(Journal, "_commit", commit_if_there_is_room)
        monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage(free=0))
        await commit_reject(recorder, 2)
        await eventually(lambda: not conditions.active and not pictures(tmp_path))


def test_an_unpublished_mark_that_the_disk_refused_is_made_up_for(tmp_path):
    journal = Journal(tmp_path)
    record_id = journal.append(record())
    journal._connection.execute("PRAGMA query_only = ON")
    with pytest.raises(sqlite3.Error):
        journal.mark_unpublished(record_id)
    journal.probe()
    journal.close()
    assert [each["published"] for each in records_in(tmp_path)] == [False]


@pytest.mark.parametrize("name", [JOURNAL_FILE, f"{JOURNAL_FILE}-wal"])
def test_a_file_replaced_under_the_journal_is_noticed(tmp_path, name):
    journal = Journal(tmp_path)
    journal.append(record())
    shutil.copy(tmp_path / name, tmp_path / "copy").replace(tmp_path / name)
    with pytest.raises(OSError, match="replaced while in use"):
        journal.append(record())


async def test_a_backup_taken_amid_results_is_a_state_folder_that_works(tmp_path):
    station, live, copy = example_copy("referencing", tmp_path), tmp_path / "live", tmp_path / "new" / "copy"
    async with recording(live) as (recorder, _):
        (live / "pki").mkdir()
        (live / "pki" / "key.pem").write_text("key")
        number = await commit_reject(recorder, 0)
        await eventually(lambda: pictures(live) == ["0000"])
        backing_up = asyncio.create_task(
            asyncio.to_thread(cellctl, "backup", station, copy, "--state-dir", live)
        )
        while not backing_up.done():
            number = await commit_reject(recorder, number)
            await asyncio.sleep(0.02)
    run, saved = backing_up.result(), records_in(copy)
    assert run.returncode == 0, run.stderr
    assert f"{len(saved)} results" in run.stdout
    assert saved == records_in(live)[: max(len(saved), 1)]
    assert {file.read_bytes() for file in copy.glob("pictures/fail/*")} == {PICTURE}
    assert {file.name for file in copy.iterdir()} == {JOURNAL_FILE, "pictures", "pki"}
    assert copy.stat().st_mode & 0o077 == 0

    restored = Journal(copy)
    assert restored.append(record()) == len(saved) + 1
    restored.close()
    back_up(live, tmp_path / "bare", with_pictures=False)
    assert (records_in(tmp_path / "bare"), pictures(tmp_path / "bare")) == (records_in(live), [])


@pytest.mark.parametrize("state_dir", ["pictures/line1", "state/pictures"])
def test_a_backup_without_pictures_is_whole_wherever_the_state_folder_lies(tmp_path, state_dir):
    live, copy = tmp_path / state_dir, tmp_path / "copy"
    for name in ("pki/key.pem", "pictures/fail/0000.frame.png"):
        (live / name).parent.mkdir(parents=True)
        (live / name).touch()
    journal = Journal(live)
    journal.append(record())
    journal.close()
    assert back_up(live, copy, with_pictures=False).results == 1
    assert {file.name for file in copy.rglob("*") if file.is_file()} == {JOURNAL_FILE, "key.pem"}


def test_a_backup_overwrites_nothing_and_passes_off_no_damage(tmp_path):
    live = tmp_path / "live"
    with pytest.raises(CellctlError, match="no records here"):
        back_up(live, tmp_path / "copy")
    live.mkdir()
    journal = Journal(live)
    journal.append(record())
    journal.close()
    for target, cause in ((tmp_path, "exists already"), (live / "copy", "inside the state folder")):
        with pytest.raises(UsageError, match=cause):
            back_up(live, target)
    with (live / JOURNAL_FILE).open("r+b") as file:
        file.seek(4096)
        file.write(b"\xff" * 64)
    with pytest.raises(CellctlError, match=JOURNAL_FILE):
        back_up(live, tmp_path / "copy")
    assert list(tmp_path.iterdir()) == [live]
