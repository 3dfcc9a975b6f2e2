"""A picture of each study: curves for a sweep, and otherwise a row of points for each variant."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pandas as pd

from erc_graph.studies.published import COLUMN as PUBLISHED
from erc_graph.targets.base import title

if TYPE_CHECKING:  # workers never need matplotlib
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PUBLISHED_STYLE: dict = {"color": "black", "label": "published, on different features"}


def draw_rows(figure: Figure, summary: pd.DataFrame, runs: pd.DataFrame, *metrics: str) -> None:
    figure.set_size_inches(10, 1.8 + 0.3 * len(summary))
    for axes, metric in zip(figure.subplots(1, len(metrics), sharey=True), metrics, strict=True):
        _points(axes, summary, runs, metric)
        if PUBLISHED in summary and metric.endswith("weighted_f1"):
            axes.plot(summary[PUBLISHED], summary.index, "x", **PUBLISHED_STYLE)


def _points(axes: Axes, summary: pd.DataFrame, runs: pd.DataFrame, metric: str) -> None:
    rows = pd.Index(summary["variant"]).get_indexer(runs["variant"])
    axes.plot(runs[metric], rows, "|", color="gray", markersize=9, label="one seed")
    axes.errorbar(
        summary[metric], summary.index, xerr=summary.get(f"{metric}_ci"), fmt="o", label="mean"
    )
    axes.set_yticks(summary.index, summary["variant"])
    axes.set(xlabel=title(metric), ylim=(len(summary) - 0.5, -0.5))


def draw_curves(
    axes: Axes,
    summary: pd.DataFrame,
    column: str,
    spread: float = 0.0,
    names: Mapping[str, str] | None = None,
) -> None:
    """`spread` moves the curves apart sideways, so that their intervals can be told apart."""
    lines = summary.groupby("line", sort=False)
    for index, (line, rows) in enumerate(lines):
        x = rows["x"] + spread * (index - (len(lines) - 1) / 2)
        label = (names or {}).get(str(line), line)
        axes.errorbar(x, rows[column], rows.get(f"{column}_ci"), fmt="o-", capsize=2, label=label)
    ticks = summary["x"].unique()
    axes.set_xticks(ticks, map("{:g}".format, ticks))
