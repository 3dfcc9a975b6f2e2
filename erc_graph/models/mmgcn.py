"""MMGCN: a deep graph over the text, audio and visual nodes of a dialogue."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import nn, ops
from ..errors import InputError
from ..nn.speaker_relations import REACH
from .base import DialogueModel, TopicOptions
from .dialogues import Dialogues
from .options import DECAYED
from .registry import register


@register("mmgcn")
class MMGCN(DialogueModel):
    """Hu et al. 2021, https://arxiv.org/abs/2107.06779.

    Edge weights are recomputed from the encoded nodes at every step, with the graph's `gamma` and
    `window`, and gradients flow through them. The defaults are the paper's model; the last five
    arguments are ours, and training turns them on unless it is asked for the `paper`.

    Args:
        in_channels: The feature width of each modality to use.
        num_classes: The number of labels.
        hidden_channels: The width of each modality's encoding, and of the head.
        speaker_channels: The width of the speaker embedding; 0 leaves it out.
        num_layers: The number of graph layers, from 0.
        alpha: The share of the initial residual in equation 7.
        eta: The strength of the layers' weights in equation 7.
        dropout: Applied before each graph layer and before the head.
        residual: If false, the layers are a plain GCN's, with no residual or identity mapping.
        bidirectional: If false, the text LSTM reads only the past.
        topicdiff: True, or arguments of `nn.ModalityTopics`, to append topics to the encodings.
        num_roles: If given, speakers are embedded by the graph's `role`, not by their slot.
        direct: Add the logits of a linear path from the features. The rest then starts at zero.
        relations: Add a graph layer over that path's probabilities, if there are graph layers.
        input_dropout: Applied to the features, except on the direct path.
        task: What the outputs mean, and so what the `relations` pass on.
    """

    training_defaults: ClassVar[dict[str, Any]] = {
        "learning_rate": 3e-4,
        "weight_decay": 3e-5,
        "batch_size": 16,
    }
    presets: ClassVar[dict[str, dict[str, Any]]] = {"meld": {"focal_gamma": 2.0}}
    recipe: ClassVar[dict[str, Any]] = DECAYED | {
        "weight_decay": 6.0,  # which the direct path is spared
        "model_options": {"direct": True, "relations": True, "input_dropout": 0.5},
    }
    past_only_options: ClassVar[dict[str, Any] | None] = {"bidirectional": False}
    follows_window = True
    follows_edges = True
    replayable = True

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
        residual: bool = True,
        bidirectional: bool = True,
        topicdiff: TopicOptions = False,
        num_roles: int | None = None,
        direct: bool = False,
        relations: bool = False,
        input_dropout: float = 0.0,
        task: str = "classification",
    ) -> None:
        super().__init__(in_channels, num_classes)
        self.encoder = nn.ModalityEncoder(self.in_channels, hidden_channels, bidirectional)
        widths = self.add_topics(dict.fromkeys(self.in_channels, hidden_channels), topicdiff)
        self.speaker = nn.SpeakerEmbedding(speaker_channels, num_roles=num_roles)
        width = max(widths.values()) + speaker_channels
        self.gcn = nn.DeepGCN(width, num_layers, alpha, eta, dropout, residual)
        self.head = nn.classifier(2 * len(widths) * width, hidden_channels, num_classes, dropout)
        if relations and not direct:
            raise InputError("relations work on the logits of the direct path; set both or neither")
        self.input_dropout, self.likelihood = input_dropout, nn.likelihood(task)
        self.direct = nn.DirectPath(self.in_channels, num_classes) if direct else None
        self.relations = nn.SpeakerRelations(num_classes) if relations and num_layers else None
        if direct:
            # A shift for each row of the speaker embedding, and a gain on the direct path.
            rows = self.speaker.num_slots if speaker_channels else 1
            self.shift = torch.nn.Parameter(torch.empty(rows, num_classes))
            self.gain = torch.nn.Parameter(torch.empty(()))
            self._start_at_the_direct_path()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if self.direct:
            self._start_at_the_direct_path()

    def _start_at_the_direct_path(self) -> None:
        for parameter in (*self.head[-1].parameters(), self.shift, self.gain):
            torch.nn.init.zeros_(parameter)

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The few weights that work on logits have far to go, and get a rate of their own."""
        groups = super().parameter_groups()
        if not self.direct:
            return groups
        few = [self.shift, self.gain, *(self.relations.parameters() if self.relations else ())]
        groups[0]["params"] = [p for p in groups[0]["params"] if all(p is not q for q in few)]
        return [*groups, {"params": few, "lr": 1e-2, "weight_decay": 1e-4}]

    def encode(self, dialogues: Dialogues) -> dict[str, Tensor]:
        features = dialogues.features
        if self.input_dropout:
            features = {
                m: ops.dropout(x, self.input_dropout, self.training) for m, x in features.items()
            }
        return self.encoder(features, dialogues.ragged)

    def classify(self, features: dict[str, Tensor], dialogues: Dialogues) -> Tensor:
        nodes = self.speaker(stack_modalities(features), dialogues.speaker, dialogues.role)
        nodes = nodes * dialogues.present[..., None]
        logits = self.head(torch.cat([nodes, self.gcn(nodes, dialogues.topology)], 1).flatten(1))
        if self.direct is None:
            return logits
        alone = self.direct(dialogues.features, dialogues.fold)
        shift = self.shift[self.speaker.rows(dialogues.speaker, dialogues.role) % len(self.shift)]
        logits = logits + (1 + self.gain) * alone + shift
        if self.relations is None:
            return logits
        expected = self.likelihood.expected
        unusual = (expected(alone) - expected(self.direct.bias)).detach()
        topology, known = dialogues.topology.with_earlier(REACH, unusual, dialogues.speaker)
        band = topology.band(REACH, getattr(self.gcn.convs[0], "edge_mask", None))
        return logits + self.relations(*known, band)[-logits.size(0) :]


def stack_modalities(features: Mapping[str, Tensor]) -> Tensor:
    """`[utterances, modalities, width]`. Where only some have topics, the rest get zeros there."""
    width = max(x.size(1) for x in features.values())
    padded = [
        x if x.size(1) == width else F.pad(x, (0, width - x.size(1))) for x in features.values()
    ]
    return torch.stack(padded, 1)
