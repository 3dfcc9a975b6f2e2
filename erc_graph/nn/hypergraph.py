"""M3Net's two ways of passing messages among all the nodes of a dialogue."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import ops
from .attention import over_pairs
from .dense import Linear


class ModalityHypergraph(torch.nn.Module):
    """Layers over a hyperedge for each modality of a dialogue, and one for each utterance:

        z_e = sum_{v in e} x_v / sum_{v in e} g_v
        x_v = LeakyReLU(b + sum_{e at v} z_e / sum_{e at v} w_e)

    `g` is learnt for each modality and `w` for each kind of hyperedge, as logarithms that start at
    0. A node that is not present is in no hyperedge, and stays zero.

    Shapes:
        `[utterances, modalities, channels]`, an `[utterances, modalities]` mask and an
        `ops.Ragged`, to the shape of the first.
    """

    def __init__(self, channels: int, num_modalities: int, num_layers: int) -> None:
        super().__init__()
        self.log_node_weight = torch.nn.Parameter(torch.zeros(num_modalities))
        self.log_edge_weight = torch.nn.Parameter(torch.zeros(num_modalities + 1))
        self.bias = torch.nn.Parameter(torch.zeros(num_layers, channels))

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            torch.nn.init.zeros_(parameter)

    def forward(self, x: Tensor, present: Tensor, ragged: ops.Ragged) -> Tensor:
        mask, edge = present[..., None], self.log_edge_weight.exp()[:, None]
        node = self.log_node_weight.exp()[:, None] * mask
        along, across = (
            total.where(mask, 1) * (edge[:-1] + edge[-1])
            for total in (ragged.totals(node), node.sum(1, keepdim=True))
        )
        x = x * mask
        for bias in self.bias:
            x = F.leaky_relu(bias + ragged.totals(x) / along + x.sum(1, keepdim=True) / across)
            x = x * mask
        return x


class FrequencyConv(torch.nn.Module):
    """Adds a node's neighbours or takes them away, as a low- or a high-pass filter would:

        x_i += sum_j tanh(w . [x_i; x_j] + b) x_j / sqrt(degree_i degree_j)

    Its neighbours are the other nodes of its modality and of its utterance, as far as they are
    present. Shapes are as in `ModalityHypergraph`.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = Linear(channels, 2)

    def forward(self, x: Tensor, present: Tensor, ragged: ops.Ragged) -> Tensor:
        count = present[..., None].to(self.gate.weight.dtype)
        degree = ragged.totals(count) + count.sum(1, keepdim=True) - 2
        scale = count * degree.clamp(min=1).rsqrt()
        sent = x * scale
        receiver, sender = self.gate(x).to(sent.dtype).split(1, 2)
        along = over_pairs(_gated_sum, receiver, sender, sent, ragged)
        across = _gated_sum(receiver, sender, sent)
        # Both sums hold the node itself.
        return x + scale * (along + across - 2 * (receiver + sender).tanh() * sent)


def _gated_sum(
    receiver: Tensor, sender: Tensor, x: Tensor, mask: Tensor | int = 1, first_row: int = 0
) -> Tensor:
    return ((receiver + sender.mT).tanh() * mask) @ x
