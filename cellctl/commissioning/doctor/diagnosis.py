from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    NOTE = "note"
    SKIPPED = "skipped"
    PROBLEM = "problem"


@dataclass(frozen=True)
class Diagnosis:
    status: Status
    found: str
    advice: str = ""
    """What to change."""


def fine(found: str) -> Diagnosis:
    return Diagnosis(Status.OK, found)


def note(found: str, advice: str = "") -> Diagnosis:
    return Diagnosis(Status.NOTE, found, advice)


def problem(found: object, advice: str) -> Diagnosis:
    return Diagnosis(Status.PROBLEM, str(found), advice)
