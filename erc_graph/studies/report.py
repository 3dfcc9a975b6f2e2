"""The files that a study leaves in its folder."""

import io
import logging
from collections.abc import Collection, Sequence
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from erc_graph.config import Config, Trait
from erc_graph.files import atomic_path
from erc_graph.io.writing import write_table
from erc_graph.studies import markup
from erc_graph.studies.findings import Findings
from erc_graph.studies.plan import Job
from erc_graph.studies.plots import PUBLISHED
from erc_graph.studies.study import Study
from erc_graph.studies.summary import run_table, summarise
from erc_graph.studies.tables import Layout
from erc_graph.targets.base import title

logger = logging.getLogger(__name__)


def write_report(
    studies: Sequence[Study], wanted: Collection[tuple[str, str]], layout: Layout
) -> pd.DataFrame:
    """Write one study's findings on each corpus, then its table of all the corpora in the folder.

    `wanted` holds each study and variant that was asked for. The result has only these corpora.
    """
    name, results = studies[0].name, studies[0].results
    own = [found for study in studies if (found := _report_corpus(study, wanted))]
    if not own:
        return pd.DataFrame()
    with results.lock(f"table-{name}"):
        stored = (Findings.read(folder / f"{name}.json") for folder in results.corpus_folders())
        every = sorted(filter(None, stored), key=lambda found: found.since)
        for ending, part in ((".csv", "summary"), ("-runs.csv", "runs")):
            table = _stacked(every, part).dropna(axis="columns", how="all")
            write_table(table.map(_rounded), results.folder / f"{name}{ending}", name)
        shown = layout.cells(every), layout.caption(every)
        _write(results.folder / f"{name}.md", markup.markdown(*shown).encode())
        _write(results.folder / f"{name}.tex", markup.latex(*shown).encode())
    logger.info("Wrote the table of %s to %s", name, results.folder / f"{name}.md")
    return _stacked(own, "summary")


def _report_corpus(study: Study, wanted: Collection[tuple[str, str]]) -> Findings | None:
    jobs, results, planner = study.conclude(), study.results, study.planner
    runs, folder = run_table(jobs, results), results.corpus_folder(planner.name)
    if runs.empty:
        logger.warning("%s: no run is finished on %s with these settings", study.name, planner.name)
        return None
    summary = summarise(
        jobs, runs, results, lambda job: {PUBLISHED: study.published(job)} | study.columns(job)
    )
    target, begun = planner.data.target, set(runs["variant"])
    planned = [j for j in jobs if j.variant.name in begun or (j.study, j.variant.name) in wanted]
    unstated = Config.having(Trait.LOCAL, Trait.IN_DATA)
    found = Findings(
        planner.name,
        summary,
        runs,
        study.customary,
        list(target.shown[:2]),
        {
            f"{score}_{name}": f"{title(score)} {name}"
            for score in (target.shown if target.task == "regression" else ["f1"])
            for name in target.names
        },
        target.digits,
        planner.given.model_dump(mode="json", exclude_unset=True, exclude=unstated),
        _notes(study, len(runs), len(planned)),
    )
    folder.mkdir(parents=True, exist_ok=True)
    found.write(folder / f"{study.name}.json")
    write_table(_predictions(study, jobs), folder / f"{study.name}-predictions.csv", study.name)
    files = {ending: text.encode() for ending, text in study.files().items()}
    files[".png"] = b"" if runs["diverged"].all() else _plot(study, summary, runs)
    for ending, content in files.items():
        for place in (folder, results.folder):
            _write(place / f"{study.name}{ending}", content)
    return found


def _notes(study: Study, finished: int, planned: int) -> list[str]:
    data, notes = study.planner.data, []
    if folds := data.config.folds:
        by = f"{folds} folds" if isinstance(folds, int) else f"folds by {folds}"
        notes.append(f"Scores are over all the turns of {by}.")
    elif met := sum(data.exposure.overlaps(s)[chosen].sum() for s, chosen in data.splits.items()):
        notes.append(f"{met} val or test dialogues are also in an earlier split.")
    if study.left_out:
        notes.append(f"These settings do not suit {', '.join(study.left_out)}.")
    if finished < planned:
        notes.append(f"Partial: {finished} of {planned} runs are finished.")
    return notes


def _predictions(study: Study, jobs: Sequence[Job]) -> pd.DataFrame:
    """A row for each turn of the test split, or else of validation, and a column for each run."""
    corpus, columns = study.planner.data.corpus, {}
    for job in jobs:
        parts = (study.results.read_answers(job.key, job.variant.part(s)) for s in ("test", "val"))
        if answers := next(filter(None, parts), None):
            texts = pd.Series(job.data.target.texts(answers.predicted), answers.rows)
            columns[f"{job.variant.name}, seed {job.config.seed}"] = texts.groupby(level=0).first()
    turns = corpus.turns[["dialogue", "speaker", "label"]].copy()
    position = np.arange(len(corpus)) - corpus.ptr[:-1].repeat(np.diff(corpus.ptr))
    turns.insert(1, "turn", position[np.argsort(corpus.order)] + 1)
    return turns.join(pd.DataFrame(columns), how="inner")


def _stacked(findings: Sequence[Findings], part: str) -> pd.DataFrame:
    tables = {found.corpus: getattr(found, part) for found in findings}
    return pd.concat(tables, names=["corpus"]).copy().reset_index("corpus").reset_index(drop=True)


def _rounded(cell: object) -> object:
    return float(f"{cell:.6g}") if isinstance(cell, float) else cell


def _write(path: Path, content: bytes) -> None:
    if not content:
        path.unlink(missing_ok=True)  # it would show an earlier study's results
        return
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


@mpl.rc_context({"text.parse_math": False})
def _plot(study: Study, summary: pd.DataFrame, runs: pd.DataFrame) -> bytes:
    figure = Figure(layout="constrained", dpi=110)
    study.draw(figure, summary, runs)
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    figure.suptitle(f"{study.name} on {study.planner.name}: mean and 95% confidence interval")
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(picture := io.BytesIO(), format="png")
    return picture.getvalue()
