"""Labelling with no labels, and with a few.

    python benchmarks/labelling.py scores DATA[:SPLIT]...   # beside the bare teacher
    python benchmarks/labelling.py speed DATA[:SPLIT]...    # the command, from an empty store
    python benchmarks/labelling.py curve DATA --work FOLDER [--split test] [--seeds 0 1 2 3 4]

`curve` keeps each result in FOLDER, so several jobs can share it and a killed one goes on.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import f1_score
from timing import RESULTS, write_csv

import erc_graph as eg
from erc_graph.files import cache_dir
from erc_graph.labelling.opinions import scores_of
from erc_graph.labelling.statements import read_statements
from erc_graph.labelling.teacher import Teacher, default_teacher
from erc_graph.reports.conversations import dialogue_names

COUNTS = (50, 200, 800)
WAYS = ("suggested, from the run", "random, from the run", "random, from nothing")


def turns_of(data: str) -> pd.DataFrame:
    """In spoken order, under the names and numbers that a sheet from `suggest` has."""
    path, _, split = data.partition(":")
    corpus = eg.read_corpus(path)
    table = corpus.turns.iloc[corpus.order][["speaker", "text", "label", "split"]]
    table["dialogue"] = np.repeat(dialogue_names(corpus), np.diff(corpus.ptr))
    table["turn"] = table.groupby("dialogue").cumcount() + 1
    if split.isdecimal():  # every so many dialogues, for a corpus without splits
        table = table[pd.factorize(table["dialogue"])[0] % int(split) == 0]
    elif split:
        table = table[table["split"] == split]
    return table.drop(columns="split").reset_index(drop=True)


def f1(truth: pd.Series, found: object) -> dict[str, float]:
    return {
        f"{a}_f1": 100 * float(f1_score(truth, found, average=a)) for a in ("weighted", "macro")
    }


def name_of(data: str) -> str:
    return "/".join(Path(data).parts[-2:]) if Path(data).suffix else Path(data).name


def scores(data: str, store: Path) -> list[dict]:
    table = turns_of(data)
    statements = read_statements(sorted(set(table["label"])))
    ours = eg.label(table, list(statements), store=store)["prediction"]
    # As such models are usually used: the likeliest statement, or neutral if all are under a half.
    asked = [name for name, statement in statements.items() if statement]
    teacher = Teacher(default_teacher(table["text"]), [statements[name] for name in asked])
    log_odds = pd.DataFrame(scores_of(teacher, table["text"].tolist(), store), columns=asked)
    bare = log_odds.reindex(columns=list(statements), fill_value=0).fillna(-1).idxmax(axis=1)
    about = {"data": name_of(data), "turns": len(table), "teacher": teacher.name}
    return [
        about | {"of": of} | f1(table["label"], y) for of, y in [("label", ours), ("bare", bare)]
    ]


def speed(data: str, work: Path | None) -> list[dict]:
    table = turns_of(data)
    with tempfile.TemporaryDirectory() as scratch:
        folder = work or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        table.to_csv(folder / "turns.csv", index=False)
        command = ["label", "turns.csv", "--out", "out.csv", "--store", "store", "--save", "run"]
        command += ["--labels", ",".join(sorted(set(table["label"])))]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "erc_graph", *command], cwd=folder, check=True)
        took = {"data": name_of(data), "turns": len(table), "seconds": time.perf_counter() - start}
        return [took | f1(table["label"], pd.read_csv(folder / "out.csv")["prediction"])]


def curve(data: str, args: argparse.Namespace) -> None:
    """The train split stands for the user's turns, and its labels for the user."""
    pool, scored = turns_of(f"{data}:train"), turns_of(f"{data}:{args.split}")
    unlabelled, names, work = pool.drop(columns="label"), sorted(set(pool["label"])), args.work
    if not (start := work / "run").exists():
        eg.label(unlabelled, names, save=start, store=args.store)
    first, truth = eg.load(start, store=args.store), pool.set_index(["dialogue", "turn"])["label"]
    # From nothing, a run gets the same features as vectors, which spares extracting them each time.
    x = [first.encode(first.read(t)[0]).vectors["text"] for t in (unlabelled, scored)]
    quiet = {"progress": False, "store": args.store}

    def predictions(way: str, count: int, seed: int) -> pd.DataFrame:
        if way == WAYS[0]:
            sheet = eg.suggest(first, unlabelled, count=count, seed=seed)
            sheet["label"] = truth[pd.MultiIndex.from_frame(sheet[["dialogue", "turn"]])].to_numpy()
            return eg.train(sheet, from_run=start, seed=seed, **quiet).predict_table(scored)
        few = pool.assign(label=pool["label"].sample(count, random_state=seed), split="train")
        if way == WAYS[1]:
            return eg.train(few, from_run=start, seed=seed, **quiet).predict_table(scored)
        run = eg.train(eg.read_corpus(few, vectors={"text": x[0]}), seed=seed, **quiet)
        return run.predict_table(scored.drop(columns="text"), vectors={"text": x[1]})

    def record(way: str, count: int, seed: int) -> None:
        if not (file := work / f"{args.split}-{WAYS.index(way)}-{count}-{seed}.json").exists():
            found = predictions(way, count, seed) if count else first.predict_table(scored)
            row = {"way": way, "labels": count, "seed": seed} | f1(
                scored["label"], found["prediction"]
            )
            file.write_text(json.dumps(row))
            print(row, flush=True)

    record(WAYS[0], 0, 0)
    for count in args.counts:
        for way in args.ways:
            for seed in args.seeds:
                record(WAYS[way], count, seed)
    rows = [json.loads(file.read_text()) for file in sorted(work.glob(f"{args.split}-*.json"))]
    print(pd.DataFrame(rows).groupby(["way", "labels"]).mean().round(2).to_string())
    if args.split == "test":
        plot(pd.read_csv(write_csv("labelling-curve", rows)))


def plot(table: pd.DataFrame) -> None:
    axes = (figure := Figure(figsize=(6.5, 3.8), layout="constrained")).subplots()
    for way in WAYS:
        scores = table[table["way"] == way].groupby("labels")["weighted_f1"]
        axes.errorbar(scores.mean().index, scores.mean(), scores.std(), marker="o", label=way)
    axes.set_xscale("symlog", linthresh=50, linscale=0.5)
    axes.set_xticks(counts := sorted(set(table["labels"])), counts)
    axes.set(xlabel="labelled turns", ylabel="test weighted F1", xlim=(-5, None))
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(RESULTS.parents[1] / "docs/images/labels.png", dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("what", choices=["scores", "speed", "curve"])
    parser.add_argument("data", nargs="+")
    parser.add_argument("--store", type=Path, default=cache_dir() / "features")
    parser.add_argument("--work", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--counts", type=int, nargs="+", default=COUNTS)
    parser.add_argument("--ways", type=int, nargs="+", default=range(len(WAYS)))
    args = parser.parse_args()
    if args.what == "curve":
        return curve(args.data[0], args)
    file = RESULTS / f"labelling-{args.what}.csv"
    for data in args.data:
        rows = scores(data, args.store) if args.what == "scores" else speed(data, args.work)
        kept = (
            pd.read_csv(file).query(f"data != {name_of(data)!r}")
            if file.exists()
            else pd.DataFrame()
        )
        write_csv(file.stem, [*kept.to_dict("records"), *rows])
        print(*rows, sep="\n", flush=True)
    return None


if __name__ == "__main__":
    main()
