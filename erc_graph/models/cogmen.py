"""COGMEN: a Transformer over the dialogue, then a relational graph and a graph Transformer."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.nn import BatchNorm, TransformerConv

from .. import nn
from .base import DialogueModel, TopicOptions
from .dialogues import Dialogues
from .options import REGULARISED, require_counts
from .registry import register


@register("cogmen")
class COGMEN(DialogueModel):
    """Joshi et al. 2022.

    The Transformer keeps the input's width. It has the fewest heads from 7 to 14 that divide it,
    or else one.

    Args:
        in_channels: The feature width of each modality to use; they are concatenated.
        num_classes: The number of labels.
        hidden_channels: The width of the graph layers and of the head.
        num_layers: The depth of the Transformer.
        feedforward_channels: The width within its feed-forward blocks.
        window: How many `(past, future)` utterances a node receives from.
        speaker_slots: As in `nn.WindowGraph`; any number of speakers works with any value.
        graph_heads: The heads of the graph Transformer, each `hidden_channels` wide.
        dropout: Applied throughout the Transformer and within the head.
        topicdiff: True, or arguments of `nn.ModalityTopics`, to append topics to the features.
    """

    training_defaults: ClassVar[dict[str, Any]] = {
        "learning_rate": 1e-4,
        "weight_decay": 1e-8,
        "batch_size": 32,
        "epochs": 55,
        "patience": None,
    }
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "meld": REGULARISED
        | {
            "learning_rate": 5e-4,
            "model_options": {"num_layers": 1, "feedforward_channels": 512, "window": [1, 1]},
        }
    }

    def __init__(
        self,
        in_channels: Mapping[str, int],
        num_classes: int,
        hidden_channels: int = 100,
        num_layers: int = 2,
        feedforward_channels: int = 2048,
        window: Sequence[int | None] = (5, 5),
        speaker_slots: int = 2,
        graph_heads: int = 1,
        dropout: float = 0.5,
        topicdiff: TopicOptions = False,
    ) -> None:
        super().__init__(in_channels, num_classes)
        require_counts(0, num_layers=num_layers)
        require_counts(
            1,
            hidden_channels=hidden_channels,
            feedforward_channels=feedforward_channels,
            graph_heads=graph_heads,
        )
        width, hidden = sum(self.add_topics(self.in_channels, topicdiff).values()), hidden_channels
        heads = next((count for count in range(7, 15) if width % count == 0), 1)
        self.context = torch.nn.ModuleList(
            nn.RaggedTransformerLayer(width, heads, feedforward_channels, dropout)
            for _ in range(num_layers)
        )
        self.project = nn.Linear(width, hidden)
        self.graph = nn.WindowGraph(window, speaker_slots)
        self.relational = nn.RelationalConv(hidden, hidden, 2 * self.graph.num_pairs)
        self.conv = TransformerConv(hidden, hidden, graph_heads)
        self.norm = BatchNorm(graph_heads * hidden, allow_single_element=True)
        self.head = nn.hidden_head(graph_heads * hidden, hidden, num_classes, dropout)

    def classify(self, features: dict[str, Tensor], dialogues: Dialogues) -> Tensor:
        x = torch.cat(list(features.values()), 1)
        for layer in self.context:
            x = layer(x, dialogues.ragged)
        edges = self.graph(dialogues.ragged)
        relation = self.graph.speaker_and_direction(edges, dialogues.speaker)
        x = self.conv(self.relational(self.project(x), edges, relation), edges)
        return self.head(F.leaky_relu(self.norm(x)))
