"""MMGCN's graph network with one node an utterance, for models that fuse modalities elsewhere."""

import torch
from torch import Tensor

from .. import ops
from .deep_gcn import DeepGCN
from .encoders import SpeakerEmbedding


class UtteranceGCN(torch.nn.Module):
    """Appends the speaker, runs `DeepGCN`, and returns each node beside its result.

    The arguments after `in_channels` are those of `SpeakerEmbedding` and `DeepGCN`.

    Shapes:
        `[utterances, in_channels]` and a topology of one view, to `[utterances, out_channels]`.
    """

    def __init__(
        self,
        in_channels: int,
        speaker_channels: int,
        num_layers: int,
        alpha: float,
        eta: float,
        dropout: float,
        num_roles: int | None = None,
    ) -> None:
        super().__init__()
        self.speaker = SpeakerEmbedding(speaker_channels, num_roles=num_roles)
        self.gcn = DeepGCN(in_channels + speaker_channels, num_layers, alpha, eta, dropout)
        self.out_channels = 2 * (in_channels + speaker_channels)

    def forward(
        self, x: Tensor, speaker: Tensor, topology: ops.Topology, role: Tensor | None = None
    ) -> Tensor:
        nodes = self.speaker(x[:, None], speaker, role) * topology.present[..., None]
        return torch.cat([nodes, self.gcn(nodes, topology)], 1).flatten(1)
