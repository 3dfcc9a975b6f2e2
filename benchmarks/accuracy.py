"""Score the default run beside its ablations and baselines, on any corpora.

    python benchmarks/accuracy.py DATA... --runs FOLDER [--seeds 3] [--variants default,no-graph]

Runs that FOLDER holds already are not trained again. Every run there goes into
`results/accuracy.csv`, a row a run.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from timing import write_csv

import erc_graph as eg
from erc_graph.features.language import languages
from erc_graph.studies.catalog.models import logistic_regression

VARIANTS = {
    "default": {},
    "float32": {},  # with the features of `EXTRACTORS`
    "no-graph": {"model_options": {"num_layers": 0}},
    "paper": {"paper": True},
    "balanced": {"balanced": True},
    "past-only": {"past_only": True},
    "finetune": {"finetune": True},
    "fast": {"fast": True},
    "0.1.0": {"paper": True},  # with the features of `first_release`
}
EXTRACTORS = {"float32": {"text": {"precision": "float32"}}}


def first_release(data: str) -> dict:
    """The text features of release 0.1.0, whose default run the paper's model then repeats."""
    english = languages(eg.read_corpus(data).turns["text"].tolist()) == ["en"]
    other = {"model": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"}
    return {"text": {"kind": "text-encoder"} | ({} if english else other)}


def train_missing(data: str, folder: Path, variant: str, seeds: int, store: str | None) -> None:
    if variant == "logistic-regression":
        if not (file := folder / f"{variant}-0/metrics.json").exists():
            prepared = eg.training.prepare(data, store=store)
            answers = logistic_regression(prepared)[1]
            scores = {split: each.scores(prepared.target, split) for split, each in answers.items()}
            file.parent.mkdir(parents=True)
            file.write_text(json.dumps(scores))
        return
    if missing := [seed for seed in range(seeds) if not (folder / f"{variant}-{seed}").exists()]:
        extractors = first_release(data) if variant == "0.1.0" else EXTRACTORS.get(variant, {})
        prepared = eg.training.prepare(data, VARIANTS[variant], extractors=extractors, store=store)
        for seed in missing:
            eg.train(prepared, folder / f"{variant}-{seed}", seed=seed)


def micro_f1_without_commonest(scores: dict) -> float:
    """DailyDialog's customary score, where the commonest class is `no emotion`."""
    matrix = np.array(scores["confusion_matrix"])
    rest = np.arange(len(matrix)) != matrix.sum(1).argmax()
    return 200 * matrix.diagonal()[rest].sum() / (matrix[rest].sum() + matrix[:, rest].sum())


def rows_of(file: Path) -> list[dict]:
    """The run's scores, and those of any other classifier that its metrics hold."""
    metrics, (variant, _, seed) = json.loads(file.read_text()), file.parent.name.rpartition("-")
    parts = {"run": metrics} | {k: metrics[k] for k in ("baseline", "model") if k in metrics}
    return [
        {"corpus": file.parents[1].name, "variant": variant, "seed": int(seed), "of": name}
        | {f"{s}_{k}": part[s][k] for s in ("val", "test") for k in ("weighted_f1", "macro_f1")}
        | {"test_micro_f1_without_commonest": float(micro_f1_without_commonest(part["test"]))}
        | dict(
            zip(
                ("test_low", "test_high"),
                part["test"].get("weighted_f1_interval", ()),
                strict=False,
            )
        )
        for name, part in parts.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", nargs="*")
    parser.add_argument("--runs", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--variants", default="default,no-graph,0.1.0,logistic-regression")
    parser.add_argument("--store")
    args = parser.parse_args()
    for data in args.data:
        for variant in args.variants.split(","):
            train_missing(data, args.runs / Path(data).stem, variant, args.seeds, args.store)
    files = sorted(args.runs.glob("*/[!.]*/metrics.json"))
    table = pd.read_csv(write_csv("accuracy", [row for file in files for row in rows_of(file)]))
    print(
        table.drop(columns="seed").groupby(["corpus", "variant", "of"]).mean().round(2).to_string()
    )


if __name__ == "__main__":
    main()
