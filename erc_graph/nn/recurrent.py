"""Recurrent encoders over ragged dialogues."""

import torch
from torch import Tensor

from .. import ops
from ..ops.recurrent import GATES, Cell
from .dense import Dropout, Linear


class RaggedRNN(torch.nn.Module):
    """`torch.nn.LSTM` or `torch.nn.GRU` over sequences stored end to end, so no padding leaks.

    Args:
        cell: `"lstm"` or `"gru"`.
        in_channels: The input width.
        hidden_channels: The width of each direction.
        num_layers: How many are stacked.
        bidirectional: Whether a second direction reads backwards.
        dropout: Applied between layers.

    Shapes:
        `[rows, in_channels]` and an `ops.Ragged`, to `[rows, out_channels]`.
    """

    def __init__(
        self,
        cell: Cell,
        in_channels: int,
        hidden_channels: int,
        num_layers: int = 1,
        bidirectional: bool = True,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.cell, self.hidden_channels = cell, hidden_channels
        directions, width = 1 + bidirectional, GATES[cell] * hidden_channels
        self.out_channels = directions * hidden_channels
        widths = [in_channels] + [self.out_channels] * (num_layers - 1)
        self.inputs = torch.nn.ModuleList(Linear(each, directions * width) for each in widths)
        self.weights = torch.nn.ParameterList(
            torch.empty(directions, width, hidden_channels) for _ in widths
        )
        self.biases = torch.nn.ParameterList(torch.empty(directions, width) for _ in widths)
        self.dropout = Dropout(dropout)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = self.hidden_channels**-0.5
        for parameter in self.parameters():
            torch.nn.init.uniform_(parameter, -bound, bound)

    def forward(self, x: Tensor, ragged: ops.Ragged) -> Tensor:
        layers = zip(self.inputs, self.weights, self.biases, strict=True)
        for depth, (project, weight, bias) in enumerate(layers):
            projected = project(self.dropout(x) if depth else x).unflatten(1, bias.shape)
            x = ops.recurrent(self.cell, projected, weight, bias, ragged).flatten(1)
        return x

    def __repr__(self) -> str:
        return f"RaggedRNN({self.cell}, {self.inputs[0].in_features}, {self.out_channels})"
