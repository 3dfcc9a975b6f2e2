"""MMGCN: a deep graph over the text, audio and visual nodes of a dialogue."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import nn
from .base import DialogueModel, TopicOptions
from .dialogues import Dialogues
from .registry import register


@register("mmgcn")
class MMGCN(DialogueModel):
    """Hu et al. 2021, https://arxiv.org/abs/2107.06779.

    Edge weights are recomputed from the encoded nodes at every step, with the graph's `gamma` and
    `window`, and gradients flow through them.

    Args:
        in_channels: The feature width of each modality to use.
        num_classes: The number of labels.
        hidden_channels: The width of each modality's encoding, and of the head.
        speaker_channels: The width of the speaker embedding; 0 leaves it out.
        num_layers: The number of graph layers, from 0.
        alpha: The share of the initial residual in equation 7.
        eta: The strength of the layers' weights in equation 7.
        dropout: Applied before each graph layer and before the head.
        residual: If false, the layers are a plain GCN's, with no residual or identity mapping.
        bidirectional: If false, the text LSTM reads only the past.
        topicdiff: True, or arguments of `nn.ModalityTopics`, to append topics to the encodings.
    """

    training_defaults: ClassVar[dict[str, Any]] = {
        "learning_rate": 3e-4,
        "weight_decay": 3e-5,
        "batch_size": 16,
    }
    presets: ClassVar[dict[str, dict[str, Any]]] = {"meld": {"focal_gamma": 2.0}}
    past_only_options: ClassVar[dict[str, Any] | None] = {"bidirectional": False}
    follows_window = True
    follows_edges = True
    replayable = True

    def __init__(
        self,
        in_channels: Mapping[str, int],
        num_classes: int,
        hidden_channels: int = 200,
        speaker_channels: int = 16,
        num_layers: int = 4,
        alpha: float = 0.1,
        eta: float = 0.5,
        dropout: float = 0.4,
        residual: bool = True,
        bidirectional: bool = True,
        topicdiff: TopicOptions = False,
    ) -> None:
        super().__init__(in_channels, num_classes)
        self.encoder = nn.ModalityEncoder(self.in_channels, hidden_channels, bidirectional)
        widths = self.add_topics(dict.fromkeys(self.in_channels, hidden_channels), topicdiff)
        self.speaker = nn.SpeakerEmbedding(speaker_channels)
        width = max(widths.values()) + speaker_channels
        self.gcn = nn.DeepGCN(width, num_layers, alpha, eta, dropout, residual)
        self.head = nn.classifier(2 * len(widths) * width, hidden_channels, num_classes, dropout)

    def encode(self, dialogues: Dialogues) -> dict[str, Tensor]:
        return self.encoder(dialogues.features, dialogues.ragged)

    def classify(self, features: dict[str, Tensor], dialogues: Dialogues) -> Tensor:
        nodes = self.speaker(stack_modalities(features), dialogues.speaker)
        nodes = nodes * dialogues.present[..., None]
        return self.head(torch.cat([nodes, self.gcn(nodes, dialogues.topology)], 1).flatten(1))


def stack_modalities(features: Mapping[str, Tensor]) -> Tensor:
    """`[utterances, modalities, width]`. Where only some have topics, the rest get zeros there."""
    width = max(x.size(1) for x in features.values())
    padded = [
        x if x.size(1) == width else F.pad(x, (0, width - x.size(1))) for x in features.values()
    ]
    return torch.stack(padded, 1)
