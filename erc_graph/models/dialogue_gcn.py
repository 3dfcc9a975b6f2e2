"""DialogueGCN: a relational graph over a BiLSTM's states, with edges weighted by attention."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric.nn import GraphConv
from torch_geometric.utils import softmax

from .. import nn
from .base import DialogueModel, TopicOptions
from .dialogues import Dialogues
from .options import REGULARISED, require_counts
from .registry import register


@register("dialogue-gcn")
class DialogueGCN(DialogueModel):
    """Ghosal et al. 2019.

    Args:
        in_channels: The feature width of each modality to use; they are concatenated.
        num_classes: The number of labels.
        hidden_channels: The width of each LSTM direction, of the graph layers and of the head.
        window: How many `(past, future)` utterances a node receives from.
        speaker_slots: As in `nn.WindowGraph`; any number of speakers works with any value.
        num_bases: How many matrices the relations share; 0 gives each its own.
        attention: Whether matching attention precedes the head. It averages over the dialogue,
            so it suits only emotions that last.
        dropout: Applied between the LSTM's layers and within the head.
        topicdiff: True, or arguments of `nn.ModalityTopics`, to append topics to the features.
    """

    training_defaults: ClassVar[dict[str, Any]] = {
        "learning_rate": 3e-4,
        "weight_decay": 0.0,
        "batch_size": 32,
        "class_weights": True,
        "epochs": 60,
        "patience": None,
    }
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "meld": REGULARISED | {"model_options": {"window": [2, 2]}}
    }

    def __init__(
        self,
        in_channels: Mapping[str, int],
        num_classes: int,
        hidden_channels: int = 100,
        window: Sequence[int | None] = (10, 10),
        speaker_slots: int = 2,
        num_bases: int = 30,
        attention: bool = False,
        dropout: float = 0.4,
        topicdiff: TopicOptions = False,
    ) -> None:
        super().__init__(in_channels, num_classes)
        require_counts(1, hidden_channels=hidden_channels)
        require_counts(0, num_bases=num_bases)
        width, hidden = sum(self.add_topics(self.in_channels, topicdiff).values()), hidden_channels
        self.context = nn.RaggedRNN("lstm", width, hidden, num_layers=2, dropout=dropout)
        self.graph = nn.WindowGraph(window, speaker_slots)
        self.edge_key = nn.Linear(2 * hidden, 2 * hidden, bias=False)
        self.relational = nn.RelationalConv(2 * hidden, hidden, 2 * self.graph.num_pairs, num_bases)
        self.conv = GraphConv(hidden, hidden)
        self.attention = nn.MatchingAttention(3 * hidden) if attention else None
        self.head = nn.hidden_head(3 * hidden, hidden, num_classes, dropout)

    def classify(self, features: dict[str, Tensor], dialogues: Dialogues) -> Tensor:
        x = self.context(torch.cat(list(features.values()), 1), dialogues.ragged)
        source, target = edges = self.graph(dialogues.ragged)
        scores = (x.index_select(0, target) * self.edge_key(x).index_select(0, source)).sum(1)
        weight = softmax(scores, target, num_nodes=len(x))
        relation = self.graph.speaker_and_direction(edges, dialogues.speaker)
        x = torch.cat([x, self.conv(self.relational(x, edges, relation, weight), edges)], 1)
        return self.head(self.attention(x, dialogues.ragged) if self.attention else x)
