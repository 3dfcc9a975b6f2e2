"""Fit the small classifiers of seven emotions that `erc-graph label` ships with.

    python benchmarks/fit_prior.py GOEMOTIONS_FOLDER [--encoders NAME ...]

The folder holds GoEmotions in Ekman's classes: `labels.txt`, `train.tsv`, `dev.tsv`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import erc_graph as eg
from erc_graph.data.prior import Prior
from erc_graph.data.scaling import Scaler
from erc_graph.emotions import USUAL_SEVEN
from erc_graph.features import extract_features
from erc_graph.features.language import ENGLISH_ENCODER, MULTILINGUAL_ENCODER

MOST_A_CLASS, TURNS, PENALTY = 4000, 8, 2000
ROLES = ["Ann", "Bo", "Customer", "Agent", "A", "B"]


def as_dialogues(folder: Path) -> eg.Corpus:
    """Comments that have one label, dealt into dialogues with and without named speakers.

    Turns are read in context, so the classifier must learn to pass over its neighbours' words.
    """
    names = (folder / "labels.txt").read_text().split()
    how = {"sep": "\t", "names": ["text", "label", "id"], "quoting": 3, "dtype": str}
    table = pd.concat(pd.read_csv(folder / f"{split}.tsv", **how) for split in ("train", "dev"))
    table = table[~table["label"].str.contains(",")].sample(frac=1, random_state=0)
    table = table.groupby("label").head(MOST_A_CLASS).sample(frac=1, random_state=0)
    rows = np.arange(len(table))
    strangers = [f"{row // TURNS}-{row % 2}" for row in rows]
    speakers = np.where(
        rows // TURNS % 2, np.random.default_rng(0).choice(ROLES, len(rows)), strangers
    )
    labels = [names[int(label)] for label in table["label"]]
    table = table[["text"]].assign(dialogue=rows // TURNS, speaker=speakers, label=labels)
    corpus = eg.read_corpus(table, label_names=USUAL_SEVEN)
    corpus.turns["role"] = np.where(np.isin(speakers, ROLES), speakers, "")
    return corpus


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--encoders", nargs="+", default=[ENGLISH_ENCODER, MULTILINGUAL_ENCODER])
    parser.add_argument("--store")
    args = parser.parse_args()
    corpus = as_dialogues(args.folder)
    y = pd.Index(USUAL_SEVEN).get_indexer(corpus.turns["label"])
    for encoder in args.encoders:
        features = extract_features(corpus, {"text": encoder}, store=args.store)
        scaler = Scaler.fit(x := features.vectors["text"], np.arange(len(y)))
        fit = LogisticRegression(alpha=PENALTY, max_iter=300).fit(scaler(x), y)
        Prior(scaler, fit.coef_, fit.intercept_).write(features.sources["text"])


if __name__ == "__main__":
    main()
