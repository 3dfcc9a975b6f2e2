"""DAG-ERC: recurrent layers along a directed acyclic graph of the turns."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

from .. import nn
from .base import DialogueModel, TopicOptions
from .dialogues import Dialogues
from .options import DECAYED, require_counts
from .registry import register


def _published(layers: int, rate: float, batch: int, epochs: int, dropout: float) -> dict[str, Any]:
    options = {"num_layers": layers, "dropout": dropout}
    return {"learning_rate": rate, "batch_size": batch, "epochs": epochs, "model_options": options}


@register("dag-erc")
class DAGERC(DialogueModel):
    """Shen et al. 2021. It never reads a later turn.

    Args:
        in_channels: The feature width of each modality to use; they are concatenated.
        num_classes: The number of labels.
        hidden_channels: The width of the layers and of the head.
        num_layers: The number of graph layers, from 0.
        history: How far back a turn's predecessors may lie, if its speaker was silent for long.
        dropout: Applied within the head.
        topicdiff: True, or arguments of `nn.ModalityTopics`, to append topics to the features.
        input_dropout: Applied to the features; ours.
    """

    training_defaults: ClassVar[dict[str, Any]] = {
        "learning_rate": 5e-4,
        "weight_decay": 0.0,
        "batch_size": 16,
        "gradient_clip": 5.0,
        "epochs": 30,
        "patience": None,
    }
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "meld": _published(2, 1e-5, 64, 70, 0.1),
        "emorynlp": _published(2, 5e-5, 32, 100, 0.3),
        "dailydialog": _published(3, 2e-5, 64, 50, 0.3),
    }
    recipe: ClassVar[dict[str, Any]] = DECAYED | {
        "model_options": {"hidden_channels": 128, "num_layers": 2, "input_dropout": 0.5}
    }
    past_only_options: ClassVar[dict[str, Any] | None] = {}

    def __init__(
        self,
        in_channels: Mapping[str, int],
        num_classes: int,
        hidden_channels: int = 300,
        num_layers: int = 4,
        history: int = 64,
        dropout: float = 0.2,
        topicdiff: TopicOptions = False,
        input_dropout: float = 0.0,
    ) -> None:
        super().__init__(in_channels, num_classes)
        require_counts(0, num_layers=num_layers)
        require_counts(1, hidden_channels=hidden_channels, history=history)
        width, hidden = sum(self.add_topics(self.in_channels, topicdiff).values()), hidden_channels
        self.history, self.input_dropout = history, nn.Dropout(input_dropout)
        self.project = nn.Linear(width, hidden)
        self.layers = torch.nn.ModuleList(nn.DAGLayer(hidden, history) for _ in range(num_layers))
        self.head = torch.nn.Sequential(
            nn.Linear((num_layers + 1) * hidden + width, hidden),
            torch.nn.ReLU(),
            nn.hidden_head(hidden, hidden, num_classes, dropout),
        )

    def classify(self, features: dict[str, Tensor], dialogues: Dialogues) -> Tensor:
        x = self.input_dropout(torch.cat(list(features.values()), 1))
        links = nn.predecessors(dialogues.speaker, dialogues.ragged, self.history)
        states = [self.project(x).relu()]
        for layer in self.layers:
            states.append(layer(states[-1], links, dialogues.ragged))
        return self.head(torch.cat([*states, x], 1))
