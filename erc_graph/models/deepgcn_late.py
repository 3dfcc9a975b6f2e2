"""DeepGCN with late fusion."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

from .. import nn
from .deepgcn import DeepGCNVariant
from .dialogues import Dialogues
from .registry import register


@register("deepgcn-late")
class DeepGCNLate(DeepGCNVariant):
    """Hu et al. 2021, section 5.3: a graph network a modality, with the results concatenated.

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
        widths = self.add_topics(encoded, self.topicdiff)
        graphs = {name: self.new_graph(width) for name, width in widths.items()}
        self.graphs = torch.nn.ModuleDict(graphs)
        self.fusion = self.build_fusion(
            {name: graph.out_channels for name, graph in graphs.items()}
        )
        self.head = self.new_head(self.fusion.out_channels)

    def build_fusion(self, widths: dict[str, int]) -> nn.ConcatFusion | nn.GatedFusion:
        return nn.ConcatFusion(widths)

    def encode(self, dialogues: Dialogues) -> dict[str, Tensor]:
        return self.encoder(dialogues.features, dialogues.ragged)

    def classify(self, features: dict[str, Tensor], dialogues: Dialogues) -> Tensor:
        topology = self.topology(dialogues)
        outputs = {
            name: graph(features[name], dialogues.speaker, topology.select([view]), dialogues.role)
            for view, (name, graph) in enumerate(self.graphs.items())
        }
        return self.head(self.fusion(outputs))
