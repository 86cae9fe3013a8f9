"""Slow changes in what the devices see: an ageing lamp, a lens out of focus, a dirty window. No I/O."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import TYPE_CHECKING, Literal

from cellctl.cell.alarms.memory import Baseline
from cellctl.records.journal import Record
from cellctl.settings.alarms import AlarmSettings

if TYPE_CHECKING:
    from cellctl.referencing.images import Image

Quantity = Literal["brightness", "focus", "valid_points"]

_SAMPLES_ACROSS = 64
_CLEARS_BELOW = 0.8
"""Of the limit, so that a level near it does not switch the alarm on and off."""


def levels(record: Record, pixels: "Image | None") -> Iterator[tuple[Quantity, float]]:
    if pixels is not None:
        sample = pixels[
            :: max(1, len(pixels) // _SAMPLES_ACROSS), :: max(1, pixels.shape[1] // _SAMPLES_ACROSS)
        ]
        yield "brightness", float(sample.mean()) / (1 if pixels.itemsize == 1 else 257)
    if blurs := [e["blur_px"] for e in record.get("elements", ()) if e.get("blur_px") is not None]:
        yield "focus", min(blurs)
    if (share := record.get("valid_share")) is not None:
        yield "valid_points", 100 * share


@dataclass(frozen=True)
class Drift:
    learnt: float
    recent: float


class Trend:
    """One quantity of one recipe."""

    def __init__(
        self, quantity: Quantity, settings: AlarmSettings, set_up: str, baseline: Baseline | None
    ) -> None:
        self.quantity = quantity
        self.set_up = set_up
        self.baseline = baseline if baseline and baseline.set_up == set_up else None
        self.drift: Drift | None = None
        self._settings = settings
        self._lessons: list[float] = []
        self._recent: deque[float] = deque(maxlen=settings.recent_parts)

    def add(self, level: float, passed: bool) -> None:
        if self.baseline is None:
            if passed:
                self._learn(level)
            return
        self._recent.append(level)
        if len(self._recent) == self._recent.maxlen:
            drift = Drift(self.baseline.level, median(self._recent))
            self.drift = drift if self._share_of_limit(drift) > (_CLEARS_BELOW if self.drift else 1) else None

    def learn_again(self) -> None:
        self.baseline = self.drift = None
        self._lessons.clear()
        self._recent.clear()

    def _learn(self, level: float) -> None:
        self._lessons.append(level)
        if len(self._lessons) >= self._settings.learn_parts:
            self.baseline = Baseline(level=median(self._lessons), set_up=self.set_up)

    def _share_of_limit(self, drift: Drift) -> float:
        settings, rise = self._settings, drift.recent - drift.learnt
        change, limit = {
            "brightness": (100 * abs(rise) / max(drift.learnt, 1), settings.brightness_percent),
            "focus": (rise, settings.blur_px),
            "valid_points": (-rise, settings.valid_points_percent),
        }[self.quantity]
        return change / limit if limit else 0.0
