"""PyTorch's `Linear` and `Dropout`, on this library's faster CPU kernels, and a head."""

import torch

from ..ops.dense import Dropout as Dropout
from ..ops.dense import Linear as Linear


def classifier(
    in_channels: int, hidden_channels: int, num_classes: int, dropout: float
) -> torch.nn.Sequential:
    """MMGCN's head, equation 11, up to the logits."""
    return torch.nn.Sequential(
        Dropout(dropout),
        Linear(in_channels, hidden_channels),
        torch.nn.ReLU(),
        Linear(hidden_channels, num_classes),
    )
