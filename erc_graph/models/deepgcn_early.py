"""DeepGCN with early fusion."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

from .. import nn
from .deepgcn import OneGraph
from .dialogues import Dialogues
from .registry import register


@register("deepgcn-early")
class DeepGCNEarly(OneGraph):
    """Hu et al. 2021, section 5.3: the modalities' encodings, concatenated, form one node.

    The arguments are those of `MMGCN`.
    """

    past_only_options: ClassVar[dict[str, Any] | None] = {"bidirectional": False}

    def __init__(
        self,
        in_channels: Mapping[str, int],
        num_classes: int,
        *,
        bidirectional: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(in_channels, num_classes, **options)
        self.encoder = nn.ModalityEncoder(self.in_channels, self.hidden_channels, bidirectional)
        encoded = dict.fromkeys(self.in_channels, self.hidden_channels)
        self.add_graph(sum(self.add_topics(encoded, self.topicdiff).values()))

    def encode(self, dialogues: Dialogues) -> dict[str, Tensor]:
        return self.encoder(dialogues.features, dialogues.ragged)

    def fuse(self, features: dict[str, Tensor], dialogues: Dialogues) -> Tensor:
        present = dialogues.present.split(1, 1)
        return torch.cat([x * has for x, has in zip(features.values(), present, strict=True)], 1)
