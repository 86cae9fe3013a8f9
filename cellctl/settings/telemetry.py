"""The `telemetry` section: sources, press, conveyor and zones."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import Field, model_validator

from cellctl.settings.base import Name, Section, require_order
from cellctl.settings.hints import did_you_mean
from cellctl.settings.telemetry_press import IndexedConveyor, PressSettings, RunningConveyor
from cellctl.settings.telemetry_sources import Source, Tag, TagName

Celsius = Annotated[float, Field(ge=-100, le=1300)]

_UNITS = {"force": ("kN",), "position": ("mm",), "temperature": ("°C", "C", "degC")}


class SetPoint(Section):
    tag: TagName
    """The tag with the controller's set-point in °C."""
    min_c: Celsius
    """No recipe may ask for less."""
    max_c: Celsius
    """No recipe may ask for more."""
    read_back_c: float = Field(default=0.5, gt=0, le=10)
    """How closely the controller's value must match the recipe's."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        require_order(self, "min_c", "max_c")
        return self


class Zone(Section):
    temperature: TagName
    """The tag with the zone's temperature in °C."""
    min_c: Celsius | None = None
    """A limit under every recipe."""
    max_c: Celsius | None = None
    """A limit under every recipe."""
    tolerance_c: float = Field(default=10.0, gt=0, le=500)
    """How far the zone may be from the recipe's set-point."""
    hysteresis_c: float = Field(default=1.0, ge=0, le=100)
    """A zone that left its limits must come back inside by this much."""
    setpoint: SetPoint | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        require_order(self, "min_c", "max_c")
        return self


class TelemetrySettings(Section):
    sources: dict[Name, Source] = Field(min_length=1, max_length=64)
    """The devices to read, by name."""
    press: PressSettings | None = None
    """Which tags make a stroke. Without it no part gets a force curve."""
    conveyor: Annotated[IndexedConveyor | RunningConveyor, Field(discriminator="kind")] | None = None
    """Pairs a part by its order when the PLC gives neither serial nor stroke number."""
    zones: dict[Name, Zone] = Field(default_factory=dict)
    """The tool's heated zones, by name."""
    write_setpoints: bool = False
    """Whether a recipe's set-points are written to the controller. Otherwise they are only compared."""
    publish_ms: int = Field(default=50, ge=5, le=10_000)
    """How often changed values go to the PLC. A change of quality goes at once."""

    @property
    def tags(self) -> dict[str, Tag]:
        return {name: tag for source in self.sources.values() for name, tag in source.tags.items()}

    @property
    def published(self) -> list[tuple[str, str]]:
        """Name and unit of each tag that the PLC gets, in the file's order."""
        return [(name, tag.unit) for name, tag in self.tags.items() if tag.publish and tag.type != "text"]

    def source_of(self, tag: str) -> str:
        return next(name for name, source in self.sources.items() if tag in source.tags)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        problems = [*self._name_problems(), *self._press_problems(), *self._zone_problems()]
        if problems:
            raise ValueError("; ".join(problems))
        return self

    def _name_problems(self) -> Iterator[str]:
        uses = Counter(name for source in self.sources.values() for name in source.tags)
        yield from (f"two sources have a tag {name}" for name, count in uses.items() if count > 1)
        for name in uses:
            if f"{name}_good" in uses:
                yield f"{name}_good is the name of {name}'s quality flag"

    def _press_problems(self) -> Iterator[str]:
        press = self.press
        if press is None:
            if self.conveyor:
                yield "a `conveyor` needs a `press`"
            return
        problems = [p for key, name in press.tags.items() for p in self._use_problems("press", key, name)]
        if problems:
            yield from problems
            return
        source = self.sources[self.source_of(press.force)]
        names = press.tags.values()
        if any(name not in source.tags for name in names) or len(set(map(source.rate_of, names))) > 1:
            yield "the press's tags must share one source and one rate, so that they are read together"
        elif source.rate_of(press.force) * press.shortest_stroke_s < 2:
            yield f"the press's tags need a `rate_hz` of at least {2 / press.shortest_stroke_s:g}"
        if press.buffer:
            for key in ("points", "force", "position"):
                source.require_own(f"press.buffer.{key}", getattr(press.buffer, key))
        if isinstance(self.conveyor, IndexedConveyor) and (
            self.conveyor.strokes_behind >= press.remembered_strokes
        ):
            yield "press.remembered_strokes must be more than conveyor.strokes_behind"

    def _zone_problems(self) -> Iterator[str]:
        setpoints = Counter(zone.setpoint.tag for zone in self.zones.values() if zone.setpoint)
        yield from (f"two zones share the set-point {name}" for name, count in setpoints.items() if count > 1)
        for name in sorted(setpoints.keys() & {zone.temperature for zone in self.zones.values()}):
            yield f"{name} is a temperature, so it cannot be a set-point too"
        for name, zone in self.zones.items():
            yield from self._use_problems(f"zones.{name}", "temperature", zone.temperature)
            if zone.setpoint is None:
                continue
            yield from self._use_problems(f"zones.{name}", "setpoint", zone.setpoint.tag)
            if (tag := self.tags.get(zone.setpoint.tag)) and self.write_setpoints and tag.area == "input":
                yield f"zones.{name}.setpoint: an input register cannot be written"

    def _use_problems(self, section: str, key: str, name: str) -> Iterator[str]:
        tag = self.tags.get(name)
        if tag is None:
            yield f"{section}.{key}: no source has a tag {name}{did_you_mean(name, self.tags)}"
        elif tag.type == "text" and key != "serial":
            yield f"{section}.{key}: {name} must be a number"
        elif tag.unit and tag.unit not in _UNITS.get(key, (tag.unit,)):
            yield f"{section}.{key}: {name} is in {tag.unit}; use `scale` to bring it to {_UNITS[key][0]}"
