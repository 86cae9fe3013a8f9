"""A type 1 study: one part of known size, measured many times."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from cellctl.commissioning.studies.decision import IDENTICAL_READINGS, Criterion, Decision, unless
from cellctl.commissioning.studies.distributions import t_critical, t_tails

SHARE_OF_TOLERANCE = 0.2
LEAST_INDEX = 1.33
LEAST_READINGS = 25


@dataclass(frozen=True)
class Type1:
    count: int
    reference: float
    mean: float
    deviation: float
    bias: float
    bias_interval: tuple[float, float]
    """95 % confidence."""
    t: float
    p: float
    cg: float
    cgk: float
    least_tolerance: float
    """The narrowest for which Cgk would still be enough."""

    @property
    def criteria(self) -> list[Criterion]:
        if self.deviation == 0:
            return [IDENTICAL_READINGS]
        advice = {
            "Cg": "The readings scatter too much: check focus, light, vibration and how the part is held.",
            "Cgk": "Bias and scatter together are too large: check the calibration and the reference value.",
        }
        return [
            *(
                Criterion(
                    name,
                    f"{math.floor(index * 100) / 100:.2f}",
                    f"at least {LEAST_INDEX}",
                    unless(index >= LEAST_INDEX, Decision.NOT_APPROVED),
                    advice[name],
                )
                for name, index in (("Cg", self.cg), ("Cgk", self.cgk))
            ),
            Criterion(
                "Readings of the master",
                str(self.count),
                f"at least {LEAST_READINGS}",
                unless(self.count >= LEAST_READINGS, Decision.CONDITIONAL),
                "So few readings say little about the scatter.",
            ),
        ]


def type1_study(values: Sequence[float], reference: float, tolerance: float) -> Type1:
    """`tolerance` is the whole width, from the lower limit to the upper."""
    count, mean, deviation = len(values), statistics.fmean(values), statistics.stdev(values)
    bias, error = mean - reference, deviation / math.sqrt(count)
    reach = t_critical(0.05, count - 1) * error
    half_band = SHARE_OF_TOLERANCE * tolerance / 2
    spread = 3 * deviation or math.nan
    t = bias / (error or math.nan)
    return Type1(
        count,
        reference,
        mean,
        deviation,
        bias,
        (bias - reach, bias + reach),
        t,
        t_tails(t, count - 1) if deviation else math.nan,
        half_band / spread,
        (half_band - abs(bias)) / spread,
        (LEAST_INDEX * spread + abs(bias)) * 2 / SHARE_OF_TOLERANCE,
    )
