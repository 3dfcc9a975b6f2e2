"""From study names and data to finished runs, tables and plots."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from erc_graph.config import ConfigLike, combine
from erc_graph.data import PreparedData, prepare
from erc_graph.devices import choose_device
from erc_graph.errors import InputError
from erc_graph.files import spare_runs
from erc_graph.models.options import require_counts
from erc_graph.studies.catalog import study_class
from erc_graph.studies.plan import Job, Planner
from erc_graph.studies.results import Results
from erc_graph.studies.runner import Runner
from erc_graph.studies.study import Study
from erc_graph.studies.workers import run_workers

logger = logging.getLogger(__name__)


def run_study(
    names: str | Sequence[str],
    data: Any,
    out: str | os.PathLike[str],
    config: ConfigLike = None,
    *,
    seeds: int = 5,
    jobs: int = 1,
    variants: str | Sequence[str] | None = None,
    group: str | None = None,
    trials: int = 24,
    tables_only: bool = False,
    **settings: Any,
) -> dict[str, pd.DataFrame]:
    """Train whichever runs of some studies `out` lacks, and write their tables and plots there.

    Args:
        names: One or more of those that `erc-graph study --help` lists.
        data: Anything that `train` takes.
        out: The folder of results. Studies, processes and machines may share one.
        config: As in `train`. Each variant changes what it studies and keeps the rest.
        seeds: How many seeds each variant gets, counting up from the setting `seed`.
        jobs: The number of worker processes.
        variants: Train only these, by name or by a pattern such as `plain-*`.
        group: For topic-density, the column that says which group a dialogue is from.
        trials: For search, how many settings to try.
        tables_only: Train nothing, and report the runs that are finished.
        **settings: Fields of `Config`, which win over `config`.

    Returns:
        Each study's summary, a row a variant.
    """
    # A study that lacks its extra says so here, before the slow extraction.
    kinds = {name: study_class(name) for name in _listed(names) or [""]}
    require_counts(1, seeds=seeds, jobs=jobs, trials=trials)
    given = combine(data.config if isinstance(data, PreparedData) else None, config, settings)
    device, results = choose_device(given.device), Results(spare_runs(Path(out)))
    results.folder.mkdir(parents=True, exist_ok=True)
    data = data.under(given) if isinstance(data, PreparedData) else prepare(data, given)
    if not len(data.splits["val"]):
        raise InputError(
            "a study needs validation data; mark some dialogues val, or give five different "
            "dialogues or more and a val_fraction above 0"
        )
    for table in (results.folder / f"{name}.csv" for name in kinds):
        if table.resolve() in {source.resolve() for source in data.corpus.sources}:
            raise InputError(f"{table}: this is an input file; write the study to another folder")
    data = replace(data, corpus=replace(data.corpus, vectors={}))  # workers need only the scaled

    planner = Planner(data, given, seeds)
    studies = [kind(name, planner, results, group, trials) for name, kind in kinds.items()]
    chosen = _chosen([job for study in studies for job in study.jobs], variants)
    if not tables_only:
        missing = {job.key for job in chosen if results.read(job.key) is None}
        if chosen:
            logger.info("%d of %d runs to train", len(missing), len({job.key for job in chosen}))
        adaptive = [study for study in studies if study.adaptive]
        if workers := jobs if adaptive else min(jobs, len(missing)):
            run_workers(partial(_work, data, results, chosen, adaptive), workers, device)
        for study in studies:
            study.measure([job for job in chosen if job.study == study.name], device)

    from erc_graph.studies.report import write_report  # workers never need matplotlib

    return {study.name: write_report(study) for study in studies}


def _work(
    data: PreparedData,
    results: Results,
    jobs: list[Job],
    adaptive: list[Study],
    device: torch.device,
) -> None:
    runner = Runner(data, results, device)
    runner.finish(jobs)
    for study in adaptive:
        study.explore(runner.finish)


def _chosen(jobs: list[Job], variants: str | Sequence[str] | None) -> list[Job]:
    patterns = _listed(variants or [])
    known = dict.fromkeys(job.variant.name for job in jobs)
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in known):
            raise InputError(
                f"no variant matches {pattern!r}; there are {', '.join(known) or 'none'}"
            )
    return [j for j in jobs if any(fnmatchcase(j.variant.name, p) for p in patterns or ["*"])]


def _listed(names: str | Sequence[str]) -> list[str]:
    text = names if isinstance(names, str) else ",".join(names)
    return text.lower().replace(",", " ").split()
