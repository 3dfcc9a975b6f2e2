"""DeepGCN with fusion by gated attention."""

from typing import Any, ClassVar

from .. import nn
from .deepgcn_late import DeepGCNLate
from .registry import register


@register("deepgcn-gated")
class DeepGCNGated(DeepGCNLate):
    """Hu et al. 2021, equations 13 to 17: late fusion, with a gate between each pair of modalities.

    The arguments are those of `MMGCN`; `hidden_channels` is also the width of each pair's mixture.
    """

    # Ours, chosen on MELD's validation split.
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "meld": DeepGCNLate.presets["meld"] | {"weight_decay": 3e-3, "average_epochs": 1.0}
    }

    def build_fusion(self, widths: dict[str, int]) -> nn.GatedFusion:
        return nn.GatedFusion(widths, self.hidden_channels)
