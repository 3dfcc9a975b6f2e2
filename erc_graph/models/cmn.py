"""CMN: a memory for the speaker's own past turns and one for everyone else's."""

from torch import Tensor

from .. import nn
from .memory_network import MemoryNetwork
from .registry import register


@register("cmn")
class CMN(MemoryNetwork):
    """Hazarika et al. 2018, the Conversational Memory Network.

    `MemoryNetwork` has the arguments.
    """

    def count_memories(self) -> int:
        return 2

    def refine(self, query: Tensor, sides: list[Tensor], histories: nn.Histories) -> Tensor:
        keys = [
            write(side, histories.tracks).index_select(0, histories.slot)
            for write, side in zip(self.memories, sides, strict=True)
        ]
        own = histories.tracks.to_device(histories.own)[histories.slot, None]
        values = [keys[0] * own, keys[1] * ~own]
        for _ in range(self.hops):
            mine, theirs = (
                histories.read(query, *memory, self.dropout)
                for memory in zip(keys, values, strict=True)
            )
            query, keys = (query + mine + theirs).tanh(), values
        return query
