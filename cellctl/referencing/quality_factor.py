"""The paper's quality factor Q = qc * qd: 1 for a perfect circle, falling with the relative error."""

import math

from cellctl.referencing.detector.proposals import Circle

CENTRE_WEIGHT, DIAMETER_WEIGHT = 3, 2


def centre_quality(error: float, true_diameter: float) -> float:
    return math.exp(-CENTRE_WEIGHT * error / true_diameter)


def diameter_quality(error: float, true_diameter: float) -> float:
    return math.exp(-DIAMETER_WEIGHT * abs(error) / true_diameter)


def qualities(found: Circle, truth: Circle) -> tuple[float, float, float]:
    """qc, qd and Q."""
    centre = centre_quality(found.distance_px(truth), truth.diameter_px)
    diameter = diameter_quality(found.diameter_px - truth.diameter_px, truth.diameter_px)
    return centre, diameter, centre * diameter
