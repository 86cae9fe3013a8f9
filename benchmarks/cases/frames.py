"""A frame in memory to measured elements, beside the paper's pipeline and YOLO with EDCircles."""

from collections.abc import Iterator, Sequence

from benchmarks.baselines.network_files import network_files
from benchmarks.baselines.referencing import PaperPipeline, YoloPipeline
from benchmarks.inputs import SIZES_PX, Frame, crowded_frame, panel_frames
from benchmarks.report import Row, against, growth, ms
from benchmarks.suite import Run
from benchmarks.timing import cpu_ms
from cellctl.referencing.detector.detection import Detector
from cellctl.referencing.elements import measure_elements

ROUNDS = 9
PAPER, YOLO = "The paper", "YOLO and EDCircles"


def measure(run: Run) -> Iterator[Row]:
    paper_file, yolo_file = network_files()
    detector, paper, yolo = Detector(), PaperPipeline(paper_file), YoloPipeline(yolo_file)
    rivals = {
        "ours": lambda frame: measure_elements(frame.image, detector),
        PAPER: lambda frame: paper.measure(frame.image, frame.starts),
        YOLO: lambda frame: yolo.measure(frame.image, frame.starts),
    }
    for size, size_px in SIZES_PX.items():
        frames = panel_frames(size_px)
        times_ms = cpu_ms(rivals, frames, run.repeats(ROUNDS))
        what = f"{size}, {len(frames)} frames, {_measured(frames, detector)}"
        yield against(what, times_ms["ours"], PAPER, times_ms[PAPER], wanted=5)
        yield against("The same", times_ms["ours"], YOLO, times_ms[YOLO], wanted=2.5)

    few, many = crowded_frame(10), crowded_frame(100)
    few_ms, many_ms = (cpu_ms(rivals, [frame], run.repeats(ROUNDS)) for frame in (few, many))
    yield against(f"5 MPx, {_measured([few], detector)}", few_ms["ours"], YOLO, few_ms[YOLO])
    yield Row(
        f"5 MPx, {_measured([many], detector)}",
        ms(many_ms["ours"]),
        f"{YOLO}: {ms(many_ms[YOLO])}",
        *growth(few_ms["ours"], many_ms["ours"]),
    )


def _measured(frames: Sequence[Frame], detector: Detector) -> str:
    count = sum(e.rim is not None for frame in frames for e in measure_elements(frame.image, detector))
    return f"{count} of {sum(len(frame.truth) for frame in frames)} elements measured"
