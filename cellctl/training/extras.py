"""The `train` extra: one clear error when it is missing, and a quiet start when it is not."""

import os
from importlib.util import find_spec

from cellctl.errors import UsageError


def how_to_install(extra: str) -> str:
    return (
        f"Install it in a checkout with: uv sync --inexact --extra {extra}, or with: pip install '.[{extra}]'"
    )


def require_train_extra(*modules: str) -> None:
    """Call before importing anything that needs the extra; by default that is Keras on TensorFlow."""
    missing = [module for module in modules or ("keras", "tensorflow") if find_spec(module) is None]
    if missing:
        raise UsageError(
            f"This command needs {' and '.join(missing)}, from the `train` extra. " + how_to_install("train")
        )
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Off by default on AMD processors, where it trains these networks a fifth faster.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
