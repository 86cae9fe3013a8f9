"""The detector's .tflite file, which has one signature for each of its two networks."""

from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from cellctl.errors import CellctlError
from cellctl.inference import native_notices_dropped
from cellctl.limits import MOST_MODEL_MB, read_at_most
from cellctl.versions import content_version

PROPOSER, VERIFIER = "propose_v1", "verify_v1"
"""The number is the format's version: it changes when the networks' inputs or outputs do."""


class DetectorModel:
    def __init__(self, path: Path) -> None:
        try:
            content = read_at_most(path, MOST_MODEL_MB)
            interpreter = Interpreter(model_content=content, num_threads=1)
            with native_notices_dropped():
                interpreter.allocate_tensors()
        except (OSError, RuntimeError, ValueError) as error:
            raise CellctlError(f"{path}: not a usable .tflite model ({error})") from error
        found = sorted(interpreter.get_signature_list())
        if found != [PROPOSER, VERIFIER]:
            raise CellctlError(
                f"{path}: a model for another job, or from another version of cellctl; "
                f"it has {', '.join(found) or 'no signature'} and not {PROPOSER}, {VERIFIER}"
            )
        self.version = content_version(content)
        self.propose, self.verify = (_Signature(interpreter.get_signature_runner(name)) for name in found)


class _Signature:
    """Takes one int8 sample, of any size that the network allows, and gives real numbers."""

    def __init__(self, runner: Any) -> None:
        self._runner = runner
        (self._input,) = runner.get_input_details()
        self._quantisation = {
            name: output["quantization"] for name, output in runner.get_output_details().items()
        }

    def __call__(self, sample: NDArray[np.int8]) -> dict[str, NDArray[np.float32]]:
        outputs = self._runner(**{self._input: sample[np.newaxis]})
        return {
            name: (outputs[name][0].astype(np.float32) - zero_point) * scale
            for name, (scale, zero_point) in self._quantisation.items()
        }
