import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from cellctl.cli.app import app
from cellctl.cli.files import carrying_on
from cellctl.cli.options import JsonLines, StateDir, StationFile
from cellctl.cli.record_options import Last, Serials, Since, Until, Verdicts, parse_moment
from cellctl.errors import CellctlError, UsageError

if TYPE_CHECKING:
    from cellctl.commissioning.replay import Replayed


@app.command()
def replay(
    station_file: StationFile,
    state_dir: StateDir = None,
    json_lines: JsonLines = False,
    beyond_mm: Annotated[
        float, typer.Option(min=0, help="A length that moves by more than this counts as changed.")
    ] = 0.01,
    serial: Serials = None,
    verdict: Verdicts = None,
    since: Since = None,
    until: Until = None,
    last: Last = None,
) -> None:
    """Run the recorded pictures and scans through a changed station file, and list what would change."""
    from cellctl.commissioning.replay import NotReplayable, Replayer, Tally
    from cellctl.records.journal import RECORD_JSON, reading
    from cellctl.records.selection import Selection, rows_of
    from cellctl.settings.loading import load_station

    if not beyond_mm >= 0:
        raise UsageError("--beyond-mm must be a number")
    selection = Selection(
        serial or (), verdict or (), (), parse_moment("--since", since), parse_moment("--until", until), last
    )
    station = load_station(station_file)
    state_dir = state_dir or station.state_dir
    tally = Tally()
    with carrying_on() as report_bad_file, reading(state_dir) as journal:
        replayer = Replayer(station, state_dir)
        for (text,) in rows_of(journal, selection.record_ids(journal), RECORD_JSON):
            try:
                replayed = replayer.replay(json.loads(text))
            except NotReplayable as why:
                tally.skipped[str(why)] += 1
            except CellctlError as error:
                report_bad_file(error)
                tally.skipped["have a file which cannot be read"] += 1
            else:
                tally.add(replayed, beyond_mm)
                if json_lines:
                    print(json.dumps(replayed.as_json(beyond_mm)))
                elif replayed.is_changed(beyond_mm):
                    print(_in_words(replayed, beyond_mm))
        print("\n".join(tally.lines()), file=sys.stderr if json_lines else sys.stdout)
        if not tally.replayed:
            raise CellctlError("no record that fits this choice could be replayed")


def _in_words(replayed: "Replayed", beyond_mm: float) -> str:
    from cellctl.records.journal import part_serial

    record, before, after = replayed.record, replayed.before, replayed.after
    changes = [
        f"{name} {before.figures[name]:g} -> {after.figures[name]:g}"
        for name in replayed.large_moves(beyond_mm)
    ]
    if before.reason is not after.reason:
        was, now = (f"{each.reason.verdict} ({each.reason})" for each in (before, after))
        changes.insert(0, f"{was} -> {now}: {after.detail}")
    serial = f" {text!r}" if (text := part_serial(record)) else ""
    return f"record {record['id']}{serial}, {record['time']}: {'; '.join(changes)}\n  {replayed.file}"
