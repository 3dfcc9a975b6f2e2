"""What the speed benchmarks share: random batches, steps, clocks and CSV output."""

import csv
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from itertools import cycle
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from peers import PeerBatch
from torch_geometric.data import Batch

import erc_graph as eg

RESULTS = Path(__file__).parent / "results"
CLASSES, BATCHES = 7, 3

# name: (mean, spread, least and most utterances; feature widths)
SHAPES = {
    "iemocap": ((49, 18, 8, 110), {"text": 100, "audio": 1582, "visual": 342}),
    "meld": ((9.6, 5.8, 1, 24), {"text": 600, "audio": 300, "visual": 342}),
}

Step = Callable[[], object]


def seconds(step: Step, device: str = "cpu", repeats: int = BATCHES) -> float:
    sync = torch.cuda.synchronize if device == "cuda" else lambda: None
    sync()
    start = time.perf_counter()
    for _ in range(repeats):
        step()
    sync()
    return (time.perf_counter() - start) / repeats


def median_seconds(steps: Mapping[str, Step], device: str = "cpu", rounds: int = 3) -> dict:
    """Time warmed-up steps in turn, so that a drifting machine treats them alike."""
    samples = [{key: seconds(step, device) for key, step in steps.items()} for _ in range(rounds)]
    return {key: statistics.median(sample[key] for sample in samples) for key in steps}


def draw(lengths: list[int], widths: dict[str, int], device: str = "cpu") -> PeerBatch:
    total = sum(lengths)
    features = {name: torch.randn(total, width, device=device) for name, width in widths.items()}
    speaker, y = (torch.randint(high, (total,), device=device) for high in (2, CLASSES))
    return PeerBatch(**features, speaker=speaker, y=y, lengths=lengths)


def draw_batches(shape: tuple, size: int, rng: np.random.Generator, device: str = "cpu") -> list:
    (mean, spread, low, high), widths = shape
    sizes = rng.normal(mean, spread, (BATCHES, size)).round().clip(low, high).astype(int)
    return [draw(lengths, widths, device) for lengths in sizes.tolist()]


def as_graphs(batch: PeerBatch) -> Batch:
    columns = (batch.text, batch.audio, batch.visual, batch.speaker, batch.y)
    graphs = [
        eg.build_dialogue_graph(text=t, audio=a, visual=v, speakers=s, labels=y)
        for t, a, v, s, y in zip(*(c.cpu().split(batch.lengths) for c in columns), strict=True)
    ]
    return Batch.from_data_list(graphs).to(batch.y.device)


def stepper(model: torch.nn.Module, batches: list, train: bool) -> Step:
    """Inference, or forward, loss, backward and fused Adam, on the next batch in rotation."""
    optimizer, stream = torch.optim.Adam(model.parameters(), 3e-4, fused=True), cycle(batches)
    model.train(train)
    if next(model.parameters()).is_cuda and isinstance(model, eg.models.DialogueModel):
        model = eg.models.Replayed(model)  # as `train` and `Predictor` do

    def step() -> None:
        batch = next(stream)
        with torch.set_grad_enabled(train):
            out = model(batch)
        if train:
            optimizer.zero_grad()
            loss = F.cross_entropy(getattr(out, "logits", out), batch.y)
            (loss + out.aux_loss if isinstance(out, eg.ModelOutput) else loss).backward()
            optimizer.step()

    return step


def write_csv(name: str, rows: Iterable[Mapping]) -> Path:
    """Write `results/NAME.csv`, with floats to four digits."""
    rows = [{k: f"{v:.4g}" if isinstance(v, float) else v for k, v in row.items()} for row in rows]
    path = RESULTS / f"{name}.csv"
    RESULTS.mkdir(exist_ok=True)
    with path.open("w", newline="") as file:
        columns = list(dict.fromkeys(key for row in rows for key in row))
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    return path
