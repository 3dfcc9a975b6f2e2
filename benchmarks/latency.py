"""Latency from raw text: a streamed turn early and late, and one whole dialogue.

    python benchmarks/latency.py MELD_FOLDER

The runs are past-only and barely trained, which changes no time. A streamed figure is over 20
turns around the one named, and the early and the late stream are given the same ones in turn.
"""

import statistics
import sys
import tempfile
from functools import partial

import numpy as np
from timing import seconds, write_csv

import erc_graph as eg
from erc_graph.data.dialogues import select

RUNS = {
    "default": {},
    "fast": {"fast": True},
    "fine-tuned distilroberta-base": {"finetune": "distilbert/distilroberta-base"},
}


def milliseconds(predict, given) -> float:
    return 1e3 * seconds(partial(predict, given), repeats=1)


def measure(predictor: eg.Predictor, spoken: list[dict]) -> dict[str, list[float]]:
    streams = {number: predictor.stream() for number in (20, 2000)}
    for number, stream in streams.items():
        for turn in spoken[: number - 10]:
            stream.predict(turn)
    times = [[milliseconds(s.predict, turn) for s in streams.values()] for turn in spoken[-20:]]
    whole = [milliseconds(predictor.predict, spoken[at : at + 10]) for at in range(2000, 2200, 10)]
    by_turn = zip(streams, zip(*times, strict=True), strict=True)
    return {f"streamed turn {number}": ms for number, ms in by_turn} | {"10 turns": whole}


corpus, rows = eg.read_corpus(sys.argv[1], modalities=["text"]), []
spoken = corpus.turns.drop_duplicates("text")[["speaker", "text"]].to_dict("records")
few = select(corpus, np.arange(0, len(corpus.ptr) - 1, 25))
for name, settings in RUNS.items():
    with tempfile.TemporaryDirectory() as store:
        shared = {"past_only": True, "epochs": 1, "device": "cpu", "store": store}
        predictor = eg.train(few, config=settings | shared, modalities=["text"])
        rows += [
            {"run": name, "task": task, "median_ms": statistics.median(ms)}
            | {"mean_ms": statistics.mean(ms)}
            for task, ms in measure(predictor, spoken).items()
        ]
print(write_csv("latency", rows).read_text())
