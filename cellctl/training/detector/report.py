"""An evaluation's figures as tables and plots."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from cellctl.training.markdown import table

Figures = dict[str, Any]


def as_markdown(figures: Figures) -> str:
    classes = figures["classes"]
    qualities = {name: each["quality"] for name, each in classes.items()} | {"all": figures["quality"]}
    rates = ("false_rate", "missed_rate", "wrong_class_rate", "f1")
    sections = [
        summary(figures),
        confusion_table(figures),
        table(
            ["Class", "Precision", "Recall", "Share of the false"],
            (
                [name, *(_percent(each[key]) for key in ("precision", "recall", "share_of_false"))]
                for name, each in classes.items()
            ),
        ),
        table(
            ["Class", "Found", "qc", "qd", "Q", "Measured", "qc, Spoke", "qd, Spoke", "Q, Spoke"],
            (
                [name, *_quality(each["detector"]), *_quality(each["spoke"])]
                for name, each in qualities.items()
            ),
        ),
        table(
            ["Threshold", "False", "Missed", "Wrong class", "F1 score"],
            (
                [f"{row['threshold']:.2f}", *(_percent(row[key]) for key in rates)]
                for row in figures["by_threshold"]
            ),
        ),
    ]
    return "\n\n".join(sections)


def summary(figures: Figures) -> str:
    return (
        f"{figures['elements']} elements in {figures['images']} images, threshold {figures['threshold']:g}: "
        f"{_percent(figures['false_rate'])} false, {_percent(figures['missed_rate'])} missed, "
        f"{_percent(figures['wrong_class_rate'])} in the wrong class."
    )


def confusion_table(figures: Figures) -> str:
    confusion = figures["confusion"]
    return table(
        ["Truth, found as", *confusion["D"]], ([name, *row.values()] for name, row in confusion.items())
    )


def write_report(figures: Figures, folder: Path) -> None:
    from matplotlib.figure import Figure

    (folder / "tables.md").write_text(as_markdown(figures) + "\n", encoding="utf-8")

    for name, draw in (
        ("confusion", _plot_confusion),
        ("thresholds", _plot_thresholds),
        ("quality", _plot_quality),
    ):
        figure = Figure(figsize=(7, 5), layout="constrained")
        draw(figure.subplots(), figures)
        figure.savefig(folder / f"{name}.png", dpi=110)


def _plot_confusion(axes: Any, figures: Figures) -> None:
    confusion = figures["confusion"]
    counts = np.array([list(row.values()) for row in confusion.values()])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
    axes.set_xticks(range(len(counts)), list(confusion["D"]))
    axes.set_yticks(range(len(counts)), list(confusion))
    axes.set(xlabel="Found as", ylabel="Truth", title=f"Elements at a threshold of {figures['threshold']:g}")


def _plot_thresholds(axes: Any, figures: Figures) -> None:
    rows = figures["by_threshold"]
    for key, label in (("false_rate", "False"), ("missed_rate", "Missed")):
        axes.plot([row["threshold"] for row in rows], _percents(row[key] for row in rows), "o-", label=label)
    axes.axvline(figures["threshold"], color="grey", linestyle=":")
    axes.set(xlabel="Threshold", ylabel="%", title="False and missed elements", ylim=(0, None))
    axes.legend()


def _plot_quality(axes: Any, figures: Figures) -> None:
    classes = figures["classes"]
    for stage, label, marker in (("detector", "Detector", "o"), ("spoke", "After Spoke", "D")):
        axes.plot(
            list(classes),
            _percents(each["quality"][stage]["q"] for each in classes.values()),
            marker,
            label=label,
        )
    axes.set(xlabel="Class", ylabel="Mean Q, %", title="Quality factor")
    axes.grid(axis="y")
    axes.legend()


def _quality(quality: Figures) -> list[object]:
    return [quality["count"], *(_percent(quality[key]) for key in ("qc", "qd", "q"))]


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.2f} %"


def _percents(shares: Iterable[float | None]) -> Any:
    return 100 * np.array(list(shares), float)
