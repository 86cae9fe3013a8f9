"""What a station file would have made of the pictures and scans on record."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cellctl.cell.master.comparison import compared_with_master
from cellctl.cell.messages import Finding, Request
from cellctl.commissioning.examiners import examiner_for
from cellctl.plc.signals import FIGURES
from cellctl.records.journal import Record, part_serial
from cellctl.records.pictures import PICTURES_FOLDER
from cellctl.settings.element_class import ElementClass
from cellctl.settings.station import StationSettings
from cellctl.verdicts import Reason, Verdict

_OF_THE_PROCESS = {Reason.STROKE_ENVELOPE, Reason.FORCE_DROP, Reason.ZONE_TEMPERATURE, Reason.NO_STROKE}
_FIGURES = [signal.name for signal in FIGURES if signal.name != "manual"]
_RECORDED_DECIMALS = 6
_WHOLE = ("element_class", "defect_count")


class NotReplayable(Exception):
    """Says why, in words that fit after a count of records."""


@dataclass(frozen=True)
class Outcome:
    reason: Reason
    detail: str
    figures: Mapping[str, float]
    versions: Mapping[str, str]

    def as_json(self) -> dict[str, Any]:
        verdict, reason = str(self.reason.verdict), str(self.reason)
        return {"verdict": verdict, "reason": reason, "detail": self.detail, **self.figures}


@dataclass(frozen=True)
class Replayed:
    record: Record
    file: Path
    before: Outcome
    after: Outcome

    @property
    def moves(self) -> dict[str, float]:
        """How far each figure that both have has moved, if at all."""
        before, after = self.before.figures, self.after.figures
        moves = {name: after[name] - before[name] for name in _FIGURES if name in before and name in after}
        return {name: round(move, _RECORDED_DECIMALS) for name, move in moves.items() if move}

    def is_changed(self, beyond_mm: float) -> bool:
        return self.before.reason is not self.after.reason or bool(self.large_moves(beyond_mm))

    def large_moves(self, beyond_mm: float) -> dict[str, float]:
        return {
            name: move
            for name, move in self.moves.items()
            if name in _WHOLE or (name.endswith("_mm") and abs(move) > beyond_mm)
        }

    def as_json(self, beyond_mm: float) -> dict[str, Any]:
        return {
            **{key: self.record[key] for key in ("id", "time", "recipe")},
            "serial": part_serial(self.record),
            "file": str(self.file),
            "changed": self.is_changed(beyond_mm),
            "before": self.before.as_json(),
            "after": self.after.as_json(),
        }


class Replayer:
    def __init__(self, station: StationSettings, state_dir: Path) -> None:
        self._station = station
        self._pictures = state_dir / PICTURES_FOLDER
        self._examiners = {name: examiner_for(each) for name, each in station.inspections.items()}

    def replay(self, record: Record) -> Replayed:
        if "device" not in record:
            raise NotReplayable("were not inspected")
        recipe = self._station.recipe_named(record["recipe"])
        if recipe is None or self._station.inspections[recipe.inspection].kind != record["kind"]:
            raise NotReplayable(f"are of recipe {record['recipe']}, which the station file lacks")
        examiner = self._examiners[recipe.inspection]
        file = self._pictures / record["verdict"] / f"{record['uid']}.{examiner.evidence}"
        if not file.is_file():
            raise NotReplayable("have no picture or scan kept")
        before = _recorded(record)
        finding = examiner.examine(file, recipe, record)
        finding = compared_with_master(finding, Request(**record["request"]), self._station)
        if finding.reason is Reason.OK and before.reason in _OF_THE_PROCESS:
            finding = replace(finding, reason=before.reason, detail=before.detail)
        return Replayed(record, file, before, _found(finding))


def _recorded(record: Record) -> Outcome:
    if operator := record.get("operator"):
        doubt = Reason[operator["doubt"].upper()]
        return Outcome(doubt, "before the operator was asked", {}, record["versions"])
    figures = {name: record[name] for name in _FIGURES if record.get(name) is not None}
    if "element_class" in figures:
        figures["element_class"] = ElementClass(figures["element_class"]).code
    return Outcome(Reason(record["reason_code"]), record["detail"], figures, record["versions"])


def _found(finding: Finding) -> Outcome:
    figures = {
        name: round(value if isinstance(value, int) else float(value), _RECORDED_DECIMALS)
        for name, value in finding.figures.items()
        if math.isfinite(value)
    }
    return Outcome(finding.reason, finding.detail or finding.reason.meaning, figures, finding.versions)


@dataclass
class Tally:
    replayed: int = 0
    identical: int = 0
    changed: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    verdicts: Counter[tuple[Verdict, Verdict]] = field(default_factory=Counter)
    largest_moves: dict[str, float] = field(default_factory=dict)
    new_versions: set[str] = field(default_factory=set)

    def add(self, replayed: Replayed, beyond_mm: float) -> None:
        before, after = replayed.before, replayed.after
        self.replayed += 1
        self.identical += (before.reason, before.figures) == (after.reason, after.figures)
        self.changed += replayed.is_changed(beyond_mm)
        self.verdicts[before.reason.verdict, after.reason.verdict] += 1
        for name, move in replayed.moves.items():
            self.largest_moves[name] = max(move, self.largest_moves.get(name, 0), key=abs)
        self.new_versions |= {
            name for name, now in after.versions.items() if before.versions.get(name) != now
        }

    def lines(self) -> Iterator[str]:
        slight = self.replayed - self.identical - self.changed
        counts = f"{self.identical} identical, {slight} nearly so, {self.changed} changed"
        yield f"Replayed {self.replayed}: {counts}"
        if self.new_versions:
            yield f"  with another {' and '.join(sorted(self.new_versions))} than on record"
        for (before, after), count in sorted(self.verdicts.items()):
            if before is not after:
                warning = "; look at each of these" * (after is Verdict.PASS)
                yield f"  {count} would go from {before} to {after}{warning}"
        for name, move in self.largest_moves.items():
            if name not in _WHOLE:
                yield f"  {name} moves by up to {move:+.6f}"
        for why, count in self.skipped.most_common():
            yield f"  left out: {count} that {why}"
