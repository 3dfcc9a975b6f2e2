"""What an epoch through `erc-graph train` costs, against its bare steps plus validation.

The bare loop gets its batches ready made and does only the forward pass, the loss, the backward
pass and Adam. The command also collates, keeps its books, scores and copies the best weights.

    python benchmarks/epoch.py DATA
"""

import argparse
import csv
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

import erc_graph as eg
from erc_graph.cli import main as command
from erc_graph.data.batches import epoch_batches


def command_epochs(data, epochs, checkpoint_seconds):
    with tempfile.TemporaryDirectory() as folder:
        run = f"{folder}/run"
        flags = ["--out", run, "--epochs", str(epochs), "--device", "cpu", "--quiet", "--paper"]
        flags += ["--set", f"checkpoint_seconds={checkpoint_seconds}"]
        if command(["train", data, *flags]):
            raise SystemExit(1)
        trained = eg.load(run, device="cpu")
    return trained, [record["seconds"] for record in trained.history]


def bare_epochs(data, trained, epochs):
    config, dialogues = trained.config, data.dialogues
    model = eg.create_model(
        config.model, data.in_channels, len(trained.label_names), **config.model_options
    )
    optimizer = torch.optim.Adam(
        model.parameter_groups(), config.learning_rate, weight_decay=config.weight_decay, fused=True
    )
    criterion = eg.training.FocalLoss(config.focal_gamma)
    val = data.splits["val"][np.argsort(dialogues.lengths(data.splits["val"]))]
    seconds = []
    for epoch in range(epochs):
        batches = list(epoch_batches(data, config, epoch))
        cuts = dialogues.cut(val, len(val), config.batch_utterances)
        val_batches = [dialogues.batch(chosen, config) for chosen in cuts]
        start = time.perf_counter()
        model.train()
        for batch in batches:
            optimizer.zero_grad()
            criterion(model(batch).logits, batch.y).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            for batch in val_batches:
                model(batch)
        seconds.append(time.perf_counter() - start)
    return len(batches), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument("--epochs", type=int, default=4, help="a round; the first is not counted")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--checkpoint-seconds", default=eg.Config().checkpoint_seconds)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results/epoch.csv")
    args = parser.parse_args()

    data = eg.training.prepare(args.data, device="cpu")
    whole, bare = [], []
    for _ in range(args.rounds):
        trained, seconds = command_epochs(args.data, args.epochs, args.checkpoint_seconds)
        whole += seconds[1:]
        steps, seconds = bare_epochs(data, trained, args.epochs)
        bare += seconds[1:]

    row = {"corpus": data.corpus.name, "steps": steps, "epochs_timed": len(whole)}
    for name, seconds in {"command": whole, "bare": bare}.items():
        row[f"{name}_median_s"] = round(statistics.median(seconds), 4)
        row[f"{name}_spread_s"] = round(max(seconds) - min(seconds), 4)
    row["ratio"] = round(statistics.median(whole) / statistics.median(bare), 3)
    row |= {"threads": torch.get_num_threads(), "torch": torch.__version__}
    print(row)
    args.out.parent.mkdir(parents=True, exist_ok=True)
    with args.out.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([row.keys(), row.values()])


if __name__ == "__main__":
    main()
