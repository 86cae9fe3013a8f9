import re
import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cellctl.cli.app import app
from cellctl.errors import CellctlError, UsageError
from cellctl.examples import EXAMPLES

SCHEMA_FILE = "station.schema.json"


class Kind(StrEnum):
    REFERENCING = "referencing"
    FORMING = "forming"


@app.command()
def init(
    kind: Annotated[Kind, typer.Argument(case_sensitive=False, help="What the station does.")],
    file: Annotated[
        Path | None, typer.Argument(metavar="STATION.yaml", help="Where to write. Default: KIND.yaml.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The station's name. Default: the file's.")] = None,
) -> None:
    """Write a commented station file that runs as it is with --simulate. Nothing is overwritten."""
    from cellctl.settings.schema import schema_text

    file = file or Path(f"{kind}.yaml")
    file = file / f"{kind}.yaml" if file.is_dir() else file
    text = _station_text(kind, file, _station_name(name, file, kind))
    needed = {
        file.with_name(each): (EXAMPLES / each).read_bytes() for each in re.findall(r"reference: (\S+)", text)
    }
    if file.exists() or file.is_symlink():
        raise CellctlError(f"{file} is there already; give another name, or move it away")
    for path, content in needed.items():
        if path.exists() and path.read_bytes() != content:
            raise CellctlError(f"{path} is there already, and is not the example's; use another folder")
    file.parent.mkdir(parents=True, exist_ok=True)
    for path, content in {**needed, file.with_name(SCHEMA_FILE): schema_text().encode()}.items():
        if not path.exists():
            _create(path, content)
    _create(file, text.encode())
    quoted = shlex.quote(str(file))
    print(f"Next: cellctl doctor {quoted} --simulate\n      cellctl run {quoted} --simulate")


def _station_name(given: str | None, file: Path, kind: Kind) -> str:
    from pydantic import TypeAdapter, ValidationError

    from cellctl.settings.base import Name

    try:
        return TypeAdapter[str](Name).validate_python(file.stem if given is None else given)
    except ValidationError:
        if given is None:
            return kind
        raise UsageError("--name is a letter, then up to 63 letters, digits, _ and -") from None


def _station_text(kind: Kind, file: Path, name: str) -> str:
    """The example of that kind, made to stand in a folder of its own."""
    text = (EXAMPLES / f"{kind}.yaml").read_text(encoding="utf-8")
    shown = file.name if file.name.isprintable() else "STATION.yaml"
    spelt = f'"{name}"' if name.lower() in ("null", "true", "false") else name
    for old, new in (
        (f"config/{kind}.yaml", shlex.quote(shown)),
        (f"\nname: {kind}\n", f"\nname: {spelt}\n"),
        (f"state/{kind}", f"state/{name}"),
        ("../state ", "state    "),
        ("../state/", "state/"),
    ):
        text = text.replace(old, new)
    return f"# yaml-language-server: $schema={SCHEMA_FILE}\n{text}"


def _create(file: Path, content: bytes) -> None:
    with file.open("xb") as stream:
        stream.write(content)
    print(f"Wrote {file}")
