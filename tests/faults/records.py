"""Records without a station. Run as a module, it records under `strace` for the power-cut test."""

import asyncio
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from cellctl.cell.conditions import Conditions
from cellctl.cell.job import Job
from cellctl.cell.messages import Finding, Request
from cellctl.cell.recorder import Recorder
from cellctl.records.journal import reading, select_records
from cellctl.records.lock import exclusive_use
from cellctl.settings.records import RecordSettings
from cellctl.tasks import running
from cellctl.verdicts import Reason
from tests.handshake.bench import eventually

PICTURE = bytes(range(256)) * 40


def record(**changes):
    passed = {"verdict": "pass", "reason": "ok", "reason_code": 0, "published": True, "simulated": True}
    return {"uid": "1", "time": "2026-01-01T00:00:00.000+00:00", "serial": "", **passed, **changes}


def records_in(state_dir):
    with reading(state_dir) as journal:
        return list(select_records(journal, "ORDER BY id"))


@asynccontextmanager
async def recording(state_dir, **settings):
    conditions = Conditions()
    recorder = Recorder(state_dir, RecordSettings(**{"keep_free_mb": 0, **settings}), conditions)
    with exclusive_use(state_dir):
        async with running([recorder.run()]):
            await eventually(lambda: not conditions.active)
            yield recorder, conditions
        await recorder.close()


async def commit_reject(recorder, number, save=lambda file: file.write_bytes(PICTURE)):
    finding = Finding(Reason.CRACK, evidence={"frame.png": save})
    job = Job(Request(number))
    record_id = await recorder.commit(job, record(uid=f"{number:04}", verdict="fail"), finding, 60)
    job.afterwards.run_now()
    return record_id


async def _record_and_tell(state_dir, count):
    for first in (0, count // 2):  # The stop between the two moves the log into the database.
        async with recording(state_dir) as (recorder, _):
            for number in range(first, first + count // 2):
                assert await commit_reject(recorder, number)
                os.write(1, b"published\n")
            await eventually(lambda: len(list(state_dir.glob("pictures/fail/0*"))) > number)  # noqa: B023


if __name__ == "__main__":
    asyncio.run(_record_and_tell(Path(sys.argv[1]), int(sys.argv[2])))
