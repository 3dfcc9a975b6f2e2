"""From raw text to labels: runs and their exports against the peer classifier.

    python benchmarks/text_to_labels.py --runs default=RUN fast=RUN --tables meld=TEST.csv ...

Writes two files to `results`:

text_to_labels: turns a second on the first 3,000 of each table, a third at a time and each side in
    turn, with models loaded and an empty feature store. The peer's head is untrained.
deployment: on the first table, how many labels float32 and the export share with the run; and the
    seconds from starting Python to the last answer, for one turn and for the whole table.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import transformers as hf
from peer_classifier import NAME, in_int8, new_model
from timing import seconds, write_csv

import erc_graph as eg

_FIRST_ANSWER = "from labeller import Labeller; Labeller('.').predict([{'text': 'I got the job!'}])"


def dialogues_of(table: str, most: int = 3000) -> list[list[dict]]:
    corpus = eg.read_corpus(table, labels=False)
    turns = corpus.turns.iloc[corpus.order[:most]][["speaker", "text"]].to_dict("records")
    return [turns[a:b] for a, b in zip(corpus.ptr, corpus.ptr[1:], strict=False) if b <= most]


def race(sides: dict, dialogues: list[list[dict]]) -> list[dict]:
    for label in sides.values():
        label([[{"speaker": "Ann", "text": "Warming up."}]])
    parts = [dialogues[start::3] for start in range(3)]
    speeds = [
        {n: sum(map(len, p)) / seconds(partial(label, p), repeats=1) for n, label in sides.items()}
        for p in parts
    ]
    return [
        {
            "side": name,
            "turns_a_second": statistics.median(each[name] for each in speeds),
            "times_the_peer": statistics.median(each[name] / each["peer"] for each in speeds),
        }
        for name in sides
    ]


def deployment(run: str, export: Path, table: str, scratch: Path) -> dict:
    dialogues = dialogues_of(table)

    def labels(model) -> np.ndarray:
        return np.array([turn["label"] for each in model.predict(dialogues) for turn in each])

    def python(*arguments: str, cwd: Path | None = None) -> float:
        command = [sys.executable, *arguments]
        return seconds(partial(subprocess.run, command, cwd=cwd, check=True), repeats=1)

    def predict(data: str) -> float:
        flags = ["--out", f"{scratch}/out.csv", "--store", tempfile.mkdtemp(dir=scratch)]
        return python("-m", "erc_graph", "predict", run, data, "-q", "--allow-missing", *flags)

    own, exact = eg.load(run, store=scratch), eg.load(run, store=scratch)
    exact.context_encoder.int8, expected = False, labels(own)
    (scratch / "one.csv").write_text("dialogue,speaker,text\n1,Ann,I got the job!\n")
    first = [python("-c", _FIRST_ANSWER, cwd=export) for _ in range(5)]
    return {
        "turns": len(expected),
        "float32_agrees": 100 * float(np.mean(labels(exact) == expected)),
        "export_agrees": 100 * float(np.mean(labels(eg.portable.Labeller(export)) == expected)),
        "export_mb": sum(file.stat().st_size for file in export.glob("*.onnx")) / 1e6,
        "export_first_answer_s": statistics.median(first),
        "predict_one_turn_s": predict(f"{scratch}/one.csv"),
        "predict_table_s": predict(table),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for flag in ("--runs", "--tables"):
        parser.add_argument(flag, nargs="+", required=True, type=lambda pair: pair.split("=", 1))
    args = parser.parse_args()
    peer = in_int8(new_model(7), hf.AutoTokenizer.from_pretrained(NAME))
    sides = {"peer": lambda some: peer([turn["text"] for each in some for turn in each]).argmax(1)}
    with tempfile.TemporaryDirectory() as scratch:
        for name, run in args.runs:
            sides[name] = eg.load(run, store=Path(scratch, "store")).predict
            export = eg.export(run, Path(scratch, name))
            sides[f"{name}, exported"] = eg.portable.Labeller(export).predict
        rows = [
            {"table": name} | row
            for name, table in args.tables
            for row in race(sides, dialogues_of(table))
        ]
        print(write_csv("text_to_labels", rows).read_text())
        rows = [
            {"run": name} | deployment(run, Path(scratch, name), args.tables[0][1], Path(scratch))
            for name, run in args.runs
        ]
        print(write_csv("deployment", rows).read_text())


if __name__ == "__main__":
    main()
