"""MM-DFN: MMGCN's graph, with an LSTM along its depth that gates what each layer passes on."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from .. import nn, ops
from ..errors import InputError
from ..modalities import MODALITIES
from .base import DialogueModel, TopicOptions
from .dialogues import Dialogues
from .mmgcn import stack_modalities
from .options import require_counts
from .registry import register


@register("mm-dfn")
class MMDFN(DialogueModel):
    """Hu et al. 2022, the Multimodal Dynamic Fusion Network.

    The graph's `gamma`, `window` and edges are followed as in MMGCN.

    Args:
        in_channels: The feature width of each modality to use.
        num_classes: The number of labels.
        hidden_channels: The width of the graph layers, and half that of the encodings.
        num_layers: The number of graph layers.
        speaker_weights: The factors on the speaker context of text, audio and visual. Further
            modalities get none.
        alpha: The share of the initial residual.
        eta: The strength of the layers' weights; the paper's lambda.
        dropout: Applied between the GRUs' layers, around each graph layer and before the output.
        topicdiff: True, or arguments of `nn.ModalityTopics`, to append topics to the encodings.
    """

    training_defaults: ClassVar[dict[str, Any]] = {
        "learning_rate": 3e-4,
        "weight_decay": 1e-4,
        "batch_size": 32,
        "focal_gamma": 0.5,
        "class_weights": True,
        "epochs": 30,
        "patience": 5,
    }
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "meld": {
            "learning_rate": 5e-4,
            "class_weights": False,
            "model_options": {"speaker_weights": [1.5, 0.5, 0.5]},
        }
    }
    follows_window = True
    follows_edges = True

    def __init__(
        self,
        in_channels: Mapping[str, int],
        num_classes: int,
        hidden_channels: int = 100,
        num_layers: int = 16,
        speaker_weights: Sequence[float] = (1.0, 3.0, 0.0),
        alpha: float = 0.2,
        eta: float = 0.5,
        dropout: float = 0.4,
        topicdiff: TopicOptions = False,
    ) -> None:
        super().__init__(in_channels, num_classes)
        require_counts(1, hidden_channels=hidden_channels, num_layers=num_layers)
        if not isinstance(speaker_weights, list | tuple) or len(speaker_weights) != len(MODALITIES):
            raise InputError(
                f"speaker_weights needs a number for each of {MODALITIES}, got {speaker_weights!r}"
            )
        self.alpha, self.eta = alpha, eta
        self.speaker_weights = {
            name: weight
            for name, weight in zip(MODALITIES, speaker_weights, strict=True)
            if weight and name in self.in_channels
        }
        hidden = hidden_channels
        self.projections = torch.nn.ModuleDict(
            {name: nn.Linear(width, 2 * hidden) for name, width in self.in_channels.items()}
        )
        if "text" in self.in_channels:
            self.context = nn.RaggedRNN("gru", 2 * hidden, hidden, 2, dropout=dropout)
        if self.speaker_weights:
            self.speaker = nn.SpeakerRNN(
                nn.RaggedRNN("gru", 2 * hidden, hidden, 2, dropout=dropout)
            )
        width = max(
            self.add_topics(dict.fromkeys(self.in_channels, 2 * hidden), topicdiff).values()
        )
        self.entry = nn.Linear(width, hidden)
        self.gate = nn.LSTMStep(hidden, hidden)
        self.layers = torch.nn.ModuleList(
            nn.Linear(2 * hidden, hidden, bias=False) for _ in range(num_layers)
        )
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(len(self.in_channels) * (width + hidden), num_classes)

    def encode(self, dialogues: Dialogues) -> dict[str, Tensor]:
        encoded = {name: self.projections[name](x) for name, x in dialogues.features.items()}
        projected = [encoded[name] for name in self.speaker_weights]
        if "text" in encoded:
            encoded["text"] = self.context(encoded["text"], dialogues.ragged)
        if projected:
            own = self.speaker(torch.stack(projected, 1), dialogues.speaker, dialogues.ragged)
            for (name, weight), x in zip(self.speaker_weights.items(), own.unbind(1), strict=True):
                encoded[name] = encoded[name] + weight * x
        return encoded

    def classify(self, features: dict[str, Tensor], dialogues: Dialogues) -> Tensor:
        nodes = stack_modalities(features) * dialogues.present[..., None]
        adjacency = ops.angular_adjacency(nodes, dialogues.topology)
        nodes = self.dropout(nodes)
        initial = self.entry(nodes).relu()
        x, state = self.dropout(initial), None
        for depth, layer in enumerate(self.layers, 1):
            gated, _ = state = self.gate(x, state)
            mixed = adjacency.propagate(gated).to(initial.dtype)
            mapped = layer(torch.cat([mixed, initial], -1))
            update = mixed.lerp(initial, self.alpha).lerp(mapped, math.log(self.eta / depth + 1))
            x = x + self.dropout(update.relu())
        return self.head(self.dropout(torch.cat([nodes, x], -1).flatten(1)).relu())
