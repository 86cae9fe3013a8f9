"""Building blocks of the station file."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo

NAME_PATTERN = r"^[A-Za-z][A-Za-z0-9_-]{0,63}$"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def _beside_station_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    try:
        return (folder / path.expanduser()).resolve()
    except RuntimeError as error:  # An unknown ~user, or a loop of links.
        raise ValueError(f"`{path}` leads nowhere: {error}") from None


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"there is no file {path}; relative paths start at the station file's folder")
    return path


StationPath = Annotated[Path, AfterValidator(_beside_station_file)]
ExistingFile = Annotated[StationPath, AfterValidator(_existing)]
Port = Annotated[int, Field(ge=1, le=65535)]
Name = Annotated[str, Field(pattern=NAME_PATTERN)]


class Recipe(Section):
    number: int = Field(default=1, ge=1, le=65535)
    """What the PLC writes to `recipe` to choose this one."""
    deadline_ms: int = Field(default=2000, ge=10, le=600_000)
    """A request with no result after this long is answered `invalid`."""


def require_order(section: Section, lower: str, upper: str) -> None:
    low, high = getattr(section, lower), getattr(section, upper)
    if low is not None and high is not None and low >= high:
        raise ValueError(f"`{lower}` ({low:g}) must be less than `{upper}` ({high:g})")
