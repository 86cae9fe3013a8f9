"""The folder in which an unfinished run keeps its state."""

import contextlib
import hashlib
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from cellctl.atomic import write_atomically
from cellctl.errors import UsageError
from cellctl.training.detector.examples import Example
from cellctl.training.detector.plan import Plan


@contextlib.contextmanager
def checkpoint_folder(model: Path, plan: Plan, photographs: Sequence[Example]) -> Iterator[Path]:
    """Beside the model. It is removed when the run ends well, and only the same run may take it up again."""
    folder = model.with_suffix(".checkpoint")
    identity, identity_file = _identity(plan, photographs), folder / "run.sha256"
    if folder.is_dir() and any(folder.iterdir()):
        if not identity_file.is_file() or identity_file.read_bytes() != identity:
            raise UsageError(
                f"{folder}: left by a run with other images, labels or options, or by another version. "
                "Repeat that command to resume it, or delete the folder to start anew."
            )
        print(f"Resuming from {folder}", file=sys.stderr)
    else:
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(identity_file, identity)
    yield folder
    shutil.rmtree(folder)


def _identity(plan: Plan, photographs: Sequence[Example]) -> bytes:
    digest = hashlib.sha256(repr(replace(plan, start=None)).encode())
    digest.update(plan.start.read_bytes() if plan.start else b"")
    for example in photographs:
        digest.update(example.image.tobytes() + example.marks.tobytes())
    return digest.hexdigest().encode()
