"""ICON: both sides' past turns in one memory, which is rewritten at every hop."""

from torch import Tensor

from .. import nn
from .memory_network import MemoryNetwork
from .registry import register


@register("icon")
class ICON(MemoryNetwork):
    """Hazarika et al. 2018, the Interactive Conversational Memory Network.

    `MemoryNetwork` has the arguments.
    """

    def count_memories(self) -> int:
        # A global GRU writes the first hop's memory, and the later hops share another.
        return min(self.hops, 2)

    def refine(self, query: Tensor, sides: list[Tensor], histories: nn.Histories) -> Tensor:
        memory = sides[0] + sides[1]
        for hop in range(self.hops):
            memory = self.memories[min(hop, 1)](memory, histories.tracks)
            seen = memory.index_select(0, histories.slot)
            query = (query + histories.read(query, seen, seen, self.dropout)).tanh()
        return query
