"""Time building and loading dialogue graphs, and GCNIIConv beside GCN2Conv on their edge list."""

import warnings
from functools import partial

import numpy as np
import torch
from timing import SHAPES, draw_batches, median_seconds, write_csv
from torch_geometric.data import Batch
from torch_geometric.nn import GCN2Conv

import erc_graph as eg
from erc_graph.graph import batch_dialogues


def convolve(conv: torch.nn.Module, batch: Batch, x: torch.Tensor) -> None:
    weight = batch.edge_weight.clone().requires_grad_()
    conv(x, x, batch.edge_index, weight).sum().backward()


def measure(name: str) -> list[dict]:
    rows = draw_batches(SHAPES[name], 16, np.random.default_rng(0))[0]
    features = {"text": rows.text, "audio": rows.audio, "visual": rows.visual}
    dialogues = list(zip(*(x.split(rows.lengths) for x in features.values()), strict=True))

    def build() -> list:
        return [eg.build_dialogue_graph(*dialogue) for dialogue in dialogues]

    graphs = build()
    batch = Batch.from_data_list(graphs)
    x = torch.randn(batch.num_nodes, 216, requires_grad=True)
    model = eg.MMGCN(SHAPES[name][1], 7)
    steps = {
        "build_dialogue_graph": build,
        "PyG collation and edge check": lambda: model.read(Batch.from_data_list(graphs)),
        "batch_dialogues": partial(
            batch_dialogues, features, rows.lengths, rows.speaker, rows.y, edges=False
        ),
        "GCNIIConv forward and backward": partial(convolve, eg.nn.GCNIIConv(216), batch, x),
        "GCN2Conv forward and backward": partial(convolve, GCN2Conv(216, 0.1, 0.5, 1), batch, x),
    }
    for step in steps.values():
        step()
    return [
        {"shape": name, "edges": batch.num_edges, "task": task, "ms": 1e3 * value}
        for task, value in median_seconds(steps).items()
    ]


if __name__ == "__main__":
    warnings.filterwarnings("ignore")
    print(write_csv("graphs", [row for name in SHAPES for row in measure(name)]).read_text())
