"""The press, and the conveyor that takes its parts to the sensor."""

from typing import Literal, Self

from pydantic import Field, model_validator

from cellctl.settings.base import Section, require_order
from cellctl.settings.telemetry_sources import Place, TagName

MAX_CURVE_POINTS = 20_000


class CurveBuffer(Section):
    """The press must fill it and change its stroke counter in the same scan, once the stroke is over."""

    points: Place
    """How many entries of the two arrays are valid."""
    force: Place
    """The first entry of the force array, scaled to kN."""
    position: Place
    """The first entry of the position array, scaled to mm."""
    capacity: int = Field(ge=10, le=MAX_CURVE_POINTS)
    """The arrays' length."""
    period_ms: float = Field(gt=0, le=1000)
    """The time between two entries."""

    @model_validator(mode="after")
    def _holds_numbers(self) -> Self:
        if "text" in (self.points.type, self.force.type, self.position.type):
            raise ValueError("a curve buffer holds numbers, not `text`")
        self.force.require_room(self.capacity)
        self.position.require_room(self.capacity)
        return self


class PressSettings(Section):
    force: TagName
    """The tag with the force in kN."""
    position: TagName
    """The tag with the ram's position in mm."""
    start_mm: float = 0.0
    """A stroke lasts while the ram is past this position. Depth is counted from here."""
    forms_towards: Literal["higher", "lower"] = "higher"
    """Whether the position rises or falls while the press forms."""
    hysteresis_mm: float = Field(default=0.5, gt=0, le=100)
    """A movement that gets less far past `start_mm` is noise, not a stroke."""
    shortest_stroke_s: float = Field(default=0.5, gt=0, le=600)
    """No stroke, and no pause between two, is shorter. So a shorter break in the readings hides neither."""
    counter: TagName | None = None
    """The tag with the press's stroke counter."""
    counter_counts: Literal["started", "finished"] = "started"
    """`started`: it has moved by the time the ram is back. `finished`: it may move later than that."""
    serial: TagName | None = None
    """The tag with the serial of the blank in the tool; with a `buffer`, of the part whose curve it holds."""
    buffer: CurveBuffer | None = None
    """The press's own record of its last stroke, read instead of cutting the stream."""
    remembered_strokes: int = Field(default=100, ge=2, le=2000)
    """A part can be paired with this many of the latest strokes."""

    @model_validator(mode="after")
    def _buffer_has_a_counter(self) -> Self:
        if self.buffer and not self.counter:
            raise ValueError("a `buffer` needs the `counter` that says when it is new")
        return self

    @property
    def tags(self) -> dict[str, str]:
        """By key."""
        keys = ("force", "position", "counter", "serial")
        return {key: name for key in keys if (name := getattr(self, key))}


class IndexedConveyor(Section):
    """Moves every part on by one place after each stroke."""

    kind: Literal["indexed"]
    strokes_behind: int = Field(default=0, ge=0, le=1000)
    """The strokes that follow a part's own before it is scanned."""
    move_s: float = Field(ge=0, le=3600)
    """This long after a stroke's end, the part that was under the sensor has left it."""


class RunningConveyor(Section):
    """Carries the parts in their order, whatever the press does."""

    kind: Literal["running"]
    earliest_s: float = Field(ge=0, le=86_400)
    """No part is scanned sooner after its stroke's end."""
    latest_s: float = Field(gt=0, le=86_400)
    """Nor later."""
    dwell_s: float | None = Field(default=None, gt=0, le=86_400)
    """No part stays longer under the sensor, so scans further apart are of different parts."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        require_order(self, "earliest_s", "latest_s")
        return self
