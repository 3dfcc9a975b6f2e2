"""bc-LSTM: a bidirectional LSTM over the utterances, blind to speakers."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

from .. import nn
from .base import DialogueModel, TopicOptions
from .dialogues import Dialogues
from .options import REGULARISED, require_counts
from .registry import register


@register("bc-lstm")
class BcLSTM(DialogueModel):
    """Poria et al. 2017, in the one-stage form that work on conversations compares with.

    Args:
        in_channels: The feature width of each modality to use; they are concatenated.
        num_classes: The number of labels.
        hidden_channels: The width of each direction, and of the head.
        num_layers: The depth of the LSTM.
        attention: Whether matching attention follows the LSTM.
        dropout: Applied between the LSTM's layers and within the head.
        topicdiff: True, or arguments of `nn.ModalityTopics`, to append topics to the features.
    """

    training_defaults: ClassVar[dict[str, Any]] = {
        "learning_rate": 1e-4,
        "weight_decay": 1e-5,
        "batch_size": 32,
        "epochs": 60,
        "patience": None,
    }
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "meld": REGULARISED | {"weight_decay": 5e-3, "model_options": {"num_layers": 1}}
    }

    def __init__(
        self,
        in_channels: Mapping[str, int],
        num_classes: int,
        hidden_channels: int = 100,
        num_layers: int = 2,
        attention: bool = False,
        dropout: float = 0.25,
        topicdiff: TopicOptions = False,
    ) -> None:
        super().__init__(in_channels, num_classes)
        require_counts(1, hidden_channels=hidden_channels, num_layers=num_layers)
        width = sum(self.add_topics(self.in_channels, topicdiff).values())
        self.context = nn.RaggedRNN("lstm", width, hidden_channels, num_layers, dropout=dropout)
        self.attention = nn.MatchingAttention(2 * hidden_channels) if attention else None
        self.head = nn.hidden_head(2 * hidden_channels, hidden_channels, num_classes, dropout)

    def classify(self, features: dict[str, Tensor], dialogues: Dialogues) -> Tensor:
        x = self.context(torch.cat(list(features.values()), 1), dialogues.ragged)
        return self.head(self.attention(x, dialogues.ragged) if self.attention else x)
