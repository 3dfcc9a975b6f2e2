"""DialogueRNN: recurrent states for the conversation, for each speaker and for the emotion."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

from .. import nn
from ..nn.party_states import mirror
from .base import DialogueModel, TopicOptions
from .dialogues import Dialogues
from .options import REGULARISED, require_counts
from .registry import register

EXTRA_EMOTION_DROPOUT = 0.15


@register("dialogue-rnn")
class DialogueRNN(DialogueModel):
    """Majumder et al. 2019, bidirectional and with attention over the emotion states.

    Args:
        in_channels: The feature width of each modality to use; they are concatenated.
        num_classes: The number of labels.
        state_channels: The width of the global state and of each speaker's.
        hidden_channels: The width of each direction's emotion state, and half that of the head.
        dropout: Applied within the head, and at 0.15 more to the emotion states.
        recurrent_dropout: Applied to the global and speaker states as they are carried on.
        topicdiff: True, or arguments of `nn.ModalityTopics`, to append topics to the features.
    """

    training_defaults: ClassVar[dict[str, Any]] = {
        "learning_rate": 1e-4,
        "weight_decay": 1e-5,
        "batch_size": 30,
        "class_weights": True,
        "epochs": 60,
        "patience": None,
    }
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "meld": REGULARISED
        | {
            "weight_decay": 3e-3,
            "model_options": {"state_channels": 150, "hidden_channels": 100},  # as published
        }
    }

    def __init__(
        self,
        in_channels: Mapping[str, int],
        num_classes: int,
        state_channels: int = 500,
        hidden_channels: int = 300,
        dropout: float = 0.1,
        recurrent_dropout: float = 0.1,
        topicdiff: TopicOptions = False,
    ) -> None:
        super().__init__(in_channels, num_classes)
        require_counts(1, state_channels=state_channels, hidden_channels=hidden_channels)
        width = sum(self.add_topics(self.in_channels, topicdiff).values())
        self.parties = nn.PartyStates(width, state_channels, recurrent_dropout)
        self.emotions = torch.nn.ModuleList(
            nn.RaggedRNN("gru", state_channels, hidden_channels, bidirectional=False)
            for _ in range(2)
        )
        self.dropout = nn.Dropout(min(dropout + EXTRA_EMOTION_DROPOUT, 1))
        self.attention = nn.MatchingAttention(2 * hidden_channels, squash=False)
        self.head = nn.hidden_head(2 * hidden_channels, 2 * hidden_channels, num_classes, dropout)

    def classify(self, features: dict[str, Tensor], dialogues: Dialogues) -> Tensor:
        ragged = dialogues.ragged
        states = self.parties(torch.cat(list(features.values()), 1), dialogues.speaker, ragged)
        ahead, back = (gru(x, ragged) for gru, x in zip(self.emotions, states, strict=True))
        emotions = torch.cat([ahead, back.index_select(0, ragged.to_device(mirror(ragged)))], 1)
        return self.head(self.attention(self.dropout(emotions), ragged))
