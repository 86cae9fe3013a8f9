"""Figures to set focus and exposure by."""

from typing import Any

import cv2
import numpy as np

from cellctl.referencing.frame_checks import SATURATED_GREY
from cellctl.referencing.images import Image, to_bytes

HISTOGRAM_BINS = 64
_LINES = 128
_EDGE_QUANTILE = 0.998


def frame_quality(image: Image) -> dict[str, Any]:
    rows = to_bytes(image[:: max(1, image.shape[0] // _LINES)])
    counts = np.bincount(rows.ravel(), minlength=256)
    return {
        "focus": _focus(rows),
        "mean_grey": float(rows.mean()),
        "saturated_share": float(counts[SATURATED_GREY:].sum() / rows.size),
        "histogram": (counts.reshape(HISTOGRAM_BINS, -1).sum(axis=1) / rows.size).round(5).tolist(),
    }


def _focus(rows: Image) -> float:
    """How much of their step the strongest edges make within two pixels, in per cent; light has no say."""
    smooth = cv2.blur(rows.astype(np.float32), (2, 1))
    if smooth.shape[1] <= 24:
        return 0.0
    steep, whole = (
        np.quantile(np.abs(smooth[:, gap:] - smooth[:, :-gap]), _EDGE_QUANTILE) for gap in (2, 24)
    )
    return float(100 * min(steep / max(whole, 20), 1))
