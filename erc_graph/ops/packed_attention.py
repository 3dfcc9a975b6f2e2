"""Running a Hugging Face encoder on windows laid end to end, so that nothing is padding."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import dense

_NAME = "erc_graph_packed"


def pack_attention(transformer: Any) -> None:
    """Make `transformer` take one row of tokens and `window_masks`, an additive mask a window.

    With one window, `memory` may hold each layer's keys and values of the tokens before it.
    """
    from transformers import AttentionInterface

    AttentionInterface.register(_NAME, _attend)
    transformer.set_attn_implementation(_NAME)
    for module in transformer.modules():
        if faster := {torch.nn.Linear: dense.Linear, torch.nn.Dropout: _Dropout}.get(type(module)):
            module.__class__ = faster


def _attend(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    scaling: float,
    dropout: float,
    window_masks: Sequence[Tensor],
    memory: dict | None = None,
    **unused: Any,
) -> tuple[Tensor, None]:
    if memory is not None:
        if module in memory:
            key, value = (
                torch.cat(pair, 2) for pair in zip(memory[module], (key, value), strict=True)
            )
        memory[module] = key, value
    asking, known = ([mask.size(side) for mask in window_masks] for side in (0, 1))
    windows = (
        (query * scaling)[0].split(asking, 1),
        key[0].split(known, 1),
        value[0].split(known, 1),
    )
    mixed = []
    for q, k, v, mask in zip(*windows, window_masks, strict=True):
        weights = (q @ k.mT).float().add_(mask).softmax(-1)
        mixed.append((_dropout(weights, dropout) @ v).transpose(0, 1))
    return torch.cat(mixed)[None], None


class _Dropout(torch.nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return _dropout(input, self.p if self.training else 0)


def _dropout(x: Tensor, p: float) -> Tensor:
    # PyTorch's CPU dropout costs a fifth of a bfloat16 step, and our kernel wants float32.
    with torch.autocast(x.device.type, enabled=False):
        return dense.dropout(x.float(), p) if p else x
