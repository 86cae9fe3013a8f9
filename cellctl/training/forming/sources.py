"""The examples that each way of training learns from."""

import contextlib
import io
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cellctl.atomic import write_atomically
from cellctl.errors import CellctlError, UsageError
from cellctl.forming.comparing.comparator import Comparator
from cellctl.forming.errors import Unjudgeable
from cellctl.forming.reference import Reference
from cellctl.forming.scan_files.reading import SCAN_SUFFIXES, read_scan
from cellctl.forming.scan_files.units import ImageScale, Unit
from cellctl.training.forming import generated, ls_dyna
from cellctl.training.forming.examples import GOOD, UNKNOWN_DEFECT, Example, labelled_example
from cellctl.training.progress import Progress
from simulators.scenes.parts.nominal import Nominal

_FIRST_TRAINING_SEED = 10_000
_FIRST_EVALUATION_SEED = 2_000_000


@dataclass(frozen=True)
class SortedFolder:
    """A folder with `good` and `defective` in it, which hold scans and LS-DYNA runs of one part."""

    path: Path
    unit: Unit | None = None
    scale: ImageScale | None = None

    def __post_init__(self) -> None:
        if not any(self._folders()):
            raise UsageError(f"{self.path}: holds neither a {GOOD}/ nor a {UNKNOWN_DEFECT}/ folder")

    def scans(self) -> list[tuple[Path, bool]]:
        """Each with whether it is defective. What lies beside a d3plot belongs to that run."""
        run_folders = {run.parent for run, _ in self.runs()} - {folder for folder, _ in self._folders()}
        return [
            (file, defective)
            for folder, defective in self._folders()
            for file in sorted(folder.rglob("[!.]*"))
            if file.suffix.lower() in SCAN_SUFFIXES and file.parent not in run_folders
        ]

    def runs(self) -> list[tuple[Path, bool]]:
        return [
            (run, defective) for folder, defective in self._folders() for run in ls_dyna.find_runs(folder)
        ]

    def _folders(self) -> Iterator[tuple[Path, bool]]:
        for folder in sorted(self.path.iterdir()) if self.path.is_dir() else ():
            if folder.is_dir() and folder.name.lower() in (GOOD, UNKNOWN_DEFECT):
                yield folder, folder.name.lower() != GOOD


def scan_examples(folder: SortedFolder, reference: Reference) -> Iterator[Example]:
    """A scan that cannot be read or compared is reported and left out."""
    comparator, scans = Comparator(reference), folder.scans()
    for file, defective in Progress("Comparing scans", len(scans)).track(scans):
        try:
            yield labelled_example(comparator.compare(read_scan(file, folder.unit, folder.scale)), defective)
        except Unjudgeable as error:
            print(f"{file}: left out, since it would never reach the network: {error}", file=sys.stderr)
        except CellctlError as error:
            print(f"{error}; left out", file=sys.stderr)


def simulated_examples(
    folder: SortedFolder | None, reference: Reference, lines: int, seed: int
) -> list[Example]:
    """Generated defects on the reference, and the folder's LS-DYNA runs under as many simulated sensors."""
    nominal = generated.nominal_of(reference)
    sheets = _formed_sheets(folder, nominal) if folder else []
    # Simulated parts are compared with simulated good ones, or the simulation's own error would be learnt.
    good_sheets = [sheet for sheet, defective in sheets if not defective] or [nominal]
    examples: list[Example] = []
    for number in Progress("Simulating lines", lines).track(range(lines)):
        rng = np.random.default_rng([seed, number])
        examples += generated.line_like(rng, reference, [nominal]).examples(nominal)
        if sheets:
            line = generated.line_like(rng, reference, good_sheets)
            for index in rng.permutation(len(sheets))[: max(generated.PARTS_PER_LINE, len(sheets) // 2)]:
                sheet, defective = sheets[index]
                with contextlib.suppress(Unjudgeable):
                    examples.append(labelled_example(line.compare(sheet)[0], defective))
    return examples


def training_shapes_examples(count: int, cache: Path) -> list[Example]:
    seeds = range(_FIRST_TRAINING_SEED, _FIRST_TRAINING_SEED + count)
    examples = []
    for seed in Progress("Simulating shapes", len(seeds)).track(seeds):
        file = cache / f"shape-{seed}.npz"
        if not file.exists():
            _save(file, generated.examples_of_training_shape(seed))
        with np.load(file) as saved:
            examples += [
                Example(*fields)
                for fields in zip(saved["kinds"].tolist(), saved["views"], saved["marks"], strict=True)
            ]
    return examples


def unseen_shapes_examples(count: int, teaching_scans: int) -> Iterator[Example]:
    seeds = range(_FIRST_EVALUATION_SEED, _FIRST_EVALUATION_SEED + count)
    for seed in Progress("Simulating shapes", count).track(seeds):
        yield from generated.examples_of_unseen_shape(seed, teaching_scans)


def _save(file: Path, examples: list[Example]) -> None:
    content = io.BytesIO()
    np.savez(
        content,
        kinds=[example.kind for example in examples],
        views=[example.views for example in examples],
        marks=[example.marks for example in examples],
    )
    write_atomically(file, content.getvalue())


def _formed_sheets(folder: SortedFolder, like: Nominal) -> list[tuple[Nominal, bool]]:
    """Each is turned over if it was drawn the other way up than the part is scanned."""
    runs = folder.runs()
    if runs:
        ls_dyna.require_lasso()
    sheets = []
    for run, defective in Progress("Reading LS-DYNA runs", len(runs)).track(runs):
        for turned_over in (False, True):
            heights = ls_dyna.read_formed_sheet(run, folder.unit, like.pitch_mm, turned_over)
            sheet = Nominal.from_heights(heights.z_mm, like.pitch_mm)
            if sheet.floor_mm * like.floor_mm > 0:
                break
        sheets.append((sheet, defective))
    return sheets
