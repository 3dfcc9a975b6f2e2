"""A study's runs as a table, and their means, intervals and tests."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
from scipy import stats

from erc_graph.studies.plan import Job
from erc_graph.studies.results import Results

METRICS = [f"{split}_{name}" for split in ("val", "test") for name in ("weighted_f1", "macro_f1")]


def run_table(jobs: Sequence[Job], results: Results) -> pd.DataFrame:
    """A row for each finished job.

    Class names are the only text here that comes from the data. Each follows a prefix, so a
    spreadsheet cannot take it for a formula.
    """
    rows = []
    for job in jobs:
        if not (record := results.read(job.key)):
            continue
        row = {"variant": job.variant.name, "seed": job.config.seed, "key": job.key}
        row |= {"diverged": "diverged" in record, "device": record["device"]}
        row |= {"best_epoch": record.get("best_epoch"), **dict.fromkeys(METRICS, math.nan)}
        for split in ("val", "test"):
            if scores := record.get(split):
                row |= {f"{split}_{m}": scores[m] for m in ("weighted_f1", "macro_f1", "accuracy")}
                row |= {f"{split}_f1_{name}": f1 for name, f1 in scores["per_class_f1"].items()}
                if rest := scores.get("overlap", {}).get("scores_without"):
                    row[f"{split}_weighted_f1_without_overlap"] = rest["weighted_f1"]
        rows.append(row)
    return pd.DataFrame(rows)


def summarise(
    jobs: Sequence[Job], runs: pd.DataFrame, further: Callable[[Job], dict[str, Any]]
) -> pd.DataFrame:
    """A row for each variant that has a finished run. Diverged runs are counted, not averaged."""
    rows = []
    for job in first_seeds(jobs):
        variant = job.variant
        own, reference = (
            runs[runs["variant"] == name].set_index("seed")
            for name in (variant.name, variant.reference)
        )
        if own.empty:
            continue
        distinct = own.drop_duplicates("key")
        row: dict[str, Any] = {"variant": variant.name, "line": variant.line, "x": variant.x}
        row |= {"runs": len(distinct), "diverged": int(distinct["diverged"].sum())}
        row["reference"] = None if variant.reference == variant.name else variant.reference
        for metric in METRICS:
            row[metric], row[f"{metric}_ci"] = mean_and_margin(distinct[metric])
            if row["reference"]:
                test = paired_test(own[metric], reference[metric])
                row[f"{metric}_diff"], row[f"{metric}_p"] = test
        for name in own.filter(regex="^(val|test)_weighted_f1_without_overlap$"):
            row[name] = distinct[name].mean()
        row |= further(job)
        rows.append(row)
    return pd.DataFrame(rows).dropna(axis="columns", how="all")


def first_seeds(jobs: Sequence[Job]) -> list[Job]:
    """One job of each variant."""
    return [job for job in jobs if job.config.seed == jobs[0].config.seed]


def mean_and_margin(values: pd.Series) -> tuple[float, float]:
    """The mean, and half the width of its 95% interval by Student's t."""
    return values.mean(), stats.t.ppf(0.975, values.count() - 1) * values.sem()


def paired_test(values: pd.Series, reference: pd.Series) -> tuple[float, float]:
    """The mean difference over the seeds that both have, and its two-sided p-value."""
    differences = (values - reference).dropna()
    # Without spread there is no t statistic.
    testable = len(differences) > 1 and differences.std() > 1e-9
    return differences.mean(), stats.ttest_1samp(differences, 0).pvalue if testable else math.nan
