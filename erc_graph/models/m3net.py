"""M3Net: a hypergraph and a graph of frequency filters, side by side."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

from .. import nn
from ..errors import InputError
from .base import DialogueModel, TopicOptions
from .dialogues import Dialogues
from .mmgcn import stack_modalities
from .options import DECAYED, require_counts
from .registry import register


@register("m3net")
class M3Net(DialogueModel):
    """Chen et al. 2023.

    Args:
        in_channels: The feature width of each modality to use.
        num_classes: The number of labels.
        hidden_channels: The width of the graphs.
        encoder_channels: The width of each modality's encoding.
        hypergraph_layers: The depth of the hypergraph.
        num_layers: The number of frequency layers, from 0.
        dropout: Applied between the text GRU's layers and before the output.
        topicdiff: True, or arguments of `nn.ModalityTopics`, to append topics to the encodings.
        text_layers: The text features are this many vectors side by side, which are normalised and
            averaged. Training sets it to 4 on the pickles that have them.
        num_roles: If given, speakers are embedded by the graph's `role`, not by their slot.
        input_dropout: Applied to the features; ours.
    """

    training_defaults: ClassVar[dict[str, Any]] = {
        "learning_rate": 1e-4,
        "weight_decay": 3e-5,
        "batch_size": 16,
        "class_weights": True,
        "epochs": 80,
        "patience": None,
    }
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "meld": {
            "class_weights": False,
            "focal_gamma": 2.5,
            "epochs": 15,
            "model_options": {"encoder_channels": 1024, "num_layers": 3, "dropout": 0.4},
        }
    }
    recipe: ClassVar[dict[str, Any]] = DECAYED | {
        "weight_decay": 0.3,
        "model_options": {"hidden_channels": 128, "encoder_channels": 128, "input_dropout": 0.5},
    }

    def __init__(
        self,
        in_channels: Mapping[str, int],
        num_classes: int,
        hidden_channels: int = 512,
        encoder_channels: int = 512,
        hypergraph_layers: int = 3,
        num_layers: int = 4,
        dropout: float = 0.5,
        topicdiff: TopicOptions = False,
        text_layers: int = 1,
        num_roles: int | None = None,
        input_dropout: float = 0.0,
    ) -> None:
        super().__init__(in_channels, num_classes)
        require_counts(0, num_layers=num_layers)
        require_counts(
            1,
            hidden_channels=hidden_channels,
            encoder_channels=encoder_channels,
            hypergraph_layers=hypergraph_layers,
            text_layers=text_layers,
        )
        widths, wide, hidden = dict(self.in_channels), encoder_channels, hidden_channels
        if "text" in widths:
            if widths["text"] % text_layers or wide % 2:
                raise InputError(
                    f"text_layers ({text_layers}) must divide the text's width ({widths['text']}), "
                    f"and encoder_channels ({wide}) must be even"
                )
            self.text_norm = nn.FeatureNorm(widths["text"])
            self.context = nn.RaggedRNN("gru", wide, wide // 2, 2, dropout=dropout)
            self.speaker = nn.SpeakerEmbedding(wide, num_roles=num_roles)
            widths["text"] //= text_layers
        self.text_layers, self.input_dropout = text_layers, nn.Dropout(input_dropout)
        self.projections = torch.nn.ModuleDict()
        for name, width in widths.items():
            fits = name == "text" and width == wide
            self.projections[name] = torch.nn.Identity() if fits else nn.Linear(width, wide)
        width = max(self.add_topics(dict.fromkeys(widths, wide), topicdiff).values())
        self.entry = nn.Linear(width, hidden)
        self.hypergraph = nn.ModalityHypergraph(hidden, len(widths), hypergraph_layers)
        self.filters = torch.nn.ModuleList(nn.FrequencyConv(hidden) for _ in range(num_layers))
        self.head = torch.nn.Sequential(
            nn.Dropout(dropout), torch.nn.ReLU(), nn.Linear(2 * len(widths) * hidden, num_classes)
        )

    def encode(self, dialogues: Dialogues) -> dict[str, Tensor]:
        features = dict(dialogues.features)
        if "text" in features:
            layers = self.text_norm(features["text"], dialogues.has("text"))
            features["text"] = layers.unflatten(1, (self.text_layers, -1)).mean(1)
        encoded = {m: self.projections[m](self.input_dropout(x)) for m, x in features.items()}
        if "text" in encoded:
            speakers = self.speaker.vectors(dialogues.speaker, dialogues.role)
            encoded["text"] = self.context(encoded["text"], dialogues.ragged) + speakers
        return encoded

    def classify(self, features: dict[str, Tensor], dialogues: Dialogues) -> Tensor:
        present, ragged = dialogues.present, dialogues.ragged
        nodes = filtered = self.entry(stack_modalities(features)) * present[..., None]
        for layer in self.filters:
            filtered = layer(filtered, present, ragged)
        both = torch.cat([self.hypergraph(nodes, present, ragged), filtered], 2)
        return self.head(both.flatten(1))
