"""The parts that CMN and ICON have in common."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

from .. import nn
from .base import DialogueModel, TopicOptions
from .dialogues import Dialogues
from .options import require_counts


class MemoryNetwork(DialogueModel):
    """Turns an utterance into a query, and refines that in hops over the turns before it.

    The history has two sides: the speaker's own turns, and everyone else's.

    Args:
        in_channels: The feature width of each modality to use; they are concatenated.
        num_classes: The number of labels.
        hidden_channels: The width of the query and of the memories.
        history: How many earlier turns an utterance sees.
        hops: How often the memory is read.
        dropout: Applied to each side's encoding and to the attention weights.
        topicdiff: True, or arguments of `nn.ModalityTopics`, to append topics to the features.
    """

    depth_option = "hops"
    past_only_options: ClassVar[dict[str, Any] | None] = {}
    training_defaults: ClassVar[dict[str, Any]] = {
        "learning_rate": 1e-3,
        "weight_decay": 1e-4,
        "batch_size": 10,
        "gradient_clip": 40.0,
        "epochs": 10,
    }

    def __init__(
        self,
        in_channels: Mapping[str, int],
        num_classes: int,
        hidden_channels: int = 100,
        history: int = 40,
        hops: int = 3,
        dropout: float = 0.7,
        topicdiff: TopicOptions = False,
    ) -> None:
        super().__init__(in_channels, num_classes)
        require_counts(1, hidden_channels=hidden_channels, history=history, hops=hops)
        self.history, self.hops = history, hops
        width = sum(self.add_topics(self.in_channels, topicdiff).values())
        self.query = nn.Linear(width, hidden_channels)
        self.sides = torch.nn.ModuleList(
            nn.SideGRU(width, hidden_channels, own) for own in (True, False)
        )
        self.memories = torch.nn.ModuleList(
            nn.RaggedRNN("gru", hidden_channels, hidden_channels, bidirectional=False)
            for _ in range(self.count_memories())
        )
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(hidden_channels, num_classes)

    def count_memories(self) -> int:
        """How many GRUs write the memory."""
        raise NotImplementedError

    def refine(self, query: Tensor, sides: list[Tensor], histories: nn.Histories) -> Tensor:
        """The query after all hops. Each side is `[slots, width]`, zero off its own turns."""
        raise NotImplementedError

    def classify(self, features: dict[str, Tensor], dialogues: Dialogues) -> Tensor:
        new = torch.cat(list(features.values()), 1)
        ragged, (x, speaker) = dialogues.ragged.with_earlier(self.history, new, dialogues.speaker)
        histories = nn.Histories.build(speaker, ragged, self.history)
        sides = [self.dropout(side(x, histories)).tanh() for side in self.sides]
        return self.head(self.refine(self.query(x).tanh(), sides, histories))[-len(new) :]
