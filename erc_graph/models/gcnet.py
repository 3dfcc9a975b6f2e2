"""GCNet: temporal and speaker graphs that learn to rebuild the modalities a turn is missing."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric.nn import GraphConv

from .. import nn, ops
from ..errors import InputError
from .base import DialogueModel, ModelOutput, TopicOptions
from .dialogues import Dialogues
from .options import REGULARISED, require_counts
from .registry import register


@register("gcnet")
class GCNet(DialogueModel):
    """Lian et al. 2023, the Graph Completion Network.

    Training hides modalities at random and adds the error of their reconstruction to the loss.
    Evaluation hides nothing, so only what the data lacks is missing.

    Args:
        in_channels: The feature width of each modality to use; they are concatenated.
        num_classes: The number of labels.
        hidden_channels: The width of each direction of the first LSTM; the others follow from it.
        window: How many `(past, future)` utterances a node receives from.
        speaker_slots: As in `nn.WindowGraph`; any number of speakers works with any value.
        missing_rate: The share of a turn's modalities to hide, though one always stays.
        reconstruction_weight: The factor on the reconstruction error.
        attention: Whether each branch ends with matching attention.
        dropout: Applied between the layers of each LSTM.
        topicdiff: True, or arguments of `nn.ModalityTopics`, to append topics to the features.
    """

    training_defaults: ClassVar[dict[str, Any]] = {
        "learning_rate": 1e-3,
        "weight_decay": 1e-5,
        "batch_size": 32,
        "epochs": 100,
    }
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "meld": REGULARISED
        | {
            "weight_decay": 1e-5,
            "model_options": {"hidden_channels": 100, "missing_rate": 0.3},
        }
    }

    def __init__(
        self,
        in_channels: Mapping[str, int],
        num_classes: int,
        hidden_channels: int = 200,
        window: Sequence[int | None] = (2, 2),
        speaker_slots: int = 2,
        missing_rate: float = 0.2,
        reconstruction_weight: float = 1.0,
        attention: bool = False,
        dropout: float = 0.5,
        topicdiff: TopicOptions = False,
    ) -> None:
        super().__init__(in_channels, num_classes)
        require_counts(2, hidden_channels=hidden_channels)
        if not (0 <= missing_rate < 1 and reconstruction_weight >= 0):
            raise InputError(
                "need missing_rate from 0 to below 1 and reconstruction_weight from 0, "
                f"got {missing_rate}, {reconstruction_weight}"
            )
        self.missing_rate, self.reconstruction_weight = missing_rate, reconstruction_weight
        width, hidden = sum(self.add_topics(self.in_channels, topicdiff).values()), hidden_channels
        self.context = nn.RaggedRNN("lstm", width, hidden, num_layers=2, dropout=dropout)
        self.graph = nn.WindowGraph(window, speaker_slots)
        self.temporal = Branch(2 * hidden, hidden // 2, 3, attention, dropout)
        self.speaker = Branch(2 * hidden, hidden // 2, self.graph.num_pairs, attention, dropout)
        self.head = nn.Linear(self.temporal.out_channels, num_classes)
        self.decoder = nn.Linear(self.temporal.out_channels, sum(self.in_channels.values()))

    def classify(self, features: dict[str, Tensor], dialogues: Dialogues) -> ModelOutput:
        ragged, hidden = dialogues.ragged, self.draw_hidden(dialogues.present)
        # A modality's topics are hidden with it, or they would give it away.
        shown = [x * ~hidden[:, m, None] for m, x in enumerate(features.values())]
        x = self.context(torch.cat(shown, 1), ragged)
        source, target = edges = self.graph(ragged)
        order = (source - target).sign() + 1
        pair = self.graph.speaker_pair(edges, dialogues.speaker)
        x = self.temporal(x, edges, order, ragged) + self.speaker(x, edges, pair, ragged)

        rebuilt = self.decoder(x).split(list(self.in_channels.values()), 1)
        errors = [
            (guess - truth).square().mean(1)
            for guess, truth in zip(rebuilt, dialogues.features.values(), strict=True)
        ]
        error = (torch.stack(errors, 1) * hidden).sum() / len(x)
        logs = {"reconstruction": error.detach()}
        return ModelOutput(self.head(x), self.reconstruction_weight * error, logs)

    def draw_hidden(self, present: Tensor) -> Tensor:
        """`[utterances, modalities]`: which of those present to hide."""
        if not self.training:
            return torch.zeros_like(present)
        priority, draw = torch.rand(2, *present.shape, device=present.device)
        spare = present.scatter(1, (priority + present).argmax(1, keepdim=True), False)
        # The spare modalities bear the share of the one that stays, too.
        count = present.sum(1, keepdim=True)
        return spare & (draw * (count - 1) < self.missing_rate * count)


class Branch(torch.nn.Module):
    """Two graph layers over one kind of relation, then a BiLSTM over their input and output."""

    def __init__(
        self, in_channels: int, channels: int, num_relations: int, attention: bool, dropout: float
    ) -> None:
        super().__init__()
        width = self.out_channels = in_channels + channels
        self.relational = nn.RelationalConv(in_channels, channels, num_relations)
        self.conv = GraphConv(channels, channels)
        self.context = nn.RaggedRNN("lstm", width, width, num_layers=2, dropout=dropout)
        self.attention = nn.MatchingAttention(2 * width) if attention else None
        self.output = nn.Linear(2 * width, width)

    def forward(self, x: Tensor, edges: Tensor, relation: Tensor, ragged: ops.Ragged) -> Tensor:
        linked = self.conv(self.relational(x, edges, relation), edges)
        x = self.context(torch.cat([x, linked], 1), ragged)
        return self.output(self.attention(x, ragged) if self.attention else x).relu()
