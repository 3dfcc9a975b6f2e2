"""An LSTM that steps along depth, with all utterances at once."""

import torch
from torch import Tensor

from .dense import Linear


class LSTMStep(torch.nn.Module):
    """`torch.nn.LSTMCell` in one product, for inputs with any leading axes."""

    def __init__(self, in_channels: int, hidden_channels: int) -> None:
        super().__init__()
        self.hidden_channels = hidden_channels
        self.gates = Linear(in_channels + hidden_channels, 4 * hidden_channels)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = self.hidden_channels**-0.5
        for parameter in self.parameters():
            torch.nn.init.uniform_(parameter, -bound, bound)

    def forward(self, x: Tensor, state: tuple[Tensor, Tensor] | None) -> tuple[Tensor, Tensor]:
        """The output and the cell; a `state` of `None` is zero."""
        output, cell = state or [x.new_zeros(*x.shape[:-1], self.hidden_channels)] * 2
        admit, forget, candidate, emit = self.gates(torch.cat([x, output], -1)).chunk(4, -1)
        cell = torch.addcmul(forget.sigmoid() * cell, admit.sigmoid(), candidate.tanh())
        return emit.sigmoid() * cell.tanh(), cell
