"""Keeps each manually referenced picture with its labels, as `cellctl train detector` reads them."""

import asyncio
import math
import shutil
from pathlib import Path

import cv2
import structlog

from cellctl.atomic import write_atomically
from cellctl.cell.cell import Cell
from cellctl.cell.messages import Finding
from cellctl.cell.referencing_inspector import frame_of
from cellctl.records.journal import Record
from cellctl.referencing.detector.detection import Detector
from cellctl.referencing.detector.proposals import Circle
from cellctl.referencing.elements import measure_elements
from cellctl.referencing.images import Image
from cellctl.settings.element_class import ElementClass
from cellctl.settings.referencing import ReferencingInspection
from cellctl.training.detector.labels import Label, write_labels
from cellctl.worker import Worker

log = structlog.get_logger()

LABELS_FOLDER = "manual-references"


class LabelKeeper:
    def __init__(self, cell: Cell, state_dir: Path, worker: Worker) -> None:
        self._cell = cell
        self._folder = state_dir / LABELS_FOLDER
        self._worker = worker

    def recorded(self, record: Record, finding: Finding) -> None:
        if record.get("manual") and (pixels := frame_of(finding)) is not None:
            self._worker.run(self._save, record, pixels).add_done_callback(_log_failure)

    def _save(self, record: Record, pixels: Image) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(self._folder).free < self._cell.settings.records.keep_free_mb * 1_000_000:
            raise OSError("the disk is down to `keep_free_mb`")
        file = self._folder / f"{record['uid']}.png"
        write_labels(file.with_suffix(".txt"), self._labels(record, pixels), pixels.shape)
        write_atomically(file, cv2.imencode(".png", pixels)[1].tobytes())

    def _labels(self, record: Record, pixels: Image) -> list[Label]:
        """The detector adds the picture's other elements, which training would else take for background."""
        inspection = self._cell.settings.inspections[record["inspection"]]
        assert isinstance(inspection, ReferencingInspection)
        (tapped,) = record["elements"]
        circle = Circle(tapped["x_px"], tapped["y_px"], tapped["diameter_px"])
        others = [
            (element.element_class, Circle(element.x_px, element.y_px, element.diameter_px))
            for element in measure_elements(pixels, Detector(inspection.model))
            if element.element_class and math.dist(element.outline[:2], circle[:2]) > circle[2] / 2
        ]
        return [(ElementClass(tapped["class"]), circle), *others]


def _log_failure(saving: asyncio.Future[None]) -> None:
    if error := saving.exception():
        log.warning("a manual reference was not kept as a label", cause=str(error))
