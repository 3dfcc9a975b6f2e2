"""What the five fusion variants in section 5.3 of the MMGCN paper share."""

from collections.abc import Mapping
from functools import partial
from typing import cast

from torch import Tensor

from .. import nn, ops
from .base import DialogueModel, TopicOptions
from .dialogues import Dialogues
from .mmgcn import MMGCN


class DeepGCNVariant(DialogueModel):
    """MMGCN with its cross-modal edges replaced by another way of fusing modalities.

    The graph network, head, arguments and training settings are MMGCN's, so that a comparison
    shows the fusion alone. The graph's window applies; its `gamma` has no edge to act on.

    A variant builds its layers with `new_graph(in_channels)` and `new_head(in_channels)`.
    """

    training_defaults = MMGCN.training_defaults
    presets = MMGCN.presets
    follows_window = True

    def __init__(
        self,
        in_channels: Mapping[str, int],
        num_classes: int,
        hidden_channels: int = 200,
        speaker_channels: int = 16,
        num_layers: int = 4,
        alpha: float = 0.1,
        eta: float = 0.5,
        dropout: float = 0.4,
        topicdiff: TopicOptions = False,
        num_roles: int | None = None,
    ) -> None:
        super().__init__(in_channels, num_classes)
        self.hidden_channels, self.topicdiff = hidden_channels, topicdiff
        self.new_graph = partial(
            nn.UtteranceGCN,
            speaker_channels=speaker_channels,
            num_layers=num_layers,
            alpha=alpha,
            eta=eta,
            dropout=dropout,
            num_roles=num_roles,
        )
        self.new_head = partial(
            nn.classifier, hidden_channels=hidden_channels, num_classes=num_classes, dropout=dropout
        )

    @staticmethod
    def topology(dialogues: Dialogues) -> ops.Topology:
        """Changed edges are refused before `classify`, so the topology is never a list."""
        return cast(ops.Topology, dialogues.topology)


class OneGraph(DeepGCNVariant):
    """A variant that `fuse`s the modalities into one node an utterance."""

    def add_graph(self, in_channels: int) -> None:
        self.graph = self.new_graph(in_channels)
        self.head = self.new_head(self.graph.out_channels)

    def fuse(self, features: dict[str, Tensor], dialogues: Dialogues) -> Tensor:
        raise NotImplementedError

    def classify(self, features: dict[str, Tensor], dialogues: Dialogues) -> Tensor:
        fused = self.fuse(features, dialogues)
        return self.head(
            self.graph(fused, dialogues.speaker, self.topology(dialogues).merged(), dialogues.role)
        )
