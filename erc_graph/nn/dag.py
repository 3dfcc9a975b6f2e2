"""DAG-ERC's graph, in which a turn follows from those since its speaker's last, and its layer."""

import torch
from torch import Tensor

from .. import ops
from .dense import Linear
from .stepping import StepProducts, gru_update


def predecessors(speaker: Tensor, ragged: ops.Ragged, history: int) -> Tensor:
    """`[rows, 2, reach]`: whether the turn `k + 1` before is a predecessor by the same speaker, or
    by another. Predecessors go back to the speaker's last turn, but no further than `history`.
    """
    longer, (speakers,) = ragged.with_earlier(history, speaker)
    back = torch.arange(1, min(history, longer.max_length) + 1, device=speaker.device)
    exists = longer.position[:, None] >= back
    earlier = (torch.arange(len(speakers), device=back.device)[:, None] - back).clamp(min=0)
    same = exists & (speakers[earlier] == speakers[:, None])
    linked = exists & (same.cumsum(1) == same)
    links = torch.stack([linked & same, linked & ~same], 1)[-len(speaker) :]
    return links[..., : max(int(linked.sum(1).max()), 1)]


class DAGLayer(torch.nn.Module):
    """Visits the turns in order, each reading its predecessors' outputs of this same layer:

        m_i = sum_j softmax_j((Q x_i + w) . h_j / sqrt(channels)) W_r h_j
        h_i = GRU_1(x_i, m_i) + GRU_2(m_i, x_i)

    The relation `r` is the same speaker or another. With `Q = 0` this is the published attention,
    in which the query cancels.

    Args:
        channels: The width of `x` and `h`.
        history: The most that `predecessors` reach back.

    Shapes:
        `[utterances, channels]`, the result of `predecessors` and an `ops.Ragged`, to
        `[utterances, channels]`.
    """

    def __init__(self, channels: int, history: int) -> None:
        super().__init__()
        self.channels, self.history = channels, history
        self.query = Linear(channels, channels)
        # Each GRU takes a product of x, which is known beforehand, and one of m.
        self.own = Linear(channels, 2 * 3 * channels)
        self.relations = torch.nn.Parameter(torch.empty(2, channels, channels))
        self.weight = torch.nn.Parameter(torch.empty(2, channels, 3 * channels))
        self.bias = torch.nn.Parameter(torch.empty(2, 1, 3 * channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            torch.nn.init.uniform_(parameter, -(self.channels**-0.5), self.channels**-0.5)

    def forward(self, x: Tensor, links: Tensor, ragged: ops.Ragged) -> Tensor:
        rows, running = ragged.by_step()
        index = ragged.to_device(rows)
        columns = x, self.query(x) * self.channels**-0.5, self.own(x), links
        steps = [each.index_select(0, index).to(self.weight.dtype) for each in columns]
        # Rounding would build up from step to step in half precision.
        with torch.autocast(x.device.type, enabled=False):
            out = self._run(steps, running, ragged)
        return out.index_select(0, ragged.to_device(rows.argsort()))

    def _run(self, columns: list[Tensor], running: list[int], ragged: ops.Ragged) -> Tensor:
        relate = StepProducts(self.relations, self.bias.new_zeros(2, 1, self.channels), running)
        gates = StepProducts(self.weight, self.bias, running)
        # The latest outputs, newest first. A stream cannot know how far its next turn will reach.
        kept = self.history if isinstance(ragged, ops.NextRow) else columns[-1].size(2)
        if (past := ragged.recall()) is None:
            past = self.bias.new_zeros(running[0], 1, self.channels)
        outputs = []
        for x, query, own, links in zip(*(each.split(running) for each in columns), strict=True):
            past = past[: len(x)]
            near, links = past[:, : links.size(2)], links[..., : past.size(1)]
            scores = (query[:, None] @ near.mT).masked_fill(~links.any(1, keepdim=True), -1e30)
            message = relate(((scores.softmax(2) * links) @ near).transpose(0, 1)).sum(0)
            (x_1, x_2), (m_1, m_2) = own.chunk(2, 1), gates(message.expand(2, -1, -1))
            outputs.append(gru_update(x_1, m_1, message) + gru_update(m_2, x_2, x))
            past = torch.cat([outputs[-1][:, None], past[:, : kept - 1]], 1)
        ragged.keep(past)
        return torch.cat(outputs)
