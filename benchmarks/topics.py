"""How well learnt topics recover a corpus's real ones, beside PCA and a plain VAE as wide.

    python benchmarks/topics.py DAILYDIALOG [--column topic] [--store DIR]

A dialogue is the mean of its turns' topics; or, if `pooled`, the topics of its turns' mean. k-means
on the training dialogues finds as many clusters as there are real topics, and the score is their
adjusted mutual information (AMI, times 100) on held-out dialogues. Each method's setting is chosen
on validation with one seed, and then scored over three. Only those get a test score.
"""

import argparse
from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd
import torch
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_mutual_info_score
from timing import write_csv

import erc_graph as eg
from erc_graph.data import PreparedData
from erc_graph.reports.topics import topic_values

WIDTH, STEPS, ROWS, SEEDS, STARTS = 20, 2000, 128, 3, 8

Embed = Callable[[np.ndarray], np.ndarray]


def grid(**values: list) -> list[dict]:
    return [dict(zip(values, each, strict=True)) for each in product(*values.values())]


VAE = {"vae_lr": [3e-4, 1e-3], "beta": [0.5, 2.0]}
CANDIDATES = {
    "pca": grid(whiten=[False, True]),
    "vae": grid(**VAE, dropout=[0.0, 0.25], diffusion=[False]),
    "topicdiff": grid(**VAE, sigma_max=[0.25, 1.0], score_lr=[3e-3]),
    "topicdiff, published settings": [{}],
}


def fit(method: str, x: np.ndarray, seed: int, options: dict) -> Embed:
    if method == "pca":
        return PCA(WIDTH, random_state=seed, **options).fit(x).transform
    torch.manual_seed(seed)
    rows, model = torch.from_numpy(x), eg.TopicDiff(x.shape[1], WIDTH, **options)
    optimizer = torch.optim.Adam(model.parameter_groups(), fused=True)
    for _ in range(STEPS):
        optimizer.zero_grad()
        model(rows[torch.randint(len(rows), (ROWS,))]).loss.backward()
        optimizer.step()
    model.eval().requires_grad_(False)
    return lambda x: np.vstack([model(part).topics for part in torch.from_numpy(x).split(4096)])


class Scorer:
    def __init__(self, data: PreparedData, column: str) -> None:
        self.data, dialogues = data, data.dialogues
        real = pd.factorize(data.corpus.table[column])[0][dialogues.order[dialogues.ptr[:-1]]]
        self.count, self.real = real.max() + 1, {s: real[d] for s, d in data.splits.items()}
        self.turns = {
            s: dialogues.vectors["text"][dialogues.rows(d)] for s, d in data.splits.items()
        }
        self.dialogues = {split: self.means(split, x) for split, x in self.turns.items()}

    def means(self, split: str, x: np.ndarray) -> np.ndarray:
        lengths = self.data.dialogues.lengths(self.data.splits[split])
        return np.add.reduceat(x, lengths.cumsum() - lengths) / lengths[:, None].astype(np.float32)

    def agreement(self, points: dict[str, np.ndarray]) -> dict[str, float]:
        fits = [KMeans(self.count, random_state=k).fit(points["train"]) for k in range(STARTS)]
        return {
            f"{split}_ami": 100
            * np.mean([adjusted_mutual_info_score(self.real[split], f.predict(x)) for f in fits])
            for split, x in points.items()
            if split != "train"
        }

    def alone(self, method: str, pooled: bool, seed: int, options: dict, *splits: str) -> dict:
        inputs = self.dialogues if pooled else self.turns
        embed = fit(method, inputs["train"], seed, options)
        points = {split: embed(inputs[split]) for split in ("train", *splits)}
        scores = self.agreement(
            points if pooled else {s: self.means(s, x) for s, x in points.items()}
        )
        return {"method": method, "pooled": pooled, "options": str(options), "seed": seed} | scores

    def in_mmgcn(self, pooled: bool) -> dict:
        """The topics that the default run learns, which are of its encodings of the text."""
        data, run = self.data, eg.train(self.data, topicdiff={"pooled": pooled}, progress=False)
        points = {
            split: self.means(split, topic_values(run, data.dialogues, chosen)["text"])
            for split, chosen in data.splits.items()
        }
        return {"method": "in mmgcn", "pooled": pooled, "options": "", "seed": 0} | self.agreement(
            points
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument("--column", default="topic")
    parser.add_argument("--store")
    args = parser.parse_args()
    scorer, rows = Scorer(eg.training.prepare(args.data, store=args.store), args.column), []
    for pooled, (method, candidates) in product([False, True], CANDIDATES.items()):
        tried = [scorer.alone(method, pooled, 0, options, "val") for options in candidates]
        best = candidates[np.argmax([row["val_ami"] for row in tried])]
        rows += tried + [scorer.alone(method, pooled, s, best, "val", "test") for s in range(SEEDS)]
        print(rows[-1], flush=True)
    rows.append(scorer.in_mmgcn(pooled=True))
    table = pd.read_csv(write_csv("topics", rows)).dropna(subset="test_ami")
    groups = table.groupby(["pooled", "method", "options"], dropna=False)[["val_ami", "test_ami"]]
    print(groups.agg(["mean", "std"]).round(1).to_string())


if __name__ == "__main__":
    main()
