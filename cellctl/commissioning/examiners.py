"""The daemon's own inspections, fed from files instead of devices."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from cellctl.cell.messages import Finding, Request
from cellctl.errors import CellctlError
from cellctl.settings.forming import FormingInspection, FormingRecipe
from cellctl.settings.referencing import ReferencingInspection, ReferencingRecipe
from cellctl.settings.station import NamedRecipe
from cellctl.verdicts import Reason

if TYPE_CHECKING:
    from cellctl.referencing.images import Image


class Examiner(Protocol):
    evidence: str
    """The name under which the daemon keeps such a file."""
    suffixes: frozenset[str]

    def examine(self, file: Path, recipe: NamedRecipe, record: Mapping[str, Any]) -> Finding:
        """`record` gives what the file does not hold: the request, the device and its own measurements."""


def examiner_for(inspection: ReferencingInspection | FormingInspection) -> Examiner:
    return _FrameExaminer(inspection) if inspection.kind == "referencing" else _ScanExaminer(inspection)


class _FrameExaminer:
    def __init__(self, inspection: ReferencingInspection) -> None:
        from cellctl.cell.referencing_inspector import FRAME_FILE
        from cellctl.referencing.calibration.model import load_calibration
        from cellctl.referencing.images import IMAGE_SUFFIXES
        from cellctl.referencing.inspect import Referencer

        self.evidence, self.suffixes = FRAME_FILE, frozenset(IMAGE_SUFFIXES)
        self._referencer = Referencer(inspection)
        self._serial = (
            load_calibration(inspection.calibration).camera_serial if inspection.calibration else ""
        )

    def examine(self, file: Path, recipe: NamedRecipe, record: Mapping[str, Any]) -> Finding:
        from cellctl.cell.referencing_inspector import as_requested, frame_finding
        from cellctl.referencing.images import read_image

        assert isinstance(recipe.settings, ReferencingRecipe)
        try:
            requested = as_requested(recipe.settings, Request(**record.get("request", {})))
        except ValueError as error:
            return Finding(Reason.BAD_PARAMETER, str(error))
        pixels = _read_kept_frame(file) if record else read_image(file)
        serial = record.get("device", self._serial)
        outcome = self._referencer.inspect(pixels, requested, serial)
        return frame_finding(self._referencer, outcome, pixels, serial)


def _read_kept_frame(file: Path) -> "Image":
    """Exactly as it was inspected. `read_image` would take a dim 16-bit frame for one of fewer bits."""
    import cv2

    pixels = cv2.imread(str(file), cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise CellctlError(f"{file}: damaged, or not readable")
    return pixels


class _ScanExaminer:
    def __init__(self, inspection: FormingInspection) -> None:
        from cellctl.cell.forming_inspector import SCAN_FILE
        from cellctl.forming.inspect import FormingJudge
        from cellctl.forming.scan_files.reading import SCAN_SUFFIXES

        self.evidence, self.suffixes = SCAN_FILE, frozenset(SCAN_SUFFIXES)
        self._judge = FormingJudge(inspection)

    def examine(self, file: Path, recipe: NamedRecipe, record: Mapping[str, Any]) -> Finding:
        from cellctl.cell.forming_inspector import scan_finding
        from cellctl.forming.scan_files.reading import read_scan
        from drivers.gocator.scan import Measurement

        assert isinstance(recipe.settings, FormingRecipe)
        measurements = {int(key): Measurement(**each) for key, each in record.get("measurements", {}).items()}
        settings = recipe.settings if record else recipe.settings.model_copy(update={"measurements": ()})
        return scan_finding(self._judge, read_scan(file), settings, measurements, record.get("device", ""))
