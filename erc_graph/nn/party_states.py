"""DialogueRNN's coupled recurrence of a global state and one state a speaker."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .. import ops
from .dense import Linear
from .speaker_rnn import number_parties
from .stepping import StepProducts, gru_update


class PartyStates(torch.nn.Module):
    """For each turn t of speaker s, in two independent directions and from zero states:

        c_t = sum_{j < t} softmax_j((W u_t) . g_j) g_j
        g_t = GRU([u_t; q_s], g_{t-1})
        q_s = GRU([u_t; c_t], q_s)

    Neither GRU needs the other's new state, so a step is one batched product for both of them,
    both directions and all dialogues that are still running.

    Args:
        in_channels: The width of `u`.
        channels: The width of `g` and of `q`.
        dropout: Applied to both new states before they are carried on.

    Shapes:
        `[utterances, in_channels]`, `[utterances]` speaker slots and an `ops.Ragged`, to the
        speaker's new state `[2, utterances, channels]`. In direction 1, each dialogue's rows stand
        last to first; `mirror` gives that order.
    """

    def __init__(self, in_channels: int, channels: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.channels, self.dropout = channels, dropout
        self.query = Linear(in_channels, 2 * channels, bias=False)
        # The leading axes are direction, GRU (global, party) and operand (input, state).
        self.inputs = Linear(in_channels, 2 * 2 * 3 * channels, bias=False)
        self.weight = torch.nn.Parameter(torch.empty(2, 2, 2, channels, 3 * channels))
        self.bias = torch.nn.Parameter(torch.empty(2, 2, 2, 1, 3 * channels))
        self._reset_cells()

    def reset_parameters(self) -> None:
        self.query.reset_parameters()
        self._reset_cells()

    def _reset_cells(self) -> None:
        for parameter in (self.inputs.weight, self.weight, self.bias):
            torch.nn.init.uniform_(parameter, -(self.channels**-0.5), self.channels**-0.5)

    def forward(self, x: Tensor, speaker: Tensor, ragged: ops.Ragged) -> Tensor:
        ahead, running = ragged.by_step()
        rows, direction = np.stack([ahead, mirror(ragged)[ahead]]), np.arange(2)[:, None]
        slots = ragged.to_device((2 * rows + direction).ravel())
        party = 2 * number_parties(speaker, ragged)[rows] + direction

        def by_step(projected: Tensor) -> Tensor:
            picked = projected.view(2 * len(x), -1).index_select(0, slots)
            return picked.view(2, len(x), -1).to(self.weight.dtype)

        queries, inputs = by_step(self.query(x)), by_step(self.inputs(x))
        # Rounding would build up from step to step in half precision.
        with torch.autocast(x.device.type, enabled=False):
            states = self._run(queries, inputs, party, running)
        return states.index_select(1, ragged.to_device(ahead.argsort()))

    def _run(
        self, queries: Tensor, inputs: Tensor, party: np.ndarray, running: list[int]
    ) -> Tensor:
        width = self.channels
        multiply = StepProducts(self.weight.flatten(0, 2), self.bias.flatten(0, 2), running)
        parties = queries.new_zeros(party.max() + 1, width)
        history = queries.new_zeros(running[0], 2, len(running), width)
        overall = queries.new_zeros(2, running[0], width)
        context = 0 * queries[:, : running[0]]  # gives W a gradient in a batch of lone turns too
        steps = zip(
            queries.split(running, 1),
            inputs.unflatten(2, (2, -1)).transpose(1, 2).split(running, 2),
            torch.from_numpy(party).to(queries.device).split(running, 1),
            strict=True,
        )
        outputs = []
        for step, (query, given, who) in enumerate(steps):
            overall, who = overall[:, : query.size(1)], who.flatten()
            if step:
                history, context = _Recall.apply(history, overall, query, step)
            own = parties.index_select(0, who).view_as(overall)
            operands = torch.stack([own, overall, context, own], 1)
            fresh, carried = multiply(operands.flatten(0, 1)).unflatten(0, (2, 2, 2)).unbind(2)
            new = gru_update(fresh + given, carried, operands[:, 1::2])
            overall, own = ops.dropout(new, self.dropout, self.training).unbind(1)
            parties = parties.index_copy(0, who, own.flatten(0, 1))
            outputs.append(own)
        return torch.cat(outputs, 1)


def mirror(ragged: ops.Ragged) -> np.ndarray:
    """`[rows]`: the order that reverses each sequence in place."""
    return (ragged.ptr[:-1] + ragged.ptr[1:] - 1).repeat(ragged.lengths) - np.arange(
        ragged.num_rows
    )


class _Recall(torch.autograd.Function):
    """Appends the latest global state to `history`, then attends over all of it.

    Autograd would keep a copy of the history for every step. Here the steps share one buffer, and
    one for its gradient, which passes from each step to the one before.
    """

    @staticmethod
    def forward(
        ctx: Any, history: Tensor, latest: Tensor, query: Tensor, step: int
    ) -> tuple[Tensor, Tensor]:
        count = query.size(1)
        history[:count, :, step - 1] = latest.transpose(0, 1)
        ctx.mark_dirty(history)
        # Later steps write only past this view, so autograd need not guard it.
        past = ctx.past = history.data[:count, :, :step].flatten(0, 1)
        query = ctx.query = query.detach().transpose(0, 1).reshape(2 * count, 1, -1)
        context = (query @ past.mT).softmax(-1) @ past
        return history, context.view(count, 2, -1).transpose(0, 1)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_history: Tensor, grad: Tensor) -> tuple[Tensor | None, ...]:
        past, query, count = ctx.past, ctx.query, grad.size(1)
        grad = grad.transpose(0, 1).reshape(query.shape)
        with torch.autocast(grad.device.type, enabled=False):
            weights = (query @ past.mT).softmax(-1)
            grad_scores = weights * (grad @ past.mT)
            grad_scores -= weights * grad_scores.sum(-1, keepdim=True)
            update = torch.cat([weights, grad_scores], 1).mT @ torch.cat([grad, query], 1)
            grad_query = (grad_scores @ past).view(count, 2, -1)
        grad_past = grad_history[:count, :, : past.size(1)].add_(update.unflatten(0, (count, 2)))
        return grad_history, grad_past[:, :, -1].transpose(0, 1), grad_query.transpose(0, 1), None
