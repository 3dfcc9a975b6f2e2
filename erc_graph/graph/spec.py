"""What determines a dialogue's edges."""

from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class DialogueSpec:
    """The shape of one dialogue's graph.

    It is not a tensor, so it stays on the host when the graph moves to a GPU and models can plan
    their work without waiting for the device.

    Attributes:
        length: The number of utterances.
        modalities: The modalities that have nodes, in node order.
        gamma: The factor on cross-modal weights.
        past: How many earlier utterances a node receives from, at most `length - 1`.
        future: How many later ones.
    """

    length: int
    modalities: tuple[str, ...]
    gamma: float
    past: int
    future: int

    @property
    def num_nodes(self) -> int:
        return self.length * len(self.modalities)

    @property
    def max_edges(self) -> int:
        """The number of edges when no modality is missing."""
        apart = sum(k * self.length - k * (k + 1) // 2 for k in (self.past, self.future))
        return len(self.modalities) * (apart + self.num_nodes)


torch.serialization.add_safe_globals([DialogueSpec])
