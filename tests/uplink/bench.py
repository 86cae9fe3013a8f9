"""A real recorder and uplinks, and the servers that they talk to."""

import asyncio
import getpass
import json
import os
import shutil
import subprocess
from contextlib import asynccontextmanager, suppress

from cellctl.cell.conditions import Conditions
from cellctl.cell.job import Job
from cellctl.cell.messages import Finding, Request
from cellctl.cell.recorder import Recorder
from cellctl.settings.records import RecordSettings
from cellctl.settings.uplinks import UplinkSettings
from cellctl.tasks import running
from cellctl.uplink.uplinks import Uplinks
from cellctl.verdicts import Reason
from simulators.thingworx import ThingWorxStandIn
from tests.export.parts import part_record
from tests.handshake.bench import PATIENCE_S, eventually
from tests.station.daemon import free_port

SECRET = "a-secret-of-the-test"
RESULT_PROPERTIES = {"result": "JSON", "gauge_reading": "JSON"} | dict.fromkeys(
    ("result_uid", "result_serial", "result_verdict", "result_reason"), "STRING"
)


async def hurried_sleep(seconds):
    await asyncio.sleep(min(seconds, 0.02))


class Cell:
    def __init__(self, state_dir, destinations, sleep=hurried_sleep, simulated=False, **settings):
        self.recorder = Recorder(state_dir, RecordSettings(), Conditions())
        settings = UplinkSettings(destinations=destinations, **settings)
        self.uplinks = Uplinks(settings, "bench", state_dir, simulated, sleep)
        self.recorder.watch(self.uplinks.recorded)
        self.states = self.uplinks.states

    @asynccontextmanager
    async def running(self):
        try:
            async with running([self.uplinks.run()]):
                yield self
        finally:
            await self.recorder.close()

    async def make(self, number, wanted=True, **details):
        record = part_record(number, **details)
        job = Job(Request(number))
        job.abandoned = not wanted
        assert await self.recorder.commit(job, record, Finding(Reason.OK), PATIENCE_S)
        return record["uid"]


def stand_in(tls=None, **properties):
    return ThingWorxStandIn("Cell1", SECRET, RESULT_PROPERTIES | properties, tls)


def to_thingworx(server, secret, **settings):
    url = f"http://127.0.0.1:{server.port}"
    return {"kind": "thingworx", "url": url, "thing": "Cell1", "app_key": secret} | settings


def once_each(uids):
    return list(dict.fromkeys(uids))


class Mosquitto:
    """Its `port` is open to all. What `second_listener` configures is on `second_port`."""

    def __init__(self, folder):
        self.folder, self.port, self.second_port = folder, free_port(), free_port()
        self.process = self._subscriber = None
        self.destination = {"kind": "mqtt", "host": "127.0.0.1", "port": self.port}

    async def start(self, *second_listener):
        lines = [f"user {getpass.getuser()}", "per_listener_settings true", "max_queued_messages 0"]
        lines += ["persistence true", f"persistence_location {self.folder}/", "log_dest none"]
        lines += [f"listener {self.port} 127.0.0.1", "allow_anonymous true"]
        if second_listener:
            lines += [f"listener {self.second_port} 127.0.0.1", *second_listener]
        (self.folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        self.process = await asyncio.create_subprocess_exec(program, "-c", self.folder / "mosquitto.conf")
        # A lasting session, so that the broker keeps everything for the subscriber from here on.
        async with asyncio.timeout(PATIENCE_S):
            while not self._subscriber and await (await self._subscribe("-E")).wait():  # noqa: ASYNC110
                await asyncio.sleep(0.02)
        self._subscriber = self._subscriber or await self._subscribe()

    async def stop(self):
        self.process.terminate()
        await self.process.wait()

    async def close(self):
        for process in filter(None, (self._subscriber, self.process)):
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    def received(self, subtopic, key):
        lines = [line.split(" ", 2) for line in (self.folder / "received").read_text().split("\n")[:-1]]
        assert all(qos == "1" for qos, _, _ in lines)
        return [json.loads(text)[key] for _, topic, text in lines if topic.split("/")[2:] == [subtopic]]

    async def until_status(self, state):
        await eventually(lambda: self.received("status", "state")[-1:] == [state])

    async def _subscribe(self, *options):
        address = ("-h", "127.0.0.1", "-p", str(self.port), "-t", "cellctl/#", "-q", "1", "-c", "-i", "plant")
        with (self.folder / "received").open("a") as output:
            return await asyncio.create_subprocess_exec(
                "mosquitto_sub",
                *address,
                "-F",
                "%q %t %p",
                *options,
                stdout=output,
                stderr=subprocess.DEVNULL,
            )
