"""The default run with TopicDiff under several settings, on validation data alone; one seed.

python benchmarks/topicdiff_tuning.py DATA... [--store DIR]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import write_csv

import erc_graph as eg

MOST_DIALOGUES = 2000  # of a corpus that has over twice as many
FASTER = {"vae_lr": 1e-3, "score_lr": 3e-3}
SETTINGS = {
    "none": False,
    "published rates": {"vae_lr": 1e-4, "score_lr": 1e-5},
    "higher rates": FASTER,
    "pooled": FASTER | {"pooled": True},
    "no diffusion": FASTER | {"diffusion": False},
    "more noise": FASTER | {"sigma_max": 1.5, "num_steps": 4},
    "fewer topics": FASTER | {"beta": 4, "num_topics": 10},
    "gradients to the host": FASTER | {"detach_input": False, "alpha": 0.003, "beta": 0.003},
}


def scores(source: str, store: str | None) -> list[dict]:
    data = eg.training.prepare(source, store=store)
    if len(train := data.splits["train"]) > 2 * MOST_DIALOGUES:
        train = np.sort(np.random.default_rng(0).permutation(train)[:MOST_DIALOGUES])
    data = replace(data, splits=data.splits | {"train": train, "test": train[:0]})
    runs = {name: eg.train(data, topicdiff=topics).metrics for name, topics in SETTINGS.items()}
    return [
        {"corpus": Path(source).stem, "setting": name, "val_weighted_f1": run["val"]["weighted_f1"]}
        for name, run in runs.items()
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", nargs="+")
    parser.add_argument("--store")
    args = parser.parse_args()
    write_csv("topicdiff_tuning", [row for each in args.data for row in scores(each, args.store)])
