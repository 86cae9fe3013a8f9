"""What the stroke adds to a part's verdict and record. No I/O."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from cellctl.cell.tracking.tracker import Pairing
from cellctl.process import zones
from cellctl.process.envelope import Envelope, Lesson, Lessons, is_dense_enough, lesson_from
from cellctl.process.force_drop import find_force_drop
from cellctl.process.strokes import Stroke
from cellctl.settings.process import Action, RecipeProcess
from cellctl.settings.telemetry import Zone
from cellctl.verdicts import Reason


@dataclass(frozen=True)
class Assessment:
    reason: Reason
    """The part's. It differs from the scan's only if that was OK."""
    detail: str = ""
    """Empty unless the process changed the reason."""
    stroke: Mapping[str, Any] | None = None
    no_stroke: str | None = None
    warnings: tuple[str, ...] = ()

    @property
    def particulars(self) -> dict[str, Any]:
        return {"stroke": self.stroke, "no_stroke": self.no_stroke, "warnings": list(self.warnings)}


class _Remark(NamedTuple):
    action: Action
    reason: Reason
    """NO_STROKE for a check that could not be made."""
    text: str


class Assessor:
    def __init__(
        self,
        zone_settings: Mapping[str, Zone],
        lessons: Lessons,
        save_lesson: Callable[[str, str, Lesson], None],
    ) -> None:
        self._zones = zone_settings
        self._lessons = lessons
        self._save_lesson = save_lesson
        self._envelopes: dict[tuple[str, str], Envelope] = {}

    def assess(self, name: str, recipe: RecipeProcess, pairing: Pairing, scan: Reason) -> Assessment:
        stroke = pairing.stroke
        if stroke is None:
            remark = _Remark(
                "fail" if recipe.can_fail else "warn", Reason.NO_STROKE, f"no stroke: {pairing.why_none}"
            )
            remarks = [] if scan is Reason.NO_PART else [remark]
            return Assessment(*_outcome(scan, remarks, recipe), None, pairing.why_none, _texts(remarks))

        record = {**stroke.record, "paired_by": pairing.by}
        remarks = [
            *_check_force_drop(stroke, recipe, record),
            *self._check_envelope(name, stroke, recipe, record),
            *self._check_zones(stroke, recipe),
        ]
        remarks = [remark for remark in remarks if remark.action != "ignore"]
        if scan is Reason.OK and all(remark.reason is Reason.NO_STROKE for remark in remarks):
            self._learn(_key(name, recipe), stroke, recipe)
        return Assessment(*_outcome(scan, remarks, recipe), record, None, _texts(remarks))

    def envelope(self, name: str, recipe: RecipeProcess) -> Envelope | None:
        """None while it is being learnt."""
        key = _key(name, recipe)
        lessons = self._lessons.get(key, [])
        if key not in self._envelopes and len(lessons) >= recipe.envelope.learn_strokes:
            self._envelopes[key] = Envelope(lessons, recipe.envelope)
        return self._envelopes.get(key)

    def forget_margins(self) -> None:
        """Envelopes are built again, from the same lessons."""
        self._envelopes.clear()

    def _check_envelope(
        self, name: str, stroke: Stroke, recipe: RecipeProcess, record: dict[str, Any]
    ) -> Iterator[_Remark]:
        settings, lessons = recipe.envelope, self._lessons.get(_key(name, recipe), [])
        record["envelope"] = {"state": "learning", "learnt_strokes": len(lessons), "excursions": []}
        dense = is_dense_enough(stroke.curve)
        if envelope := self.envelope(name, recipe):
            excursions = envelope.excursions(stroke.curve)
            record["envelope"]["state"] = "left" if excursions else "kept" if dense else "unchecked"
            record["envelope"]["excursions"] = [_as_record(asdict(excursion)) for excursion in excursions]
            yield from (_Remark(settings.action, Reason.STROKE_ENVELOPE, str(found)) for found in excursions)
        if not dense:
            yield _Remark(settings.action, Reason.NO_STROKE, _too_coarse("the envelope", stroke))

    def _check_zones(self, stroke: Stroke, recipe: RecipeProcess) -> Iterator[_Remark]:
        for name, zone in self._zones.items():
            setpoint_c, temperature_c = recipe.setpoints_c.get(name), stroke.zones_c.get(name)
            if not zones.has_limits(zone, setpoint_c):
                continue
            if temperature_c is None:
                yield _Remark(recipe.zones, Reason.NO_STROKE, f"{name} had no good temperature at the stroke")
            elif breach := zones.breach(name, temperature_c, zones.limits_c(zone, setpoint_c)):
                yield _Remark(recipe.zones, Reason.ZONE_TEMPERATURE, breach)

    def _learn(self, key: tuple[str, str], stroke: Stroke, recipe: RecipeProcess) -> None:
        lessons = self._lessons.setdefault(key, [])
        if len(lessons) >= recipe.envelope.learn_strokes or not is_dense_enough(stroke.curve):
            return
        if all(lesson.unix_time != stroke.unix_time for lesson in lessons):
            lessons.append(lesson_from(stroke.curve, stroke.unix_time))
            self._save_lesson(*key, lessons[-1])


def _key(name: str, recipe: RecipeProcess) -> tuple[str, str]:
    """A curve learnt at one temperature says nothing about another."""
    return name, json.dumps([recipe.envelope.revision, recipe.setpoints_c], sort_keys=True)


def _check_force_drop(stroke: Stroke, recipe: RecipeProcess, record: dict[str, Any]) -> Iterator[_Remark]:
    settings = recipe.force_drop
    drop = find_force_drop(stroke.curve, settings)
    record["force_drop"] = _as_record(asdict(drop)) if drop else None
    if drop:
        yield _Remark(settings.action, Reason.FORCE_DROP, str(drop))
    elif stroke.curve.largest_step_mm > settings.within_mm:
        yield _Remark(settings.action, Reason.NO_STROKE, _too_coarse("a loss of force", stroke))


def _outcome(scan: Reason, remarks: list[_Remark], recipe: RecipeProcess) -> tuple[Reason, str]:
    binding = [
        remark
        for remark in remarks
        if remark.action == "fail"
        and (remark.reason is not Reason.NO_STROKE or recipe.unchecked == "invalid")
    ]
    if scan is not Reason.OK or not binding:
        return scan, ""
    decisive = min(binding, key=lambda remark: remark.reason is Reason.NO_STROKE)
    return decisive.reason, decisive.text


def _too_coarse(check: str, stroke: Stroke) -> str:
    return f"{stroke.curve.largest_step_mm:.1f} mm without a sample is too much to check {check}"


def _texts(remarks: list[_Remark]) -> tuple[str, ...]:
    return tuple(remark.text for remark in remarks)


def _as_record(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: round(value, 3) if isinstance(value, float) else value for key, value in fields.items()}
