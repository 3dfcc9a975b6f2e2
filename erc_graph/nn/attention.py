"""Attention within each dialogue of a ragged batch, in memory linear in the number of rows."""

from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.utils.checkpoint import checkpoint

from .. import ops
from ..ops.autograd import call
from ..ops.dense import dense_kernels, draw_seed
from .dense import Dropout, Linear
from .modules import reset_children

MAX_STORED_SCORES = 2**22
"""Beyond this many scores, queries go in chunks that the backward pass recomputes."""

MAX_PADDING = 4
"""Dialogues are padded together while that takes at most this many times their rows."""


def dialogue_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    ragged: ops.Ragged,
    scale: float = 1.0,
    squash: bool = False,
    dropout: float = 0.0,
    causal: bool = False,
) -> Tensor:
    """Let every row attend to all rows of its own dialogue.

    Args:
        query: `[rows, heads, channels]`, as are `key`, `value` and the result.
        ragged: The dialogues.
        scale: The factor on dot products.
        squash: Put tanh on the scores before the softmax.
        dropout: Applied to the attention weights.
        causal: Hide later rows.
    """
    ragged.check(query)
    alike = all((x.shape, x.dtype) == (query.shape, query.dtype) for x in (key, value))
    if alike and not squash and dropout < 1 and (kernels := dense_kernels(query)):
        settings = ragged, scale, causal, dropout, draw_seed() if dropout else 0
        return call(_OnKernels, kernels, settings, query, key, value)
    attend = partial(_attend, scale=scale, squash=squash, dropout=dropout, causal=causal)
    return over_pairs(attend, query, key, value, ragged)


def over_pairs(
    attend: Callable[..., Tensor], query: Tensor, key: Tensor, value: Tensor, ragged: ops.Ragged
) -> Tensor:
    """Any function of each row and all rows of its dialogue, on `[rows, heads, channels]`.

    `attend` gets the three padded to `[dialogues, heads, steps, channels]`, a mask of the real
    keys, and the step of its first query.
    """
    outputs, origins = [], []
    for group in _similar_lengths(ragged.lengths):
        lengths = ragged.lengths[group, None]
        steps = np.arange(lengths.max())
        real = steps < lengths
        rows = ragged.ptr[group, None] + steps * real
        index, mask = ragged.to_device(rows.ravel()), ragged.to_device(real[:, None, None])
        q, k, v = (
            x.index_select(0, index).unflatten(0, rows.shape).transpose(1, 2)
            for x in (query, key, value)
        )
        chunk = max(MAX_STORED_SCORES // (rows.size * query.size(1)), 1)
        if chunk >= len(steps):
            out = attend(q, k, v, mask, 0)
        else:
            parts = [
                checkpoint(attend, part, k, v, mask, number * chunk, use_reentrant=False)
                for number, part in enumerate(q.split(chunk, 2))
            ]
            out = torch.cat(parts, 2)
        outputs.append(out.transpose(1, 2).flatten(0, 1))
        origins.append(np.where(real, rows, ragged.num_rows).ravel())
    slots = np.concatenate(origins).argsort()[: ragged.num_rows]
    return torch.cat(outputs).index_select(0, ragged.to_device(slots))


class _OnKernels(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernels: ModuleType, settings: tuple, *inputs: Tensor) -> Tensor:
        ctx.attention = partial(kernels.attention, *settings)
        ctx.save_for_backward(*inputs)
        return ctx.attention(*inputs)[0]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *ctx.attention(*ctx.saved_tensors, grad=grad)


def _similar_lengths(lengths: np.ndarray) -> Iterator[np.ndarray]:
    """Groups of dialogues. Each is far shorter than the one before, so there are few."""
    left = np.argsort(-lengths, kind="stable")
    while len(left):
        padded = lengths[left[0]] * np.arange(1, len(left) + 1)
        count = np.count_nonzero(padded <= MAX_PADDING * lengths[left].cumsum())
        yield left[:count]
        left = left[count:]


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor,
    first_row: int,
    scale: float,
    squash: bool,
    dropout: float,
    causal: bool,
) -> Tensor:
    if causal:
        mask = mask & mask.new_ones(query.size(2), key.size(2)).tril(first_row)
    if not squash:
        return F.scaled_dot_product_attention(query, key, value, mask, dropout, scale=scale)
    scores = (scale * query @ key.mT).tanh().masked_fill(~mask, -torch.inf)
    return F.dropout(scores.softmax(-1), dropout) @ value


class MatchingAttention(torch.nn.Module):
    """Replaces each row by `sum_j softmax_j((W x_t + b) . x_j) x_j` over its dialogue.

    Args:
        channels: The width of the input and of the output.
        squash: Put tanh on the scores before the softmax.
    """

    def __init__(self, channels: int, squash: bool = True) -> None:
        super().__init__()
        self.query, self.squash = Linear(channels, channels), squash

    def forward(self, x: Tensor, ragged: ops.Ragged) -> Tensor:
        x = x[:, None]
        return dialogue_attention(self.query(x), x, x, ragged, squash=self.squash)[:, 0]


class RaggedTransformerLayer(torch.nn.Module):
    """`torch.nn.TransformerEncoderLayer` (post-norm, ReLU) over dialogues stored end to end."""

    def __init__(self, channels: int, heads: int, hidden_channels: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.project, self.merge = Linear(channels, 3 * channels), Linear(channels, channels)
        self._reset_attention()
        self.feed_forward = torch.nn.Sequential(
            Linear(channels, hidden_channels),
            torch.nn.ReLU(),
            Dropout(dropout),
            Linear(hidden_channels, channels),
        )
        self.norms = torch.nn.ModuleList(torch.nn.LayerNorm(channels) for _ in range(2))
        self.dropout = Dropout(dropout)

    def reset_parameters(self) -> None:
        reset_children(self)
        self._reset_attention()

    def _reset_attention(self) -> None:
        torch.nn.init.xavier_uniform_(self.project.weight)
        torch.nn.init.zeros_(self.project.bias)
        torch.nn.init.zeros_(self.merge.bias)

    def forward(self, x: Tensor, ragged: ops.Ragged) -> Tensor:
        query, key, value = self.project(x).unflatten(1, (3, self.heads, -1)).unbind(1)
        scale, rate = query.size(2) ** -0.5, self.dropout.p * self.training
        attended = dialogue_attention(query, key, value, ragged, scale, dropout=rate)
        x = self.norms[0](x + self.dropout(self.merge(attended.flatten(1))))
        return self.norms[1](x + self.dropout(self.feed_forward(x)))
