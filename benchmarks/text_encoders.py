"""Compare frozen text encoders and their layers by logistic regression on the validation split.

python benchmarks/text_encoders.py MELD_FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from erc_graph.features import TextEncoder
from erc_graph.io import read_corpus

CANDIDATES = {
    "sentence-transformers/all-MiniLM-L6-v2": [[3], [6]],
    "distilbert/distilroberta-base": [[3], [6], [3, 4, 5, 6]],
    "FacebookAI/roberta-base": [[4], [6], [8], [10], [12], [5, 6, 7, 8]],
}
INVERSE_PENALTY = 0.004


def score(x, y, train):
    model = make_pipeline(
        StandardScaler(), LogisticRegression(alpha=1 / INVERSE_PENALTY, max_iter=300)
    )
    model.fit(x[train], y[train])
    f1 = f1_score(y[~train], model.predict(x[~train]), average="weighted")
    loss = log_loss(y[~train], model.predict_proba(x[~train]))
    return {"val_weighted_f1": round(100 * f1, 1), "val_log_loss": round(loss, 3)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--out", default=Path(__file__).parent / "results" / "text_encoders.csv")
    args = parser.parse_args()

    turns = read_corpus(args.data).turns.query("split in ('train', 'val')")
    texts, inverse = np.unique(turns["text"].to_numpy(str), return_inverse=True)
    labels, train = turns["label"].to_numpy(str), (turns["split"] == "train").to_numpy()
    rows = []
    for model, choices in CANDIDATES.items():
        encoder = TextEncoder(model, [layer for choice in choices for layer in choice])
        states = encoder.extract_layers(texts.tolist())
        for choice in choices:
            x = states[:, np.isin(encoder.layers, choice)].mean(axis=1)[inverse]
            layers = " ".join(map(str, choice))
            rows.append({"model": model, "layers": layers, **score(x, labels, train)})
            print(rows[-1], flush=True)
    pd.DataFrame(rows).to_csv(args.out, index=False)


if __name__ == "__main__":
    main()
