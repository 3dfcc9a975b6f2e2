"""The Memory Fusion Network, with utterances as its steps."""

from collections.abc import Mapping

import torch
from torch import Tensor

from .. import ops
from .dense import Dropout, Linear


class MemoryFusion(torch.nn.Module):
    """MFN (Zadeh et al. 2018): an LSTM a modality, and a gated memory of how their cells change.

    Every recurrence runs forwards, so the padding after a dialogue cannot reach it.

    Args:
        in_channels: The width of each modality.
        hidden_channels: The width of each LSTM, of the memory and of the four perceptrons.
        dropout: Applied within the perceptrons.

    Shapes:
        `[utterances, width]` for each modality and an `ops.Ragged`, to
        `[utterances, out_channels]`: the outputs of the LSTMs, then the memory.
    """

    def __init__(
        self, in_channels: Mapping[str, int], hidden_channels: int = 100, dropout: float = 0.2
    ) -> None:
        super().__init__()
        self.hidden_channels = hidden_channels
        self.out_channels = (len(in_channels) + 1) * hidden_channels
        cells = 2 * len(in_channels) * hidden_channels

        def perceptron(fan_in: int, fan_out: int) -> torch.nn.Sequential:
            return torch.nn.Sequential(
                Linear(fan_in, hidden_channels),
                torch.nn.ReLU(),
                Dropout(dropout),
                Linear(hidden_channels, fan_out),
            )

        self.lstms = torch.nn.ModuleDict(
            {name: torch.nn.LSTMCell(width, hidden_channels) for name, width in in_channels.items()}
        )
        self.attention = perceptron(cells, cells)
        self.proposal = perceptron(cells, hidden_channels)
        self.retain = perceptron(cells + hidden_channels, hidden_channels)
        self.update = perceptron(cells + hidden_channels, hidden_channels)

    def forward(self, features: Mapping[str, Tensor], ragged: ops.Ragged) -> Tensor:
        outputs, cells = self._lstm_states(features, ragged)
        change = ragged.unpad(torch.cat([cells[:, :-1], cells[:, 1:]], -1))
        attended = self.attention(change).softmax(-1) * change
        return torch.cat([ragged.unpad(outputs), self._memories(attended, ragged)], 1)

    def _lstm_states(
        self, features: Mapping[str, Tensor], ragged: ops.Ragged
    ) -> tuple[Tensor, Tensor]:
        """Padded outputs, and cells from before the first step, which fused LSTMs hide."""
        lstms: dict[str, torch.nn.LSTMCell] = dict(self.lstms.items())  # type: ignore[arg-type]
        inputs = [
            ops.linear(features[name], lstm.weight_ih, lstm.bias_ih + lstm.bias_hh)
            for name, lstm in lstms.items()
        ]
        weight = torch.stack([lstm.weight_hh.T for lstm in lstms.values()])
        zeros = inputs[0].new_zeros(len(lstms), len(ragged), self.hidden_channels)
        h, c = ragged.recall() or (zeros, zeros)
        outputs, cells = [], [c]
        for x in ragged.pad(torch.stack(inputs, 1)).permute(1, 2, 0, 3):
            admit, forget, candidate, emit = torch.baddbmm(x, h, weight).chunk(4, -1)
            c = forget.sigmoid() * c + admit.sigmoid() * candidate.tanh()
            h = emit.sigmoid() * c.tanh()
            outputs.append(h)
            cells.append(c)
        ragged.keep((h, c))
        return _by_dialogue(outputs), _by_dialogue(cells)

    def _memories(self, attended: Tensor, ragged: ops.Ragged) -> Tensor:
        proposals = ragged.pad(self.proposal(attended).tanh())
        (memory,), memories = ragged.recall() or [torch.zeros_like(proposals[:, 0])], []
        for seen, proposal in zip(ragged.pad(attended).unbind(1), proposals.unbind(1), strict=True):
            state = torch.cat([seen, memory], 1)
            memory = self.retain(state).sigmoid() * memory + self.update(state).sigmoid() * proposal
            memories.append(memory)
        ragged.keep([memory])
        return ragged.unpad(torch.stack(memories, 1))


def _by_dialogue(steps: list[Tensor]) -> Tensor:
    """`[modalities, dialogues, width]` a step, to `[dialogues, steps, modalities * width]`."""
    return torch.stack(steps).permute(2, 0, 1, 3).flatten(2)
