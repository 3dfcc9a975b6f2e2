"""MMGCN's modality encoders and speaker embedding."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import ops
from ..errors import InputError
from .dense import Linear
from .recurrent import RaggedRNN


class ModalityEncoder(torch.nn.ModuleDict):
    """Equation 2: a BiLSTM over the dialogue for text, a linear map for the other modalities.

    Args:
        in_channels: The width of each modality.
        out_channels: The width that all of them get.
        bidirectional: If false, the LSTM reads only the past.
    """

    def __init__(
        self, in_channels: Mapping[str, int], out_channels: int, bidirectional: bool = True
    ) -> None:
        super().__init__()
        for name, width in in_channels.items():
            if name != "text":
                self[name] = Linear(width, out_channels)
            elif bidirectional and out_channels % 2:
                raise InputError(f"the BiLSTM needs an even hidden width, got {out_channels}")
            else:
                hidden = out_channels // (1 + bidirectional)
                self[name] = RaggedRNN("lstm", width, hidden, bidirectional=bidirectional)

    def forward(self, features: Mapping[str, Tensor], ragged: ops.Ragged) -> dict[str, Tensor]:
        return {
            name: encoder(features[name], ragged) if name == "text" else encoder(features[name])
            for name, encoder in self.items()
        }


class SpeakerEmbedding(torch.nn.Module):
    """Equation 3 with layer normalisation, over slots that are local to a dialogue, or roles.

    Args:
        channels: The embedding's width; 0 turns it off.
        num_slots: Speakers past this many reuse the slots in turn, so any number works.
        num_roles: If given, a row for each role and one for everyone else, in place of the slots.
            A slot says who spoke first, which a model must not take for who they are.
    """

    def __init__(self, channels: int, num_slots: int = 32, num_roles: int | None = None) -> None:
        super().__init__()
        self.channels, self.by_role = channels, num_roles is not None
        self.num_slots = num_slots if num_roles is None else num_roles + 1
        if channels:
            self.weight = torch.nn.Parameter(torch.randn(self.num_slots, channels))
            self.norm = torch.nn.LayerNorm(channels)

    def reset_parameters(self) -> None:
        if self.channels:
            torch.nn.init.normal_(self.weight)
            self.norm.reset_parameters()

    def rows(self, speaker: Tensor, role: Tensor | None) -> Tensor:
        """Each utterance's row of the embedding."""
        if not self.by_role:
            return speaker % self.num_slots
        return torch.zeros_like(speaker) if role is None else role

    def forward(self, nodes: Tensor, speaker: Tensor, role: Tensor | None = None) -> Tensor:
        """Append each utterance's speaker to `[utterances, modalities, channels]` nodes."""
        if not self.channels:
            return nodes
        embedded = self.vectors(speaker, role)
        return torch.cat([nodes, embedded[:, None].expand(-1, nodes.size(1), -1)], -1)

    def vectors(self, speaker: Tensor, role: Tensor | None = None) -> Tensor:
        """`[utterances, channels]`, for a model that adds them to its features."""
        return F.embedding(self.rows(speaker, role), self.norm(self.weight))
