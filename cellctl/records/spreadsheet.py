"""Records as CSV."""

import csv
import json
import sqlite3
from collections.abc import Sequence
from typing import Any, TextIO

from cellctl.plc.signals import FIGURES
from cellctl.records.attachments import Attachments
from cellctl.records.journal import value_at
from cellctl.records.selection import rows_of
from cellctl.settings.station import StationSettings
from cellctl.tables import never_a_formula

_STROKE = (
    *("number", "serial", "time", "paired_by", "peak_force_kn", "peak_at_mm", "depth_mm", "speed_mm_s"),
    *("duration_s", "work_j", "envelope.state"),
)
_NOT_PLAIN = (str, bool, list)
_MOST_ARGUMENTS = 100


def _record_columns(station: StationSettings) -> list[str]:
    """Each is a path in the record."""
    zones = station.telemetry.zones if station.telemetry else {}
    return [
        *("time", "station", "request_id", "job_id", "serial", "recipe", "verdict", "reason", "detail"),
        *(signal.name for signal in FIGURES),
        *(f"stroke.{name}" for name in _STROKE),
        *(f"stroke.zones_c.{zone}" for zone in zones),
        *(
            "no_stroke",
            "warnings",
            "master.name",
            "master.good",
            "operator.name",
            "timings_ms.total",
            "simulated",
        ),
        *(f"versions.{name}" for name in ("software", "recipe", "model", "calibration", "reference")),
        "uid",
    ]


def write_csv(
    station: StationSettings,
    journal: sqlite3.Connection,
    ids: Sequence[int],
    attached: Attachments,
    stream: TextIO,
) -> None:
    columns = _record_columns(station)
    of_gauges = [f"{name}.values.{value}" for name, gauge in station.gauges.items() for value in gauge.values]
    writer = csv.writer(stream)
    writer.writerow(["id", *columns, "published", *(f"gauges.{path}" for path in of_gauges)])
    selected = f"id, serial, time, published, {_extractions(columns)}"
    for record_id, serial, time, published, *arrays in rows_of(journal, ids, selected):
        values = [record_id]
        for text in arrays:
            values += json.loads(text)[1:]
        values.append(bool(published))
        if of_gauges:
            gauges = attached.of(serial, time)
            values += [value_at(gauges, path) for path in of_gauges]
        writer.writerow([_cell(value) if type(value) in _NOT_PLAIN else value for value in values])


def _extractions(columns: list[str]) -> str:
    """SQL for JSON arrays of the columns. Each begins with a filler, since a lone path gives no array."""
    groups = (columns[at : at + _MOST_ARGUMENTS] for at in range(0, len(columns), _MOST_ARGUMENTS))
    paths = (", ".join(f"'$.{column}'" for column in ("none", *group)) for group in groups)
    return ", ".join(f"json_extract(record, {group})" for group in paths)


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return never_a_formula("; ".join(value) if isinstance(value, list) else value)
