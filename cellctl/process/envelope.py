"""The band that good strokes keep to, and where another stroke leaves it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from cellctl.process.strokes import Curve, Floats
from cellctl.settings.process import EnvelopeSettings

_GRID_POINTS = 200
_COARSEST_STEP_SHARE = 0.1


class Lesson(NamedTuple):
    """What is kept of a good stroke."""

    unix_time: float
    depth_mm: float
    peak_force_kn: float
    force_kn: list[float]
    """Evenly spaced from 0 to its depth."""


Lessons = dict[tuple[str, str], list[Lesson]]
"""By recipe, and the conditions under which they were learnt."""


@dataclass(frozen=True)
class Excursion:
    kind: Literal["above", "below", "peak", "depth"]
    from_mm: float
    to_mm: float
    value: float
    """The worst one: in mm for `depth`, otherwise in kN."""
    limit: float

    def __str__(self) -> str:
        side = "below" if self.value < self.limit else "above"
        if self.kind == "depth":
            return f"the depth of {self.value:.1f} mm is {side} the envelope's {self.limit:.1f} mm"
        if self.kind == "peak":
            return f"the peak force of {self.value:.0f} kN is {side} the envelope's {self.limit:.0f} kN"
        return (
            f"the force was up to {abs(self.value - self.limit):.1f} kN {self.kind} the envelope"
            f" from {self.from_mm:.1f} to {self.to_mm:.1f} mm"
        )


def is_dense_enough(curve: Curve) -> bool:
    return curve.largest_step_mm <= _COARSEST_STEP_SHARE * curve.depth_mm


def lesson_from(curve: Curve, unix_time: float) -> Lesson:
    forward = curve.forward
    grid_mm = np.linspace(0, curve.depth_mm, _GRID_POINTS)
    force_kn = np.interp(grid_mm, forward.position_mm, forward.steady_force_kn)
    return Lesson(unix_time, curve.depth_mm, _steady_peak_kn(curve), force_kn.round(3).tolist())


class Envelope:
    def __init__(self, lessons: Sequence[Lesson], settings: EnvelopeSettings) -> None:
        depths_mm = np.array([lesson.depth_mm for lesson in lessons])
        peaks_kn = np.array([lesson.peak_force_kn for lesson in lessons])
        margin_kn = settings.margin_percent / 100 * abs(float(peaks_kn.mean()))
        self._depth_mm = _band(depths_mm, settings.sigmas, settings.margin_mm)
        self._peak_kn = _band(peaks_kn, settings.sigmas, margin_kn)

        # Near the bottom the force depends on the dwell and not on the position: the peak covers that.
        end_mm = max(depths_mm.min() - settings.margin_mm, depths_mm.min() / 2)
        self.position_mm = np.linspace(0, end_mm, _GRID_POINTS)
        forces_kn = np.array([_force_at(self.position_mm, lesson) for lesson in lessons])
        lower_kn, upper_kn = _band(forces_kn, settings.sigmas, margin_kn)
        shifted_mm = self.position_mm + np.linspace(-1, 1, 21)[:, None] * settings.margin_mm
        self.lower_kn: Floats = np.interp(shifted_mm, self.position_mm, lower_kn).min(axis=0)
        self.upper_kn: Floats = np.interp(shifted_mm, self.position_mm, upper_kn).max(axis=0)

    def excursions(self, curve: Curve) -> list[Excursion]:
        """Only measured samples are judged, so a break in the readings causes no alarm by itself."""
        forward = curve.forward
        end_mm = min(self.position_mm[-1], curve.depth_mm)
        covered = (forward.position_mm >= 0) & (forward.position_mm < end_mm)
        position_mm, force_kn = forward.position_mm[covered], forward.steady_force_kn[covered]
        upper_kn = np.interp(position_mm, self.position_mm, self.upper_kn)
        lower_kn = np.interp(position_mm, self.position_mm, self.lower_kn)
        found = _beyond("above", position_mm, force_kn, upper_kn)
        found += _beyond("below", position_mm, force_kn, lower_kn)
        found.sort(key=lambda excursion: excursion.from_mm)
        if not found:
            peak_at_mm = float(curve.position_mm[curve.steady_force_kn.argmax()])
            found += _outside("peak", peak_at_mm, _steady_peak_kn(curve), self._peak_kn)
        return found + _outside("depth", curve.depth_mm, curve.depth_mm, self._depth_mm)


def _steady_peak_kn(curve: Curve) -> float:
    return float(curve.steady_force_kn.max())


def _force_at(position_mm: Floats, lesson: Lesson) -> Floats:
    return np.interp(position_mm, np.linspace(0, lesson.depth_mm, len(lesson.force_kn)), lesson.force_kn)


def _band(values: Floats, sigmas: float, margin: float) -> tuple[Floats, Floats]:
    mean, reach = values.mean(axis=0), sigmas * values.std(axis=0, ddof=1) + margin
    return mean - reach, mean + reach


def _beyond(
    side: Literal["above", "below"], position_mm: Floats, force_kn: Floats, limit_kn: Floats
) -> list[Excursion]:
    """From the first sample beyond the limit to the last."""
    excess_kn = force_kn - limit_kn if side == "above" else limit_kn - force_kn
    where_mm = position_mm[excess_kn > 0]
    if not len(where_mm):
        return []
    worst = excess_kn.argmax()
    return [
        Excursion(
            side, float(where_mm[0]), float(where_mm[-1]), float(force_kn[worst]), float(limit_kn[worst])
        )
    ]


def _outside(
    kind: Literal["peak", "depth"], at_mm: float, value: float, band: tuple[Floats, Floats]
) -> list[Excursion]:
    limit = float(np.clip(value, *band))
    return [] if limit == value else [Excursion(kind, at_mm, at_mm, value, limit)]
