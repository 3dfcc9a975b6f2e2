"""A model of your own under a name, so that every command and study takes it.

erc-graph study models sample --out studies --register examples/registered_model.py \
    --variants mmgcn,neighbours
"""

import tempfile
from typing import ClassVar

import torch

import erc_graph as eg


class Neighbours(torch.nn.Module):
    """Reads each turn beside the one before it."""

    reads_edges = False
    training_defaults: ClassVar = {"learning_rate": 1e-3, "average_epochs": 1, "patience": 5}

    def __init__(self, in_channels, num_classes, hidden_channels=128, num_layers=1, dropout=0.5):
        super().__init__()
        self.modalities = list(in_channels)
        self.dropout = torch.nn.Dropout(dropout)
        self.project = torch.nn.Linear(sum(in_channels.values()), hidden_channels)
        self.layers = torch.nn.ModuleList(
            torch.nn.Linear(2 * hidden_channels, hidden_channels) for _ in range(num_layers)
        )
        self.head = torch.nn.Linear(hidden_channels, num_classes)

    def forward(self, batch):
        x = self.project(self.dropout(torch.cat([batch[name] for name in self.modalities], 1)))
        has_earlier = torch.cat([torch.arange(spec.length) > 0 for spec in batch.specs]).to(x)
        for layer in self.layers:
            x = x + layer(torch.cat([x, x.roll(1, 0) * has_earlier[:, None]], 1)).relu()
        return self.head(self.dropout(x.relu()))


eg.register_model("neighbours", Neighbours)

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        options = {"model": "neighbours", "variants": "neighbours-0,neighbours-1", "seeds": 2}
        summary = eg.run_study("depth", "sample", folder, epochs=6, **options)["depth"]
    print(summary[["variant", "test_weighted_f1"]].round(1).to_string(index=False))
