"""DeepGCN over a Memory Fusion Network."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor

from .. import nn
from .deepgcn import OneGraph
from .dialogues import Dialogues
from .registry import register


@register("deepgcn-mfn")
class DeepGCNMFN(OneGraph):
    """Hu et al. 2021, section 5.3: MFN (Zadeh et al. 2018) replaces the modality encoders.

    MFN's steps are utterances, not words, and its state at each one is that utterance's node.
    Its sizes are those of the version for conversations in MM-DFN's code.

    Args:
        memory_channels: The width of MFN's LSTMs, memory and perceptrons.
        memory_dropout: Applied within those perceptrons.

    The other arguments are those of `MMGCN`.
    """

    past_only_options: ClassVar[dict[str, Any] | None] = {}

    def __init__(
        self,
        in_channels: Mapping[str, int],
        num_classes: int,
        *,
        memory_channels: int = 100,
        memory_dropout: float = 0.2,
        **options: Any,
    ) -> None:
        super().__init__(in_channels, num_classes, **options)
        widths = self.add_topics(self.in_channels, self.topicdiff)
        self.fusion = nn.MemoryFusion(widths, memory_channels, memory_dropout)
        self.add_graph(self.fusion.out_channels)

    def fuse(self, features: dict[str, Tensor], dialogues: Dialogues) -> Tensor:
        return self.fusion(features, dialogues.ragged)
