"""The record of one job, as it is stored and exported."""

import math
import secrets
import time
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import datetime
from enum import Enum
from typing import Any

from cellctl.cell.job import Job, Step
from cellctl.cell.messages import Finding
from cellctl.records.journal import Record
from cellctl.settings.element_class import ElementClass

_PLAIN = frozenset({type(None), str, int, bool})


def make_record(job: Job, finding: Finding, finished: datetime, context: Mapping[str, Any]) -> Record:
    """`context` has the station, inspection, recipe, versions and whether devices are simulated."""
    request = job.request
    figures: dict[str, Any] = dict(finding.figures)
    if code := figures.get("element_class"):
        figures["element_class"] = ElementClass.from_code(code)
    record: Record = _as_json(
        {
            "uid": f"{finished:%Y%m%dT%H%M%S}-{finished.microsecond:06d}-{secrets.token_hex(3)}",
            "time": finished.isoformat(timespec="milliseconds"),
            "request_id": request.request_id,
            "job_id": request.job_id,
            "serial": request.serial,
            "verdict": finding.reason.verdict,
            "reason": finding.reason,
            "reason_code": int(finding.reason),
            "detail": finding.detail,
            **figures,
            **finding.particulars,
            **context,
            "versions": {**context["versions"], **finding.versions},
            "request": request,
            "timings_ms": _timings_ms(job),
            "published": not job.abandoned,
        }
    )
    return record


def _timings_ms(job: Job) -> dict[str, float]:
    now = time.monotonic()
    timings_s = {"total": now - job.started}
    if acquired := job.reached.get(Step.ACQUIRED):
        timings_s |= {"acquire": acquired - job.started, "inspect": now - acquired}
    return {stage: round(seconds * 1000, 2) for stage, seconds in timings_s.items()}


def _as_json(value: Any) -> Any:
    """The commonest types come first: a result waits for this."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, float):
        return round(float(value), 6) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {str(key): item if type(item) in _PLAIN else _as_json(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_as_json(item) for item in value]
    if isinstance(value, (str, Enum)):
        return str(value)
    if isinstance(value, Mapping):
        return _as_json(dict(value))
    if is_dataclass(value):
        return _as_json({field.name: getattr(value, field.name) for field in fields(value)})
    return _as_json(value.tolist()) if hasattr(value, "tolist") else [_as_json(item) for item in value]
