"""DeepGCN over a Multimodal Transformer."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from .. import nn
from .deepgcn import OneGraph
from .dialogues import Dialogues
from .registry import register


@register("deepgcn-mult")
class DeepGCNMulT(OneGraph):
    """Hu et al. 2021, section 5.3: MulT (Tsai et al. 2019) replaces the modality encoders.

    MulT's steps are utterances, not words, and its output at each one is that utterance's node.

    Args:
        attention_channels: The width that MulT projects each modality to.
        attention_layers: The depth of each of its encoders.
        heads: The number of attention heads.
        attention_dropout: Applied within those encoders.
        embedding_dropout: Applied to their inputs and to the text features.

    The other arguments are those of `MMGCN`.
    """

    def __init__(
        self,
        in_channels: Mapping[str, int],
        num_classes: int,
        *,
        attention_channels: int = 30,
        attention_layers: int = 5,
        heads: int = 5,
        attention_dropout: float = 0.1,
        embedding_dropout: float = 0.25,
        **options: Any,
    ) -> None:
        super().__init__(in_channels, num_classes, **options)
        self.fusion = nn.MultimodalTransformer(
            self.add_topics(self.in_channels, self.topicdiff),
            attention_channels,
            attention_layers,
            heads,
            attention_dropout,
            embedding_dropout,
        )
        self.add_graph(self.fusion.out_channels)

    def fuse(self, features: dict[str, Tensor], dialogues: Dialogues) -> Tensor:
        return self.fusion(features, dialogues.ragged)
