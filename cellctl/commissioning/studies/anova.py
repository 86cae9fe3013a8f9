"""Gauge R&R by analysis of variance: parts crossed with operators, both taken as random effects."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cellctl.commissioning.studies.decision import IDENTICAL_READINGS, Criterion, Decision, unless
from cellctl.commissioning.studies.distributions import f_tail

POOLING_LEVEL = 0.25
"""An interaction with a larger p is pooled with repeatability."""
GOOD_PERCENT, BEARABLE_PERCENT = 10, 30
LEAST_CATEGORIES = 5
LEAST_PARTS = 5
LEAST_REPEATS = 20
SPREAD_SIGMAS = 6


class Squares(NamedTuple):
    df: int
    sum: float

    @property
    def mean(self) -> float:
        return self.sum / self.df if self.df else 0.0


@dataclass(frozen=True)
class Source:
    df: int
    sum_of_squares: float
    mean_square: float
    f: float = math.nan
    p: float = math.nan


@dataclass(frozen=True)
class Component:
    variance: float
    deviation: float
    percent_of_variance: float
    percent_of_variation: float
    percent_of_tolerance: float


@dataclass(frozen=True)
class GaugeRR:
    parts: int
    operators: int
    trials: int
    table: Mapping[str, Source]
    """The full model's."""
    is_pooled: bool
    components: Mapping[str, Component]
    """`gauge`, made of `repeatability` and `reproducibility`; then `parts` and `total`."""
    percent: float
    """The gauge's spread: of the tolerance if there is one, and else of the total variation."""
    categories: int

    @property
    def criteria(self) -> list[Criterion]:
        if self.table["repeatability"].sum_of_squares == 0:
            return [IDENTICAL_READINGS]
        repeats = self.table["repeatability"].df
        basis = "variation" if math.isnan(self.components["gauge"].percent_of_tolerance) else "tolerance"
        is_handling = self.components["reproducibility"].variance > self.components["repeatability"].variance
        return [
            Criterion(
                f"Gauge R&R, of the {basis}",
                f"{math.ceil(self.percent * 10) / 10:.1f} %",
                f"at most {GOOD_PERCENT} %; conditional to {BEARABLE_PERCENT} %",
                Decision((self.percent > GOOD_PERCENT) + (self.percent > BEARABLE_PERCENT)),
                "Most of it is between operators: check how each puts the parts in place."
                if is_handling
                else "Most of it is between repeats: check focus, light, vibration and how parts are held.",
            ),
            Criterion(
                "Distinct categories",
                str(self.categories),
                f"at least {LEAST_CATEGORIES}",
                unless(self.categories >= LEAST_CATEGORIES, Decision.CONDITIONAL),
                "The gauge hardly tells these parts apart. Do they span the range of production?",
            ),
            Criterion(
                "Parts; repeated readings",
                f"{self.parts}; {repeats}",
                f"at least {LEAST_PARTS}; {LEAST_REPEATS}",
                unless(self.parts >= LEAST_PARTS and repeats >= LEAST_REPEATS, Decision.CONDITIONAL),
                "The study is too small to be relied on. 10 parts, 3 operators and 3 trials are usual.",
            ),
        ]


def gauge_rr(values: NDArray[np.float64], tolerance: float | None) -> GaugeRR:
    """`values` is parts x operators x trials. With one operator, this is a one-way analysis."""
    parts, operators, trials = values.shape
    of_parts, of_operators, interaction, within = _squares(values)
    table = {"parts": _tested(of_parts, interaction if operators > 1 else within)}
    if operators > 1:
        table |= {
            "operators": _tested(of_operators, interaction),
            "interaction": _tested(interaction, within),
        }
    table["repeatability"] = Source(*within, within.mean)

    is_pooled = operators > 1 and table["interaction"].p > POOLING_LEVEL
    if is_pooled or operators == 1:
        interaction = within = Squares(interaction.df + within.df, interaction.sum + within.sum)
    reproducibility = max(interaction.mean - within.mean, 0) / trials
    reproducibility += max(of_operators.mean - interaction.mean, 0) / (parts * trials)
    between_parts = max(of_parts.mean - interaction.mean, 0) / (operators * trials)
    gauge = within.mean + reproducibility
    variances = {
        "gauge": gauge,
        "repeatability": within.mean,
        "reproducibility": reproducibility,
        "parts": between_parts,
        "total": gauge + between_parts,
    }
    components = {name: _component(each, variances["total"], tolerance) for name, each in variances.items()}
    percent = (
        components["gauge"].percent_of_tolerance if tolerance else components["gauge"].percent_of_variation
    )
    categories = max(1, int(1.41 * math.sqrt(between_parts / gauge))) if within.sum else 0
    return GaugeRR(parts, operators, trials, table, is_pooled, components, percent, categories)


def _squares(values: NDArray[np.float64]) -> tuple[Squares, Squares, Squares, Squares]:
    parts, operators, trials = values.shape
    # From each cell's first reading, so that identical readings give exactly 0.
    repeats = values - values[..., :1]
    cells = values.mean(axis=2) - values.mean()
    of_parts, of_operators = cells.mean(axis=1, keepdims=True), cells.mean(axis=0, keepdims=True)
    return (
        Squares(parts - 1, operators * trials * float((of_parts**2).sum())),
        Squares(operators - 1, parts * trials * float((of_operators**2).sum())),
        Squares(
            (parts - 1) * (operators - 1), trials * float(((cells - of_parts - of_operators) ** 2).sum())
        ),
        Squares(parts * operators * (trials - 1), trials * float(repeats.var(axis=2).sum())),
    )


def _tested(effect: Squares, against: Squares) -> Source:
    if not against.mean:
        return Source(*effect, effect.mean)
    f = effect.mean / against.mean
    return Source(*effect, effect.mean, f, f_tail(f, effect.df, against.df))


def _component(variance: float, total: float, tolerance: float | None) -> Component:
    deviation, share = math.sqrt(variance), variance / (total or math.nan)
    of_tolerance = SPREAD_SIGMAS * deviation / (tolerance or math.nan)
    return Component(variance, deviation, 100 * share, 100 * math.sqrt(share), 100 * of_tolerance)
