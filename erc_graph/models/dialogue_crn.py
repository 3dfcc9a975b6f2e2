"""DialogueCRN: turns of retrieval and reasoning over a situation and a speaker context."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

from .. import nn, ops
from .base import DialogueModel, TopicOptions
from .dialogues import Dialogues
from .options import require_counts
from .registry import register


@register("dialogue-crn")
class DialogueCRN(DialogueModel):
    """Hu et al. 2021, the Contextual Reasoning Network.

    Args:
        in_channels: The feature width of each modality to use; they are concatenated.
        num_classes: The number of labels.
        hidden_channels: The width of each direction of the two context LSTMs.
        num_layers: Their depth.
        situation_turns: Reasoning turns over the whole dialogue's context, from 0.
        speaker_turns: Reasoning turns over the speakers' own contexts, from 0.
        dropout: Applied between the LSTMs' layers and before the output layer.
        topicdiff: True, or arguments of `nn.ModalityTopics`, to append topics to the features.
    """

    training_defaults: ClassVar[dict[str, Any]] = {
        "learning_rate": 1e-4,
        "weight_decay": 2e-4,
        "batch_size": 32,
        "class_weights": True,
        "epochs": 100,
        "patience": 20,
    }
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "meld": {
            "learning_rate": 5e-4,
            "focal_gamma": 1.0,
            "class_weights": False,
            "model_options": {"num_layers": 1, "situation_turns": 2, "speaker_turns": 0},
        }
    }
    depth_option = "situation_turns"

    def __init__(
        self,
        in_channels: Mapping[str, int],
        num_classes: int,
        hidden_channels: int = 100,
        num_layers: int = 2,
        situation_turns: int = 3,
        speaker_turns: int = 4,
        dropout: float = 0.2,
        topicdiff: TopicOptions = False,
    ) -> None:
        super().__init__(in_channels, num_classes)
        require_counts(1, hidden_channels=hidden_channels, num_layers=num_layers)
        require_counts(0, situation_turns=situation_turns, speaker_turns=speaker_turns)
        width, hidden = sum(self.add_topics(self.in_channels, topicdiff).values()), hidden_channels
        self.situation = nn.RaggedRNN("lstm", width, hidden, num_layers, dropout=dropout)
        self.speaker = nn.SpeakerRNN(
            nn.RaggedRNN("lstm", width, hidden, num_layers, dropout=dropout)
        )
        self.query = nn.Linear(2 * hidden, 4 * hidden)
        self.situation_reasoning = Reasoning(2 * hidden, situation_turns)
        self.speaker_reasoning = Reasoning(2 * hidden, speaker_turns)
        self.head = torch.nn.Sequential(
            torch.nn.ReLU(), nn.Dropout(dropout), nn.Linear(8 * hidden, num_classes)
        )

    def classify(self, features: dict[str, Tensor], dialogues: Dialogues) -> Tensor:
        x, ragged = torch.cat(list(features.values()), 1), dialogues.ragged
        speaker, situation = self.speaker(x, dialogues.speaker, ragged), self.situation(x, ragged)
        clues = [
            self.speaker_reasoning(self.query(speaker), speaker, ragged),
            self.situation_reasoning(self.query(situation), situation, ragged),
        ]
        return self.head(torch.cat(clues, 1))


class Reasoning(torch.nn.Module):
    """Each turn steps an LSTM on the clue; its output and what that retrieves are the next one."""

    def __init__(self, channels: int, turns: int) -> None:
        super().__init__()
        self.turns = turns
        if turns:
            self.step = nn.LSTMStep(2 * channels, channels)

    def forward(self, clue: Tensor, context: Tensor, ragged: ops.Ragged) -> Tensor:
        state, context = None, context[:, None]
        for _ in range(self.turns):
            query, _ = state = self.step(clue, state)
            retrieved = nn.dialogue_attention(query[:, None], context, context, ragged)
            clue = torch.cat([query, retrieved[:, 0]], 1)
        return clue
