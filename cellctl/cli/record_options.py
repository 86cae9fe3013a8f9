"""Options that choose among a station's records."""

import re
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Annotated

import typer

from cellctl.errors import UsageError

_MOST_ROWS = 2**63 - 1
_MOMENT = "2027-01-31, 2027-01-31T06:00 (local time, unless it ends in Z or +01:00), or 30m, 8h, 7d ago"


class VerdictChoice(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INVALID = "invalid"


Serials = Annotated[list[str] | None, typer.Option(help="Only this part. May be repeated.")]
Verdicts = Annotated[
    list[VerdictChoice] | None, typer.Option(case_sensitive=False, help="Only this verdict. May be repeated.")
]
Since = Annotated[str | None, typer.Option(metavar="TIME", help=f"From this time on: {_MOMENT}.")]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Before this time.")]
Last = Annotated[
    int | None, typer.Option(min=1, max=_MOST_ROWS, metavar="N", help="Only the newest N of those chosen.")
]


def parse_moment(option: str, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        if ago := re.fullmatch(r"(\d+)([mhd])", text):
            return datetime.now(UTC) - timedelta(minutes=int(ago[1]) * {"m": 1, "h": 60, "d": 1440}[ago[2]])
        return datetime.fromisoformat(text).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError(f"{option}: {text!r} is not a time; write {_MOMENT}") from None
