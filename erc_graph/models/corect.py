"""CORECT: a relational graph over time and modalities, beside cross-modal attention."""

import math
from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.nn import BatchNorm, TransformerConv

from .. import nn
from .base import DialogueModel, TopicOptions
from .dialogues import Dialogues
from .options import DECAYED, require_counts
from .registry import register

TEXT_HEADS = 8


@register("corect")
class CORECT(DialogueModel):
    """Nguyen et al. 2023.

    The text Transformer keeps the input's width, with 8 heads or the most of 4, 2 and 1 that
    divide it.

    Args:
        in_channels: The feature width of each modality to use.
        num_classes: The number of labels.
        hidden_channels: The width of the encodings, the graph layers and the head.
        num_layers: The depth of the text Transformer, from 0.
        feedforward_channels: The width within its feed-forward blocks.
        window: How many `(past, future)` utterances a node receives from.
        graph_heads: The heads of the graph Transformer, each `hidden_channels` wide.
        attention_layers: The depth of each cross-modal encoder.
        heads: Their attention heads.
        dropout: Applied throughout the text Transformer and within the head.
        topicdiff: True, or arguments of `nn.ModalityTopics`, to append topics to the features.
        num_roles: If given, speakers are embedded by the graph's `role`, not by their slot.
        input_dropout: Applied to the features; ours.
    """

    training_defaults: ClassVar[dict[str, Any]] = {
        "learning_rate": 2.5e-4,
        "weight_decay": 1e-8,
        "batch_size": 10,
        "epochs": 50,
        "patience": None,
    }
    # Text that was read in its conversation does better without the text Transformer.
    recipe: ClassVar[dict[str, Any]] = DECAYED | {
        "patience": 8,
        "model_options": {
            "num_layers": 0,
            "graph_heads": 1,
            "attention_layers": 1,
            "input_dropout": 0.5,
        },
    }

    def __init__(
        self,
        in_channels: Mapping[str, int],
        num_classes: int,
        hidden_channels: int = 100,
        num_layers: int = 2,
        feedforward_channels: int = 2048,
        window: Sequence[int | None] = (4, 11),
        graph_heads: int = 7,
        attention_layers: int = 2,
        heads: int = 2,
        dropout: float = 0.5,
        topicdiff: TopicOptions = False,
        num_roles: int | None = None,
        input_dropout: float = 0.0,
    ) -> None:
        super().__init__(in_channels, num_classes)
        require_counts(0, num_layers=num_layers)
        require_counts(
            1,
            hidden_channels=hidden_channels,
            feedforward_channels=feedforward_channels,
            graph_heads=graph_heads,
            attention_layers=attention_layers,
        )
        widths, hidden = self.add_topics(self.in_channels, topicdiff), hidden_channels
        text, count = widths.get("text", 0), len(widths)
        self.input_dropout = nn.Dropout(input_dropout)
        self.context = torch.nn.ModuleList(
            nn.RaggedTransformerLayer(
                text, math.gcd(text, TEXT_HEADS), feedforward_channels, dropout
            )
            for _ in range(num_layers if text else 0)
        )
        self.projections = torch.nn.ModuleDict()
        for name, width in widths.items():
            layers: list[torch.nn.Module] = [nn.Linear(width, hidden)]
            if name != "text":
                layers += [torch.nn.ReLU(), nn.Linear(hidden, hidden), torch.nn.ReLU()]
            self.projections[name] = torch.nn.Sequential(*layers)
        self.speaker = nn.SpeakerEmbedding(hidden, num_roles=num_roles)
        self.graph = nn.WindowGraph(window)
        self.relational = nn.RelationalConv(hidden, hidden, 3 * count + count * (count - 1))
        self.conv = TransformerConv(hidden, hidden, graph_heads)
        self.norm = BatchNorm(graph_heads * hidden, allow_single_element=True)
        self.attention = nn.CrossModalAttention(list(widths), hidden, attention_layers, heads)
        width = count * graph_heads * hidden + self.attention.out_channels
        self.head = nn.hidden_head(width, hidden, num_classes, dropout)

    def classify(self, features: dict[str, Tensor], dialogues: Dialogues) -> Tensor:
        features = {name: self.input_dropout(x) for name, x in features.items()}
        for layer in self.context:
            features["text"] = layer(features["text"], dialogues.ragged)
        speakers = self.speaker.vectors(dialogues.speaker, dialogues.role)
        encoded = {
            name: self.projections[name](x) * dialogues.has(name)[:, None] + speakers
            for name, x in features.items()
        }
        edges, relation = self._edges(dialogues)
        nodes = torch.stack(list(encoded.values()), 1).flatten(0, 1)
        nodes = self.conv(self.relational(nodes, edges, relation), edges)
        local = F.leaky_relu(self.norm(nodes)).view(len(speakers), -1)
        return self.head(torch.cat([local, self.attention(encoded, dialogues.ragged)], 1))

    def _edges(self, dialogues: Dialogues) -> tuple[Tensor, Tensor]:
        """Earlier, self and later within each modality, then each ordered pair of modalities."""
        present, turns = dialogues.present, self.graph(dialogues.ragged)
        (length, count), order = present.shape, (turns[0] - turns[1]).sign() + 1
        first = count * torch.arange(length, device=turns.device)
        kinds = [(count * turns + m, 3 * m + order) for m in range(count)] + [
            (torch.stack([first + a, first + b]), torch.full_like(first, relation))
            for relation, (a, b) in enumerate(permutations(range(count), 2), 3 * count)
        ]
        edges, relation = (torch.cat(parts, -1) for parts in zip(*kinds, strict=True))
        sends = present.flatten()[edges[0]]
        return edges[:, sends], relation[sends]
