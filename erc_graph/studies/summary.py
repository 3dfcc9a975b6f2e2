"""A study's runs as a table, and their means, intervals and tests."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from erc_graph.studies.comparison import holm, mean_and_margin, paired_bootstrap, paired_test
from erc_graph.studies.plan import Job
from erc_graph.studies.results import Results
from erc_graph.targets import Target
from erc_graph.targets.base import by_output

_SPLITS = ("val", "test")


def run_table(jobs: Sequence[Job], results: Results) -> pd.DataFrame:
    """A row for each finished job. A class's or a dimension's score ends in its name."""
    rows = []
    for job in jobs:
        if not (record := results.read(job.key)):
            continue
        row = {"variant": job.variant.name, "seed": job.config.seed, "key": job.key}
        row |= {"diverged": "diverged" in record, "device": record["device"]}
        row["best_epoch"], names = record.get("best_epoch"), job.data.target.score_names
        for split in _SPLITS:
            scores = _completed(record.get(job.variant.part(split)) or {}, job.data.target)
            row |= {f"{split}_{name}": float(scores.get(name, np.nan)) for name in names}
            for score, values in by_output(scores).items():
                row |= {f"{split}_{score}_{name}": value for name, value in values.items()}
            rest = scores.get("overlap", {}).get("scores_without") or {}
            row |= {f"{split}_{name}_without_overlap": rest[name] for name in names if name in rest}
        rows.append(row)
    return pd.DataFrame(rows)


def _completed(scores: dict[str, Any], target: Target) -> dict[str, Any]:
    """A record of 0.1.0 lacks some scores that its confusion matrix gives."""
    if "confusion_matrix" not in scores:
        return scores
    matrix = np.array(scores["confusion_matrix"])
    return target.from_tallies(np.stack([matrix.diagonal(), matrix.sum(0), matrix.sum(1)])) | scores


def summarise(
    jobs: Sequence[Job],
    runs: pd.DataFrame,
    results: Results,
    further: Callable[[Job], dict[str, Any]],
) -> pd.DataFrame:
    """A row for each variant that has a finished run. Diverged runs are counted, not averaged."""
    rows, firsts = [], {job.variant.name: job for job in first_seeds(jobs)}
    target = jobs[0].data.target
    tested = [f"{split}_{name}" for split in _SPLITS for name in target.score_names]
    for job in firsts.values():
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
        is_compared = variant.reference != variant.name and not reference.empty
        row["reference"] = variant.reference if is_compared else None
        for metric in dict.fromkeys([*tested, *own.filter(regex="^(val|test)_")]):
            row[metric], row[f"{metric}_ci"] = mean_and_margin(distinct[metric])
            row[f"{metric}_sd"] = distinct[metric].std()
            if is_compared and metric in tested:
                test = paired_test(own[metric], reference[metric])
                row[f"{metric}_diff"], row[f"{metric}_p"] = test
        if is_compared:
            sides = [(own, job), (reference, firsts[variant.reference])]
            row |= _over_dialogues(job.data.target, sides, results)
        rows.append(row | further(job))
    summary = pd.DataFrame(rows)
    p_values = [f"{metric}_{kind}" for metric in tested for kind in ("p", "boot_p")]
    corrected = {f"{name}_holm": holm(summary[name]) for name in p_values if name in summary}
    return pd.concat([summary, pd.DataFrame(corrected)], axis=1).dropna(axis="columns", how="all")


def _over_dialogues(
    target: Target, sides: list[tuple[pd.DataFrame, Job]], results: Results
) -> dict[str, float]:
    """The paired bootstrap on the test split, or else on validation, over the seeds of both."""
    split = "test" if sides[0][0].filter(regex="^test_").notna().any(axis=None) else "val"
    own, reference = (
        {
            seed: answers
            for seed, key in runs["key"].items()
            if (answers := results.read_answers(key, job.variant.part(split)))
        }
        for runs, job in sides
    )
    if not (seeds := sorted(own.keys() & reference.keys())):
        return {}
    found = paired_bootstrap(target, [own[s] for s in seeds], [reference[s] for s in seeds])
    return {
        f"{split}_{name}_boot_{kind}": value
        for name, values in found.items()
        for kind, value in zip(("low", "high", "p"), values, strict=True)
    }


def first_seeds(jobs: Sequence[Job]) -> list[Job]:
    """One job of each variant."""
    return [job for job in jobs if job.config.seed == jobs[0].config.seed]
