"""From study names and data to finished runs, tables and plots."""

import logging
import os
import re
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from erc_graph.config import CUSTOM, ConfigLike, combine
from erc_graph.data import PreparedData
from erc_graph.devices import choose_device
from erc_graph.errors import InputError
from erc_graph.files import spare_runs
from erc_graph.models.options import require_counts
from erc_graph.studies.catalog import is_study_file, list_studies, study_class
from erc_graph.studies.corpora import named_corpora
from erc_graph.studies.named import Named, checked_variants, read_variants
from erc_graph.studies.plan import Job, Planner
from erc_graph.studies.results import Results
from erc_graph.studies.runner import Runner
from erc_graph.studies.study import Study
from erc_graph.studies.tables import Layout
from erc_graph.studies.workers import run_workers

logger = logging.getLogger(__name__)

Names = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def run_study(
    names: Names,
    data: Any,
    out: str | os.PathLike[str],
    config: ConfigLike = None,
    *,
    seeds: int = 5,
    jobs: int = 1,
    variants: str | Sequence[str] | Mapping[str, ConfigLike] | None = None,
    reference: str | None = None,
    scores: str | Sequence[str] | None = None,
    spread: str = "ci",
    group: str | None = None,
    trials: int = 24,
    tables_only: bool = False,
    **settings: Any,
) -> dict[str, pd.DataFrame]:
    """Train whichever runs of some studies `out` lacks, and write their tables and plots there.

    Args:
        names: One or more of those that `erc-graph study --help` lists, or YAML files of variants.
        data: Anything that `train` takes; or a list of corpora, or a mapping of names to them.
        out: The folder of results. Studies, processes and machines may share one.
        config: As in `train`. Each variant changes what it studies and keeps the rest.
        seeds: How many seeds each variant gets, counting up from the setting `seed`.
        jobs: The number of worker processes.
        variants: Train only these, by name or by a pattern such as `plain-*`. A mapping of names to
            settings is a study of your own, under the one of `names`.
        reference: The variant that the others are tested against, in place of the study's own.
        scores: Those that the table shows, such as `customary`, `accuracy`, `per_class` and
            `val_macro_f1`. The first is tested.
        spread: What follows each mean: `ci`, its 95% interval, or `sd`, the standard deviation.
        group: For topic-density, the column that says which group a dialogue is from.
        trials: For search, how many settings to try.
        tables_only: Train nothing, and report the runs that are finished.
        **settings: Fields of `Config`, which win over `config`.

    Returns:
        Each study's summary, with a row for each of these corpora and each variant.
    """
    # A study that lacks its extra says so here, before the slow extraction.
    kinds = _kinds(names, variants if isinstance(variants, Mapping) else None)
    patterns = [] if isinstance(variants, Mapping) else _listed(variants or [])
    require_counts(1, seeds=seeds, jobs=jobs, trials=trials)
    layout = Layout(_listed(scores or []), spread)
    if callable(settings.get("model")):
        settings["model"] = CUSTOM
    results = Results(spare_runs(Path(out)))
    results.folder.mkdir(parents=True, exist_ok=True)

    planned = []
    for corpus, source in named_corpora(data).items():
        prepared = source.config if isinstance(source, PreparedData) else None
        device = choose_device((given := combine(prepared, config, settings)).device)
        planner = Planner(corpus, source, given, seeds)
        layout.check(planner.data.target)
        for table in (results.folder / f"{name}.csv" for name in kinds):
            if table.resolve() in {file.resolve() for file in planner.data.corpus.sources}:
                raise InputError(
                    f"{table}: this is an input file; write the study to another folder"
                )
        for name, kind in kinds.items():
            planned.append(kind(name, planner, results, group, trials, reference))
    chosen = _chosen([job for study in planned for job in study.jobs], patterns)
    if not tables_only:
        missing = {job.key for job in chosen if results.read(job.key) is None}
        if chosen:
            logger.info("%d of %d runs to train", len(missing), len({job.key for job in chosen}))
        adaptive = [study for study in planned if study.adaptive]
        if workers := jobs if adaptive else min(jobs, len(missing)):
            waiting = [job for job in chosen if job.key in missing]
            run_workers(partial(_work, results, waiting, adaptive), workers, device)
        for study in planned:
            study.measure(_chosen(study.jobs, patterns, strict=False), device)

    from erc_graph.studies.report import write_report  # workers never need matplotlib

    wanted = {(job.study, job.variant.name) for job in chosen}
    return {
        name: write_report([study for study in planned if study.name == name], wanted, layout)
        for name in kinds
    }


def _kinds(names: Names, own: Mapping[str, ConfigLike] | None) -> dict[str, Callable[..., Study]]:
    """What makes each study, by the name of its files."""
    given = [names] if isinstance(names, str | os.PathLike) else list(names)
    files = [Path(each).expanduser() for each in given if is_study_file(each)]
    words = _listed([os.fspath(each) for each in given if not is_study_file(each)])
    if own is not None and len(given) != 1:
        raise InputError("a mapping of variants is one study; give it one name")
    named = {file.stem: read_variants(file) for file in files}
    if own is not None:
        named, words = {os.fspath(given[0]): checked_variants(own)}, []
    for name in named:
        if name.lower() in list_studies() or not re.fullmatch(r"\w[\w +-]*", name):
            raise InputError(
                f"{name!r} cannot name a study of your own; use letters, digits and -, and none "
                f"of {', '.join(list_studies())}"
            )
    kinds: dict[str, Callable[..., Study]] = {
        word.lower(): study_class(word.lower()) for word in words or ([] if named else [""])
    }
    return kinds | {name: partial(Named, settings=each) for name, each in named.items()}


def _work(results: Results, jobs: list[Job], adaptive: list[Study], device: torch.device) -> None:
    runner = Runner(results, device)
    runner.finish(jobs)
    for study in adaptive:
        study.explore(runner.finish)


def _chosen(jobs: list[Job], patterns: list[str], strict: bool = True) -> list[Job]:
    def fits(name: str, pattern: str) -> bool:
        return fnmatchcase(name.lower().replace(" ", "_"), pattern.lower())

    known = dict.fromkeys(job.variant.name for job in jobs)
    for pattern in patterns if strict else ():
        if not any(fits(name, pattern) for name in known):
            raise InputError(
                f"no variant matches {pattern!r}; there are {', '.join(known) or 'none'}"
            )
    return [job for job in jobs if any(fits(job.variant.name, p) for p in patterns or ["*"])]


def _listed(names: str | Sequence[str]) -> list[str]:
    text = names if isinstance(names, str) else ",".join(names)
    return text.replace(",", " ").split()
