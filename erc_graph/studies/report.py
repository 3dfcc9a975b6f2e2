"""The files that a study leaves in its folder."""

import logging

import pandas as pd
from matplotlib.figure import Figure

from erc_graph.files import atomic_path
from erc_graph.studies import tables
from erc_graph.studies.plots import PUBLISHED
from erc_graph.studies.study import Study
from erc_graph.studies.summary import run_table, summarise

logger = logging.getLogger(__name__)


def write_report(study: Study) -> pd.DataFrame:
    """Write the tables and the plot of whichever jobs are finished, and return the summary."""
    jobs, results, name = study.conclude(), study.results, study.name
    runs = run_table(jobs, results)
    if runs.empty:
        logger.warning("%s: no run is finished with this data and these settings", name)
        return runs
    summary = summarise(
        jobs, runs, lambda job: {PUBLISHED: study.published(job)} | study.columns(job)
    )
    data = study.planner.data
    overlap = sum(data.exposure.overlaps(s)[chosen].sum() for s, chosen in data.splits.items())
    shown = tables.cells(summary), tables.caption(summary, runs, len(jobs), overlap)
    sheets = {".csv": summary, "-runs.csv": runs.dropna(axis="columns", how="all")}
    sheets |= study.sheets()
    texts = {".md": tables.markdown(*shown), ".tex": tables.latex(*shown)}
    for ending, sheet in sheets.items():
        # With these line ends, a lone CR in a class name is quoted.
        texts[ending] = sheet.to_csv(index=False, float_format="%.6g", lineterminator="\r\n")
    for ending, text in texts.items():
        with atomic_path(results.folder / f"{name}{ending}") as scratch:
            scratch.write_bytes(text.encode())

    picture = results.folder / f"{name}.png"
    if runs["diverged"].all():
        picture.unlink(missing_ok=True)  # it would show an earlier study's results
    else:
        with atomic_path(picture) as scratch:
            _plot(study, summary, runs).savefig(scratch)
    logger.info("Wrote the table of %s to %s", name, results.folder / f"{name}.md")
    return summary


def _plot(study: Study, summary: pd.DataFrame, runs: pd.DataFrame) -> Figure:
    figure = Figure(layout="constrained", dpi=110)
    study.draw(figure, summary, runs)
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    figure.suptitle(f"{study.name}: mean and 95% confidence interval")
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False)
    return figure
