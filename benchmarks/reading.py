"""Time and memory of reading a table and building its graphs, at two sizes. Linux only.

python benchmarks/reading.py [--utterances 100000 1000000] [--scratch FOLDER]
"""

import argparse
import re
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from erc_graph import build_dialogue_graph, read_corpus
from erc_graph.data.preparation import prepare

RESULTS = Path(__file__).parent / "results" / "reading.csv"
TURNS, WIDTH = 20, 256


def write_input(folder: Path, utterances: int) -> None:
    rng = np.random.default_rng(0)
    rows = np.arange(utterances)
    table = {
        "dialogue": rows // TURNS,
        "turn": rows % TURNS,
        "speaker": rng.choice(["Ann", "Bo", "Cleo"], utterances),
        "text": [f"Well, this is utterance {row}, and no other is like it." for row in rows],
        "label": rng.choice(["neutral", "joy", "sadness", "anger"], utterances),
    }
    pd.DataFrame(table).to_csv(folder / "table.csv", index=False)
    vectors = np.lib.format.open_memmap(folder / "text.npy", "w+", np.float32, (utterances, WIDTH))
    for chunk in np.array_split(vectors, 100):
        rng.standard_normal(dtype=np.float32, out=chunk)
    vectors.flush()


def stages(folder: Path) -> Iterator[str]:
    """Do each stage, then yield its name."""
    corpus = read_corpus(folder / "table.csv", vectors={"text": folder / "text.npy"})
    yield "read"
    data = prepare(corpus)
    yield "split and scale"
    config, dialogues = data.config, np.arange(len(corpus.ptr) - 1)
    for chosen in data.dialogues.cut(dialogues, config.batch_size, config.batch_utterances):
        data.dialogues.batch(chosen, config)
    yield "training batches"
    speakers = corpus.turns["speaker"].to_numpy()
    for rows in np.split(corpus.order, corpus.ptr[1:-1]):
        build_dialogue_graph(text=corpus.vectors["text"][rows], speakers=speakers[rows])
    yield "graphs with edge lists"


def private_megabytes() -> float:
    """Resident memory without the pages of mapped files, which the kernel may drop at any time."""
    return int(re.findall(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(folder: Path) -> list[dict]:
    torch.set_num_threads(1)
    imports, samples = private_megabytes(), []

    def watch() -> None:
        while True:
            samples.append(private_megabytes())
            time.sleep(0.01)

    threading.Thread(target=watch, daemon=True).start()
    results, start = [], time.perf_counter()
    for stage in stages(folder):
        seconds, peak = time.perf_counter() - start, max([*samples, private_megabytes()]) - imports
        results.append({"stage": stage, "seconds": round(seconds, 2), "peak_mb": round(peak)})
        samples.clear()
        start = time.perf_counter()
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--utterances", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--scratch", help="where to write the input, 1.1 GB a million utterances")
    parser.add_argument("--out", type=Path, default=RESULTS)
    args = parser.parse_args()
    results = []
    for utterances in args.utterances:
        with (
            tempfile.TemporaryDirectory(dir=args.scratch) as folder,
            ProcessPoolExecutor(1, get_context("spawn")) as fresh_process,
        ):
            write_input(Path(folder), utterances)
            measured = fresh_process.submit(measure, Path(folder)).result()
        results += [{"utterances": utterances} | result for result in measured]
    args.out.parent.mkdir(exist_ok=True)
    pd.DataFrame(results).to_csv(args.out, index=False)
    print(args.out.read_text())


if __name__ == "__main__":
    main()
