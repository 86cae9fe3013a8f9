"""Models' scores for good and defective parts: the paper's Figures 10 and 11, with 95 % bounds."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cellctl.forming.network.classifier import DEFECTIVE_FROM, Classifier
from cellctl.training.forming.examples import GOOD, UNKNOWN_DEFECT, Example
from cellctl.training.markdown import table

_Z = 1.959964
_COLOURS = {GOOD: "#0072b2", UNKNOWN_DEFECT: "#d55e00"}


@dataclass(frozen=True)
class Scores:
    """One model's probabilities of "defective" for the parts of one kind."""

    model: str
    parts: str
    values: NDArray[np.float64]

    @property
    def wrong(self) -> int:
        return int(np.count_nonzero((self.values >= DEFECTIVE_FROM) == (self.parts == GOOD)))

    def figures(self) -> dict[str, Any]:
        count = len(self.values)
        return {
            "model": self.model,
            "parts": self.parts,
            "count": count,
            "median_score": float(np.median(self.values)),
            "median_bounds": median_bounds(self.values),
            "wrong": self.wrong,
            "wrong_share": self.wrong / count,
            "wrong_bounds": wilson_bounds(self.wrong, count),
        }


def score(models: Mapping[str, Classifier], examples: Iterable[Example]) -> list[Scores]:
    """For each model: good parts, all defective ones, and then each kind of defect that is known."""
    kinds: list[str] = []
    values: dict[str, list[float]] = {name: [] for name in models}
    for example in examples:
        kinds.append(example.kind)
        for name, model in models.items():
            values[name].append(max(model.look_at(view)[0] for view in example.views))
    is_kind = {kind: np.array(kinds) == kind for kind in (GOOD, UNKNOWN_DEFECT, *sorted(set(kinds)))}
    is_kind[UNKNOWN_DEFECT] = ~is_kind[GOOD]
    return [
        Scores(name, kind, np.array(values[name])[chosen])
        for name in models
        for kind, chosen in is_kind.items()
        if chosen.any()
    ]


def wilson_bounds(hits: int, count: int) -> tuple[float, float]:
    middle = (hits + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(hits * (count - hits) / count + _Z**2 / 4) / (count + _Z**2)
    return max(middle - reach, 0), min(middle + reach, 1)


def median_bounds(scores: NDArray[np.float64]) -> tuple[float, float]:
    """From the ranks alone; fewer than six scores bound nothing."""
    ordered = [0.0, *sorted(scores.tolist()), 1.0]
    rank = max(math.floor((len(scores) + 1 - _Z * math.sqrt(len(scores))) / 2), 0)
    return ordered[rank], ordered[-1 - rank]


def as_table(all_scores: Sequence[Scores]) -> str:
    rows = []
    for each in (scores.figures() for scores in all_scores):
        median = "{:.3f} ({:.3f} to {:.3f})".format(each["median_score"], *each["median_bounds"])
        percents = (100 * share for share in (each["wrong_share"], *each["wrong_bounds"]))
        wrong = "{:.2f} ({:.2f} to {:.2f})".format(*percents)
        rows.append([each["model"], each["parts"], each["count"], median, each["wrong"], wrong])
    return table(["Model", "Parts", "Count", "Median score (95 %)", "Wrong", "Wrong, % (95 %)"], rows)


def write_plots(all_scores: Sequence[Scores], folder: Path) -> None:
    from matplotlib.figure import Figure

    shown = [scores for scores in all_scores if scores.parts in _COLOURS]
    labels = [f"{scores.model}\n{scores.parts} ({len(scores.values)})" for scores in shown]
    folder.mkdir(parents=True, exist_ok=True)
    for name, draw in ("scores", _plot_scores), ("errors", _plot_errors):
        figure = Figure(figsize=(max(5, 1.4 * len(shown)), 4.5), layout="constrained")
        axes = figure.subplots()
        draw(axes, shown)
        axes.set_xticks(range(len(shown)), labels, parse_math=False)
        figure.savefig(folder / f"{name}.png", dpi=110)


def _plot_scores(axes: Any, shown: Sequence[Scores]) -> None:
    rng = np.random.default_rng(0)
    for place, scores in enumerate(shown):
        scatter = rng.uniform(-0.2, 0.2, len(scores.values))
        axes.plot(place + scatter, scores.values, ".", color=_COLOURS[scores.parts], alpha=0.4)
    axes.boxplot(
        [scores.values for scores in shown],
        positions=range(len(shown)),
        showfliers=False,
        medianprops={"color": "black"},
    )
    axes.axhline(DEFECTIVE_FROM, color="grey", linestyle="--")
    axes.set(
        ylim=(-0.03, 1.03), ylabel='Probability of "defective"', title="Scores, with median and quartiles"
    )


def _plot_errors(axes: Any, shown: Sequence[Scores]) -> None:
    for place, scores in enumerate(shown):
        figures = scores.figures()
        percent, bounds = 100 * figures["wrong_share"], 100 * np.array(figures["wrong_bounds"])
        bar = axes.bar(
            place, percent, yerr=np.abs(bounds - percent)[:, None], capsize=5, color=_COLOURS[scores.parts]
        )
        axes.bar_label(bar, fmt="%.2f")
    axes.set(ylabel="% of parts", title="Wrongly classified, with 95 % bounds")
    axes.margins(y=0.1)
