"""The real daemon, in a process that can be made to suffer what a PC does to it.

Each line on standard input is an order, as a JSON list; each is confirmed by a line on standard output.
"""

import datetime
import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

from cellctl.cell.job import Step
from cellctl.cli.daemon import hangups, serve
from cellctl.cli.exiting import orderly_exit
from cellctl.cli.lifetime import run_until_stopped
from cellctl.logs import configure_logs
from cellctl.records.journal import Journal
from cellctl.reload import Reloader
from cellctl.settings.loading import load_station
from cellctl.station import Station
from simulators.camera.producer import SimulatedProducer
from tests.faults.host import Steps


class Saboteur:
    def __init__(self):
        self._fatal_step = None
        self._flowing = {"inference": threading.Event(), "disk": threading.Event()}
        self._clock_offset_s = 0.0
        self.release()

    def die_at(self, step):
        self._fatal_step = step

    def stick(self, what):
        self._flowing[what].clear()

    def release(self):
        for flowing in self._flowing.values():
            flowing.set()

    def set_clock(self, offset_s):
        self._clock_offset_s = offset_s

    def obey(self):
        # Not sys.stdin, whose lock this thread would hold while the interpreter shuts down.
        with open(0, "rb", buffering=0, closefd=False) as orders:
            for line in orders:
                order, *arguments = json.loads(line)
                getattr(self, order)(*arguments)
                os.write(1, b"done\n")
        os._exit(1)

    def attach(self, station):
        station.cell.watch_jobs(self._job_started)
        station.cell.outputs.watch(self._outputs_changed)
        self._wrap_inference(*station.inspectors.values())
        self._wrap_journal()
        self._wrap_clocks()

    def _reached(self, step):
        if step == self._fatal_step:
            os.kill(os.getpid(), signal.SIGKILL)

    def _job_started(self, job):
        self._reached(Steps.LATCHED)
        steps = {Step.ARMED: Steps.ARMED, Step.ACQUIRED: Steps.ACQUIRED, Step.DONE: Steps.PUBLISHED}
        job.watch(lambda step: self._reached(steps[step]) if step in steps else None)

    def _outputs_changed(self, changes):
        if changes.get("result_id") == 0:
            self._reached(Steps.ACKNOWLEDGED)

    def _wrap_inference(self, inspector):
        """In the class, so that it outlasts a reload."""
        if hasattr(inspector, "referencer"):
            kind, name = type(inspector.referencer), "inspect"
        else:
            kind, name = type(inspector.judge), "judge"
        infer = getattr(kind, name)

        def stickable(*arguments):
            self._flowing["inference"].wait()
            return infer(*arguments)

        setattr(kind, name, stickable)

    def _wrap_journal(self):
        append = Journal.append

        def stickable_append(journal, record):
            self._reached(Steps.INSPECTED)
            self._flowing["disk"].wait()
            record_id = append(journal, record)
            self._reached(Steps.RECORDED)
            return record_id

        Journal.append = stickable_append

    def _wrap_clocks(self):
        """`time.time` for everyone, and `datetime.now` for our own modules."""
        real_time, real = time.time, datetime.datetime
        time.time = lambda: real_time() + self._clock_offset_s

        class StandIn(type):
            def __instancecheck__(cls, value):
                return isinstance(value, real)

        class Shifted(real, metaclass=StandIn):
            @classmethod
            def now(cls, tz=None):
                return real.fromtimestamp(time.time(), tz)

        for name, module in list(sys.modules.items()):
            if name.startswith(("cellctl.", "drivers.")) and getattr(module, "datetime", None) is real:
                module.datetime = Shifted


async def main(file, state_dir, camera_address):
    reload_wanted = hangups()
    settings = load_station(file)
    station = Station(
        settings, state_dir, dict.fromkeys(settings.inspections, SimulatedProducer(camera_address))
    )
    saboteur = Saboteur()
    saboteur.attach(station)
    threading.Thread(target=saboteur.obey, daemon=True).start()
    await serve(station, Reloader(station, file, settings), reload_wanted)


if __name__ == "__main__":
    with orderly_exit():
        configure_logs()
        run_until_stopped(main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]))
